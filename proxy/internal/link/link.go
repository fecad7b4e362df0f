// Package link serves routes to whoever has a secret in place of an access token.
//
// A secret begins with the tag of the node that made it, and only that node knows the rest. So any node can pass
// a request on, nothing is stored, and a link dies with its node.
package link

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// These carry from one node to another what forwarding leaves out.
const (
	secretHeader = "Browserpool-Handoff"
	clientHeader = "Browserpool-Client"
	agentHeader  = "Browserpool-User-Agent"
)

// Tag stands for text without giving it away.
func Tag(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", digest[:6])
}

// NewSecret returns one that leads to n.
func NewSecret(n *node.Node) string { return Tag(n.Name) + rand.Text() }

// Maker returns the node that made a secret. dead is the refusal for one of no node's.
func Maker(ctx context.Context, n *node.Node, secret string, dead error) (fleet.Peer, error) {
	if strings.HasPrefix(secret, Tag(n.Name)) {
		return n.Fleet.Self, nil
	}
	peer, found, err := n.Fleet.Find(ctx, func(other limiter.NodeStatus) bool { return strings.HasPrefix(secret, Tag(other.Name)) })
	if err != nil {
		err = fault.NotReady.Errorf("the server cannot look this link up just now; try again in a moment")
	} else if !found {
		err = dead
	}
	return peer, err
}

// A Visitor is who came by a link, as the first node saw them. One of the first release tells only the secret.
type Visitor struct {
	Client, UserAgent string
	secret            string
}

// Has reports whether the visitor came with a secret.
func (v Visitor) Has(secret string) bool {
	return subtle.ConstantTimeCompare([]byte(v.secret), []byte(secret)) == 1
}

// Secret is for a maker that checks its secrets by a signature, and keeps no list of them.
func (v Visitor) Secret() string { return v.secret }

// A Handler serves a visitor, whose secret it must check.
type Handler func(http.ResponseWriter, *http.Request, Visitor) error

func (h Handler) serve(w http.ResponseWriter, r *http.Request, _ string) error {
	return h(w, r, Visitor{r.Header.Get(clientHeader), r.Header.Get(agentHeader), r.Header.Get(secretHeader)})
}

// Handle adds a route that runs on the node that made the caller's secret. That comes as the pattern's {secret},
// or wherever an access token would. dead is the refusal for a secret of no node's.
func Handle(n *node.Node, pattern string, dead error, handler Handler) {
	n.Fleet.At(n.Web.HandleOpen, pattern, func(r *http.Request, _ string) (fleet.Peer, string, error) {
		maker, err := locate(n, r, dead)
		return maker, "", err
	}, handler.serve)
}

// HandlePatiently is Handle for a route that may wait in the queue before it answers. A drain waits for its visitors.
func HandlePatiently(n *node.Node, pattern string, dead error, handler Handler) {
	n.Fleet.Handle(pattern, handler.serve)
	n.Web.HandleOpen(pattern, func(w http.ResponseWriter, r *http.Request, _ string) error {
		switch maker, err := locate(n, r, dead); {
		case err != nil:
			return err
		case n.Fleet.IsSelf(maker):
			return handler.serve(w, r, "")
		default:
			defer n.Sessions.Passing()()
			return n.Fleet.Pass(w, r, maker, "")
		}
	})
}

// CheckHandshake is [held.Check] for a link's socket, whose session has its options already.
func CheckHandshake(r *http.Request) error {
	for name := range r.URL.Query() {
		if name != web.TokenParameter {
			return fault.BadOption.Errorf("option %.64q cannot go with a link; use the address as it was given", name)
		}
	}
	return held.Check(r)
}

// locate returns the maker of r's secret, and puts the visitor in r's headers.
func locate(n *node.Node, r *http.Request, dead error) (fleet.Peer, error) {
	bearer := strings.TrimPrefix(web.WithOfferedToken(r).Header.Get("Authorization"), "Bearer ")
	secret := cmp.Or(r.PathValue("secret"), r.URL.Query().Get(web.TokenParameter), bearer)
	if strings.ContainsFunc(secret, func(c rune) bool { return c < '0' || c > 'z' }) { // and so may not fit a header
		return fleet.Peer{}, dead
	}
	r.Header.Set(secretHeader, secret)
	r.Header.Set(clientHeader, n.Web.Client(r))
	r.Header.Set(agentHeader, r.UserAgent())
	return Maker(r.Context(), n, secret, dead)
}
