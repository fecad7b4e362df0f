// Package join makes links: short-lived addresses that join one session, and need no access token.
//
// A link lives on its session's host and ends with that session, so it never reaches a later one of the same name.
package join

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/devtools"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// DefaultTTL is how long a link takes new connections, unless its maker says otherwise.
	DefaultTTL = 5 * time.Minute
	maxLinks   = 100 // of one session, that have not expired

	// browserPath has the part by which chromedp knows a websocket from a server to ask for one.
	browserPath = "/join/devtools/browser"
)

// errDeadLink is the same for a link that has ended and one that never was.
var errDeadLink = fault.LinkEnded.Errorf("this link has expired, or its session has ended; ask for a new one")

// Links is a node's part in this.
type Links struct {
	node   *node.Node
	door   *devtools.Door
	issued session.Slot[issued]
	making node.JoinQuestion[Link]
}

// A Link gives whoever has it the use of a session. Keep it out of logs.
type Link struct {
	Secret string `json:"secret"`
	// Expires is when it stops taking connections. Those that it has taken go on.
	Expires time.Time `json:"expires"`
}

// issued are the links of one session.
type issued struct {
	mu    sync.Mutex
	links []Link
}

// Add adds the feature, with its routes and command.
func Add(n *node.Node, door *devtools.Door) *Links {
	l := &Links{node: n, door: door}
	l.making = node.OfferToJoiners(n, "POST /join", func(_ context.Context, h *session.Hosted, asked url.Values) (Link, error) {
		ttl, err := time.ParseDuration(asked.Get("ttl"))
		if err != nil {
			return Link{}, err
		}
		return l.MakeHere(h, ttl)
	})
	link.Handle(n, "GET "+browserPath, errDeadLink, l.serveVisitor)
	link.Handle(n, "GET /join/devtools/page/{page}", errDeadLink, l.serveVisitor)
	l.addRouteAndCommand()
	return l
}

// Make returns a link to the session that has a name now, on whichever node. An error is a refusal, or ctx's.
func (l *Links) Make(ctx context.Context, key session.Key, ttl time.Duration) (Link, error) {
	return l.making.Ask(ctx, key, url.Values{"ttl": {ttl.String()}})
}

// MakeHere is Make for a session of this node.
func (l *Links) MakeHere(h *session.Hosted, ttl time.Duration) (Link, error) {
	all := l.issued.Of(h)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.links = slices.DeleteFunc(all.links, Link.expired); len(all.links) >= maxLinks {
		return Link{}, fault.TooManyJoiners.Errorf("the session has %d links, which is the limit; use one again, or wait for one to expire", maxLinks)
	}
	made := Link{link.NewSecret(l.node), time.Now().Add(ttl)}
	all.links = append(all.links, made)
	h.Log.Info("join link made", "ttl", ttl.String())
	return made, nil
}

// URL is where a CDP client connects, given the http or https address by which it knows the fleet.
func (k Link) URL(site string) string {
	return web.SocketAt(site, browserPath+"/", url.Values{web.TokenParameter: {k.Secret}})
}

func (k Link) expired() bool { return !time.Now().Before(k.Expires) }

func (l *Links) serveVisitor(w http.ResponseWriter, r *http.Request, visitor link.Visitor) error {
	h := l.sessionOf(visitor)
	if h == nil {
		return errDeadLink
	}
	if err := link.CheckHandshake(r); err != nil {
		return err
	}
	request := session.Request{Client: visitor.Client, UserAgent: visitor.UserAgent, Site: h.Site, Target: r.PathValue("page")}
	return l.door.ServeJoiner(w, r, request, h.Admit)
}

// sessionOf returns the running session to which a visitor has a link, or nil.
func (l *Links) sessionOf(visitor link.Visitor) *session.Hosted {
	for _, h := range l.node.Sessions.Hosted() {
		all := l.issued.Of(h)
		all.mu.Lock()
		found := slices.ContainsFunc(all.links, func(k Link) bool { return visitor.Has(k.Secret) && !k.expired() })
		all.mu.Unlock()
		if found && h.Context().Err() == nil {
			return h
		}
	}
	return nil
}
