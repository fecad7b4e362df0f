package extensions

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	maxSockets = 16 // of one session's extensions at once
	startPoll  = 20 * time.Millisecond
	// ownAddress is for a client whose address for the fleet we cannot know, as one behind a tunnel.
	ownAddress = "browserpool.localhost:80"
)

// sockets are the connections that a session's extensions open to "the same CDP address" as its client, as Stagehand's does.
//
// The session's own forward proxy hands them over, so they never reach the network, and it is that and not their URL or
// access token that says whose they are. Each has an onlooker's hold, which outlasts the holder's and is free of the
// rules for joiners: Stagehand's worker pauses new pages, and watches for its client to leave.
type sockets struct {
	feature
	hosted *session.Hosted
	own    cdp.OwnHandler
	count  atomic.Int32
	holds  sync.Map // by *session.Session
}

// has reports whether address is the one by which the holder knows the fleet.
func (s *sockets) has(address string) bool {
	sites := []string{s.hosted.Site}
	if holder := s.hosted.State().Holder; holder != nil {
		sites = append(sites, holder.Site)
	}
	host, port, _ := net.SplitHostPort(address)
	for _, site := range sites {
		known, err := url.Parse(site)
		// Without a port, the scheme may be wrong: a proxy that we don't trust may have ended TLS.
		if err == nil && strings.EqualFold(known.Hostname(), host) && (known.Port() == port || known.Port() == "" && (port == "80" || port == "443")) {
			return true
		}
	}
	return address == ownAddress
}

func (s *sockets) serve(w http.ResponseWriter, r *http.Request) {
	if err := s.pump(w, r); err != nil {
		s.hosted.Log.Info("an extension's socket was refused", "error", err)
		web.Refusal{Error: s.Web.Refuse(r, err)}.Write(w)
	}
}

func (s *sockets) pump(w http.ResponseWriter, r *http.Request) error {
	defer s.count.Add(-1)
	if s.count.Add(1) > maxSockets {
		return fault.TooManyJoiners.Errorf("the session's extensions have %d sockets, which is the limit; close one", maxSockets)
	}
	if err := held.Check(r); err != nil {
		return err
	}
	if strings.Contains(r.URL.Path, "/devtools/page/") {
		return fault.BadHandshake.Errorf("an extension cannot connect to a single page; use the path /")
	}
	hold, err := s.attach(r.Context())
	if err != nil {
		return err
	}
	defer hold.Close()
	s.holds.Store(hold, nil)
	defer s.holds.Delete(hold)
	client := held.Hold(s.Node, w, r, held.Options{PingInterval: s.pingInterval})
	defer client.Close()
	conn, err := hold.Connect(client.Context())
	if err != nil {
		return hold.Refusal(err)
	}
	defer conn.Close()
	s.hosted.Log.Info("an extension connected")
	_ = client.Pump(conn) // its ending is not the session's
	return nil
}

// attach waits for the session to start, since an extension may dial as soon as it loads. ctx ends with the forward proxy.
func (s *sockets) attach(ctx context.Context) (*session.Session, error) {
	key := s.hosted.Key()
	for s.Sessions.Running(key) != s.hosted {
		if wait.Sleep(ctx, startPoll) != nil {
			return nil, session.NotFound(key)
		}
	}
	hold, err := s.Attach(ctx, key)
	if err == nil && hold.Hosted() != s.hosted { // another has taken the name meanwhile
		hold.Close()
		return nil, session.NotFound(key)
	}
	return hold, err
}

// runOwn keeps our own commands from extensions, or a joiner could use one to make itself a new link.
func (s *sockets) runOwn(ctx context.Context, from *cdp.Conn, method string, params []byte) (any, error) {
	if _, isExtensions := s.holds.Load(s.hosted.SessionOf(from)); isExtensions {
		return nil, fmt.Errorf("%.100s is for the session's holder, and this connection is an extension's", method)
	}
	return s.own(ctx, from, method, params)
}
