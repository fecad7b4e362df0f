package liveview

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Views serves live views. It keeps their watchers between viewers until each
// session ends, since letting go of a page would disturb it: see [Watcher].
type Views struct {
	node *node.Node

	mu   sync.Mutex
	idle map[*Watcher]*session.Session
}

// NewViews adds no route: who may view is for its caller to check.
func NewViews(n *node.Node) *Views { return &Views{node: n, idle: map[*Watcher]*session.Session{}} }

// A Viewer is somebody who has the right to see a session.
type Viewer struct {
	Session session.Key
	Log     *slog.Logger
	// Guest is for one who is not the session's owner. They follow its popups, and are not told the sentence of an ending.
	Guest bool
	// Lent is for a session whose dialogs a handoff keeps already, and gives back the moment that it ends.
	Lent bool
}

// Serve shows a session until it or ctx ends, or the viewer leaves. ctx's cause may be a refusal or an ending to tell.
func (v *Views) Serve(ctx context.Context, w http.ResponseWriter, r *http.Request, viewer Viewer) error {
	if err := held.Check(r); err != nil {
		return err
	}
	v.node.Work.Add(1)
	defer v.node.Work.Done()
	// The handshake is answered before the session is looked for, since a page is told nothing of a refused one.
	view, err := Accept(w, r, viewer.Log.With("client", v.node.Web.Client(r)))
	if err != nil {
		v.node.Log.Debug("handshake failed", "error", err)
		return nil
	}
	view.FollowPopups, view.Lent = viewer.Guest, viewer.Lent
	err = v.show(ctx, view, viewer.Session)
	why := session.EndingOf(err)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		why = &fault.Ending{Reason: refusal.Code, Message: refusal.Message}
	} else if why.Is(fault.EndInternal) {
		viewer.Log.Info("live view failed", "error", err)
	}
	switch {
	case !viewer.Guest, errors.Is(context.Cause(ctx), why):
		view.Close(why.Reason, why.Message)
	default:
		view.Close(why.Reason, "the session cannot be shown")
	}
	return nil
}

// Refuse tells a viewer why there is no view, over the socket, since a page is told nothing of a refused handshake.
func (v *Views) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := v.node.Web.Refuse(r, err)
	if view, err := Accept(w, r, v.node.Log); err == nil { // or else the viewer has gone
		view.Close(refusal.Code, refusal.Message)
	}
}

// show runs a live view, and returns why it ended.
func (v *Views) show(ctx context.Context, view *View, key session.Key) (err error) {
	watcher, s := v.take(key)
	if watcher == nil {
		if watcher, s, err = v.attach(ctx, key); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	defer v.keep(watcher, s)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	waiting := v.node.Sessions.Buffer(func() { cancel(fault.EndSlowClient) })
	defer waiting.Close()
	return view.Run(ctx, watcher, waiting)
}

func (v *Views) attach(ctx context.Context, key session.Key) (*Watcher, *session.Session, error) {
	s, err := v.node.Attach(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	conn, err := s.Connect(ctx)
	if err != nil {
		defer s.Close()
		return nil, nil, s.Refusal(err)
	}
	watcher := NewWatcher(s.Context(), conn, s.Log)
	go s.Guard().Func(func() {
		select {
		case <-s.Context().Done():
		case <-v.node.Sessions.Closing().Done():
			if s.Hosted() == nil {
				s.End(fault.EndShutdown) // a view of another node's session must not hold up this one's drain
			}
			<-s.Context().Done()
		}
		conn.Close()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.idle, watcher)
	})()
	return watcher, s, nil
}

// take returns an idle watcher of the session, or nil.
func (v *Views) take(key session.Key) (*Watcher, *session.Session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for watcher, s := range v.idle {
		if s.Key() == key && watcher.Err() == nil {
			delete(v.idle, watcher)
			return watcher, s
		}
	}
	return nil, nil
}

func (v *Views) keep(watcher *Watcher, s *session.Session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if watcher.Err() == nil {
		v.idle[watcher] = s
	} else {
		s.End(fault.EndClientLeft)
	}
}
