// Package liveview shows a session's pages to a person over a websocket, and
// passes on their mouse and keyboard once they take control.
//
// The viewer does not speak CDP: it gets titles, addresses and pictures, and can
// send only input. Until it takes control, no command that is sent for it enables
// a domain, resumes a page or changes what a page shows.
package liveview

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

const (
	protocol = "browserpool.live"

	maxRequestBytes = 1 << 20
	writeTimeout    = 30 * time.Second
	closeGrace      = time.Second
	pingInterval    = time.Second
	// stallTimeout is how long a viewer may answer no ping. Its script waits longer before it
	// connects again, so what was typed into a stalled connection cannot arrive after that.
	stallTimeout = 8 * time.Second
	// pollInterval is how often the pages are listed, since Chrome does not announce
	// every change of title. The list also keeps the socket from being idle.
	pollInterval = 500 * time.Millisecond
	// frameInterval is the least time between two pictures.
	frameInterval = 40 * time.Millisecond
)

// Conn is a browser-level CDP connection.
type Conn = cdpclient.Transport

// A View is one viewer's websocket.
type View struct {
	// FollowPopups turns to a page that the current one opens, as a browser would. Set it before Run.
	FollowPopups bool
	// Lent is as in [Viewer].
	Lent bool

	ws       *websocket.Conn
	log      *slog.Logger
	requests chan request // closed when the viewer has gone
	closing  chan struct{}
	waiting  *buffered.Account // set by Run

	// Only the newest of each kind waits for the viewer, so a slow one skips pictures and holds nothing up.
	pages, frames, dialogs, pickers chan update
}

// Accept answers a websocket handshake, whatever its Origin. The caller must Close the view.
func Accept(w http.ResponseWriter, r *http.Request, log *slog.Logger) (*View, error) {
	upgrader := websocket.Upgrader{Subprotocols: []string{protocol}, CheckOrigin: func(*http.Request) bool { return true }}
	ws, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil, err
	}
	ws.SetReadLimit(maxRequestBytes)
	v := &View{
		ws: ws, log: log, requests: make(chan request), closing: make(chan struct{}),
		pages: make(chan update, 1), frames: make(chan update, 1), dialogs: make(chan update, 1), pickers: make(chan update, 1),
	}
	go contain.Guard{Log: log}.Func(v.readLoop)()
	go contain.Guard{Log: log}.Func(v.pingLoop)()
	return v, nil
}

// Run shows a watcher's pages until the viewer leaves, the watcher fails or ctx
// ends, and returns why. The watcher can then serve another view.
// What the viewer has yet to read is counted in waiting.
func (v *View) Run(ctx context.Context, w *Watcher, waiting *buffered.Account) error {
	v.waiting = waiting
	v.log.Info("live view opened")
	ctx, cancel := context.WithCancelCause(ctx)
	var writing sync.WaitGroup
	writing.Go(func() { cancel(contain.Run(v.log, func() error { return v.writeLoop(ctx) })) })
	err := contain.Call(func() error { return w.serve(ctx, v) })
	if contain.Report(v.log, err) {
		w.fail(err)
	}
	cancel(err)
	stuck := time.AfterFunc(closeGrace, func() { v.ws.Close() })
	defer stuck.Stop()
	writing.Wait()
	return context.Cause(ctx)
}

// Close tells the viewer why the view has ended, and closes its socket.
func (v *View) Close(reason, detail string) {
	defer v.ws.Close()
	stuck := time.AfterFunc(closeGrace, func() { v.ws.Close() })
	defer stuck.Stop()
	close(v.closing)
	// These fail only if the viewer has gone.
	_ = v.write(update{Ended: &ended{reason, detail}})
	_ = v.ws.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
	for range v.requests {
	}
}

func (v *View) readLoop() {
	defer close(v.requests)
	var deadline time.Time
	extend := func(to time.Time) error {
		deadline = to
		return v.ws.SetReadDeadline(to)
	}
	v.ws.SetPongHandler(func(string) error { return extend(time.Now().Add(stallTimeout)) })
	err := extend(time.Now().Add(stallTimeout))
	for err == nil {
		var next request
		if err = v.ws.ReadJSON(&next); err != nil {
			break
		}
		read := time.Now()
		select {
		case v.requests <- next:
		case <-v.closing:
		}
		err = extend(deadline.Add(time.Since(read))) // no pong was read meanwhile
	}
	if time.Now().After(deadline) {
		v.log.Info("viewer stalled")
		v.ws.Close() // with no farewell, so that it connects again
		return
	}
	v.log.Debug("viewer left", "error", err)
}

func (v *View) pingLoop() {
	for {
		select {
		case <-v.closing:
			return
		case <-time.After(pingInterval):
			v.ping()
		}
	}
}

func (v *View) ping() {
	_ = v.ws.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)) // the reader notices a failure
}

func (v *View) writeLoop(ctx context.Context) error {
	frames := v.frames
	var rested <-chan time.Time
	for {
		var next update
		select {
		case <-ctx.Done():
			return nil
		case <-rested:
			frames = v.frames
			continue
		case next = <-frames:
			frames, rested = nil, time.After(frameInterval)
		case next = <-v.pages:
		case next = <-v.dialogs:
		case next = <-v.pickers:
		}
		if err := v.write(next); err != nil {
			return err
		}
		v.waiting.Release(1, next.size())
		if next.Frame != nil {
			v.ping() // on a slow link, the pictures between two timed pings can take longer than stallTimeout
		}
	}
}

func (v *View) write(next update) error {
	message, err := json.Marshal(next)
	if err != nil {
		return err
	}
	_ = v.ws.SetWriteDeadline(time.Now().Add(writeTimeout)) // gorilla only notes it
	if v.ws.WriteMessage(websocket.TextMessage, message) != nil {
		return fault.EndClientLeft
	}
	return nil
}

// replace puts next in a slot that only the caller fills.
func (v *View) replace(slot chan update, next update) {
	select {
	case old := <-slot:
		v.waiting.Release(1, old.size())
	default:
	}
	v.waiting.Hold(next.size())
	slot <- next
}
