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
	holderPoll = 20 * time.Millisecond
	// ownAddress is for a client whose address for the fleet we cannot know, as one behind a tunnel.
	ownAddress = "browserpool.localhost:80"
)

// sockets are the connections that a session's extensions open to "the same CDP address" as its client, as Stagehand's does.
//
// The session's own forward proxy hands them over, so they never reach the network, and it is that and not their URL or
// access token that says whose they are. Each is one more connection of the holder's, and ends when that leaves.
type sockets struct {
	feature
	hosted *session.Hosted
	own    cdp.OwnHandler
	count  atomic.Int32

	mu   sync.Mutex
	open map[*cdp.Conn]struct{}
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
	holder := s.awaitHolder(r.Context())
	if holder == nil || holder.Page != "" || strings.Contains(r.URL.Path, "/devtools/page/") {
		return fault.BadHandshake.Errorf("an extension connects to the path /, while a client is connected there")
	}
	client := held.Hold(s.Node, w, r, held.Options{PingInterval: s.pingInterval})
	defer client.Close()
	conn, err := holder.Connect(client.Context())
	if err != nil {
		return holder.Refusal(err)
	}
	defer s.note(conn.Browser())()
	defer conn.Close()
	s.hosted.Log.Info("an extension connected")
	client.Pump(conn)
	return nil
}

// awaitHolder returns the holder once that has connected, or nil. An extension may dial as soon as it loads.
func (s *sockets) awaitHolder(ctx context.Context) *session.Session {
	ctx, cancel := context.WithTimeout(ctx, session.BrowserTimeout)
	defer cancel()
	for {
		if state := s.hosted.State(); state.Holder == nil || state.Connections > 0 {
			return state.Holder
		}
		if wait.Sleep(ctx, holderPoll) != nil {
			return nil
		}
	}
}

func (s *sockets) note(conn *cdp.Conn) (forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[conn] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, conn)
	}
}

// runOwn keeps our own commands from extensions, or a joiner could use one to make itself a new link.
func (s *sockets) runOwn(ctx context.Context, from *cdp.Conn, method string, params []byte) (any, error) {
	s.mu.Lock()
	_, isExtensions := s.open[from]
	s.mu.Unlock()
	if isExtensions {
		return nil, fmt.Errorf("%.100s is for the session's holder, and this connection is an extension's", method)
	}
	return s.own(ctx, from, method, params)
}
