package proxy

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/proxy/internal/dashboard"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
)

// handoffHeader carries a link's secret from one node to another.
const handoffHeader = "Browserpool-Handoff"

// errDeadLink is the same for a link that has ended and one that never was.
var errDeadLink = fault.HandoffEnded.Errorf("this link has expired or has been used; ask whoever sent it for a new one")

// addHandoffLinks adds the routes for the person who has a link. They take its secret, and no access token.
func (s *Server) addHandoffLinks(views *liveViews) {
	s.handleOpen("GET /handoff", func(w http.ResponseWriter, r *http.Request) error {
		if path, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasSuffix(path, "/") {
			w.Header().Set("Location", "../handoff") // the page's addresses are relative
			w.WriteHeader(http.StatusSeeOther)
		} else {
			dashboard.Serve(w, r, "handoff.html")
		}
		return nil
	})
	s.handleOpen("GET /handoff/assets/{file...}", func(w http.ResponseWriter, r *http.Request) error {
		if !dashboard.Serve(w, r, r.PathValue("file")) {
			return fault.NotFound.Errorf("there is no file %.100q; open the link as it was sent", r.PathValue("file"))
		}
		return nil
	})
	s.handleAtLink("GET /handoff/state", func(w http.ResponseWriter, _ *http.Request, o *handoff) error {
		writeJSON(w, http.StatusOK, struct {
			Note        string  `json:"note"`
			SecondsLeft float64 `json:"secondsLeft"` // the person's clock may be wrong
		}{o.note, seconds(time.Until(o.expires))})
		return nil
	})
	s.handleAtLink("POST /handoff/back", func(w http.ResponseWriter, _ *http.Request, o *handoff) error {
		if o.end(handoffHandedBack); o.state() != handoffHandedBack {
			return errDeadLink
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
	s.handleAtLink("GET /handoff/live", views.serveHandoff)
}

// handleAtLink adds a route that runs on the node of the open handoff whose secret the caller has.
func (s *Server) handleAtLink(pattern string, handler func(http.ResponseWriter, *http.Request, *handoff) error) {
	here := func(w http.ResponseWriter, r *http.Request) error {
		secret := []byte(r.Header.Get(handoffHeader))
		for _, h := range s.sessions.allHosted() {
			if o := h.handoff.get(); o != nil && subtle.ConstantTimeCompare(secret, []byte(o.secret)) == 1 && o.ctx.Err() == nil {
				return handler(w, r, o)
			}
		}
		return errDeadLink
	}
	s.handlePeer(pattern, here)
	s.handleOpen(pattern, func(w http.ResponseWriter, r *http.Request) error {
		secret := strings.TrimPrefix(withOfferedToken(r).Header.Get("Authorization"), "Bearer ")
		node, err := s.locateLink(r.Context(), secret)
		if err != nil {
			return err
		}
		r = r.Clone(r.Context())
		r.Header.Set(handoffHeader, secret)
		if node.name == s.cfg.Node {
			return here(w, r)
		}
		return s.forward(w, r, node, "")
	})
}

func (s *Server) locateLink(ctx context.Context, secret string) (peerNode, error) {
	if strings.HasPrefix(secret, tagOf(s.cfg.Node)) {
		return peerNode{name: s.cfg.Node}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx) // with an error, it has the nodes last seen
	for _, node := range fleet.Nodes {
		if strings.HasPrefix(secret, tagOf(node.Name)) {
			return peerNode{node.Name, node.Address}, nil
		}
	}
	if err != nil {
		return peerNode{}, fault.NotReady.Errorf("the server cannot look this link up just now; try again in a moment")
	}
	return peerNode{}, errDeadLink
}

// serveHandoff shows a handoff's session for as long as the handoff lasts.
func (v *liveViews) serveHandoff(w http.ResponseWriter, r *http.Request, o *handoff) error {
	s := v.server
	if err := socket.Check(r); err != nil {
		return fault.BadHandshake.Errorf("%v", err)
	}
	s.clients.Add(1)
	defer s.clients.Done()
	view, err := liveview.Accept(w, r, o.hosted.log.With("viewer", "handoff", "client", s.address.client(r)))
	if err != nil {
		s.log.Debug("handshake failed", "error", err)
		return nil
	}
	view.FollowPopups = true
	err = v.show(o.ctx, view, o.hosted.options.key())
	if refusal, ok := errors.AsType[*Error](err); ok {
		view.Close(refusal.Code, "the session cannot be shown") // the sentence is for its owner
	} else if outcome, ok := errors.AsType[handoffOutcome](err); ok {
		view.Close(string(outcome), "the handoff has ended")
	} else {
		view.Close(endingOf(err).Reason, "the session cannot be shown")
	}
	return nil
}
