package cdp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
)

// fakeChrome is a small working Chrome. Like the real one, it does whatever it is
// asked to any target, so all privacy seen through it is the multiplexer's.
//
// Runtime.evaluate takes three expressions: "popup", "hang", and anything else,
// which yields the page's URL as an event and as the result.
type fakeChrome struct {
	out    chan []byte
	closed chan struct{}
	close  func()
	cast   func(f *fakeChrome, session string) error // sees to Page.startScreencast

	mu          sync.Mutex
	lastID      int
	contexts    map[string]bool
	targets     map[string]*fakeTarget
	attachments map[string]*fakeAttachment
}

type fakeTarget struct {
	ID      string `json:"targetId"`
	Type    string `json:"type"`
	URL     string `json:"url"`
	Context string `json:"browserContextId,omitzero"`
	Opener  string `json:"openerId,omitzero"`

	other   *fakeTarget // a page's tab, a tab's page
	waiting int         // attachments that have paused it and not resumed it
}

type fakeAttachment struct {
	target  *fakeTarget
	parent  string
	waiting bool
	watches string // the type that it auto-attaches to
}

type object = map[string]any

func newFakeChrome() *fakeChrome {
	f := &fakeChrome{
		out:         make(chan []byte, 1<<16),
		closed:      make(chan struct{}),
		contexts:    map[string]bool{},
		targets:     map[string]*fakeTarget{},
		attachments: map[string]*fakeAttachment{"": {target: &fakeTarget{Type: typeBrowser}}},
	}
	f.close = sync.OnceFunc(func() { close(f.closed) })
	return f
}

func (f *fakeChrome) Read() ([]byte, error) {
	select {
	case message := <-f.out:
		return message, nil
	case <-f.closed:
		return nil, io.EOF
	}
}

func (f *fakeChrome) Close() error { f.close(); return nil }

type fakeCommand struct {
	ID      int    `json:"id"`
	Method  string `json:"method"`
	Session string `json:"sessionId"`
	Params  struct {
		URL        string `json:"url"`
		Context    string `json:"browserContextId"`
		Target     string `json:"targetId"`
		Session    string `json:"sessionId"`
		Expression string `json:"expression"`
		Filter     []struct {
			Type string `json:"type"`
		} `json:"filter"`
	} `json:"params"`
}

func (f *fakeChrome) Write(messages [][]byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, message := range messages {
		if bytes.Contains(message, []byte("Page.screencastFrameAck")) {
			continue // its sessionId is a number, and nothing waits for its reply
		}
		var c fakeCommand
		if err := json.Unmarshal(message, &c); err != nil {
			return err
		}
		on := f.attachments[c.Session]
		if on == nil {
			f.send("", object{"id": c.ID, "error": errNoSession})
		} else if result, err := f.run(c, on); err != nil {
			f.send(c.Session, object{"id": c.ID, "error": asProtocolError(err)})
		} else if result != nil {
			f.send(c.Session, object{"id": c.ID, "result": result})
		}
	}
	return nil
}

func (f *fakeChrome) run(c fakeCommand, on *fakeAttachment) (object, error) {
	p := c.Params
	t := f.targets[p.Target]
	if p.Target != "" && t == nil {
		return nil, errNoTarget
	}
	switch c.Method {
	case "Target.createBrowserContext":
		id := f.newID()
		f.contexts[id] = true
		return object{"browserContextId": id}, nil
	case "Target.disposeBrowserContext":
		delete(f.contexts, p.Context)
		for _, id := range slices.Sorted(maps.Keys(f.targets)) {
			if t := f.targets[id]; t != nil && t.Context == p.Context {
				f.destroy(t)
			}
		}
	case "Target.createTarget":
		if !f.contexts[p.Context] {
			return nil, errNoContext(p.Context)
		}
		return object{"targetId": f.open(p.Context, p.URL, "").ID}, nil
	case "Target.closeTarget":
		f.destroy(t)
	case "Target.getTargetInfo":
		return object{"targetInfo": t}, nil
	case "Target.attachToBrowserTarget":
		return object{"sessionId": f.attach(c.Session, &fakeTarget{ID: f.newID(), Type: typeBrowser}, false)}, nil
	case "Target.attachToTarget":
		return object{"sessionId": f.attach(c.Session, t, false)}, nil
	case "Target.detachFromTarget":
		if child := f.attachments[p.Session]; child == nil || child.parent != c.Session {
			return nil, errNoChildSession
		}
		f.detach(p.Session)
	case "Target.setAutoAttach":
		f.autoAttach(c, on)
	case "Page.startScreencast":
		if f.cast != nil {
			return object{}, f.cast(f, c.Session)
		}
	case methodResume:
		if on.waiting {
			on.waiting = false
			on.target.waiting--
		}
	case "Runtime.evaluate":
		switch p.Expression {
		case "hang":
			return nil, nil
		case "popup":
			f.open(on.target.Context, on.target.URL, on.target.ID)
		}
		f.event(c.Session, "Runtime.consoleAPICalled", object{"url": on.target.URL})
		return object{"url": on.target.URL, "expression": p.Expression}, nil
	}
	return object{}, nil
}

func (f *fakeChrome) autoAttach(c fakeCommand, on *fakeAttachment) {
	switch on.target.Type {
	case typeTab:
		f.attach(c.Session, on.target.other, false)
	case typeBrowser:
		on.watches = typePage
		if c.Params.Filter[0].Type == typeTab {
			on.watches = typeTab
		}
		for _, id := range slices.Sorted(maps.Keys(f.targets)) {
			if f.targets[id].Type == on.watches {
				f.attach(c.Session, f.targets[id], false)
			}
		}
	}
}

func (f *fakeChrome) open(context, url, opener string) *fakeTarget {
	tab := &fakeTarget{ID: f.newID(), Type: typeTab, URL: url, Context: context}
	page := &fakeTarget{ID: f.newID(), Type: typePage, URL: url, Context: context, Opener: opener, other: tab}
	tab.other = page
	for _, t := range []*fakeTarget{tab, page} {
		f.targets[t.ID] = t
		f.event("", "Target.targetCreated", object{"targetInfo": t})
		for _, id := range slices.Sorted(maps.Keys(f.attachments)) {
			if f.attachments[id].watches == t.Type {
				f.attach(id, t, true)
			}
		}
	}
	return page
}

func (f *fakeChrome) destroy(t *fakeTarget) {
	for _, t := range []*fakeTarget{t, t.other} {
		for _, id := range slices.Sorted(maps.Keys(f.attachments)) {
			if a := f.attachments[id]; a != nil && a.target == t {
				f.detach(id)
			}
		}
		delete(f.targets, t.ID)
		f.event("", "Target.targetDestroyed", object{"targetId": t.ID})
	}
}

func (f *fakeChrome) attach(parent string, t *fakeTarget, waiting bool) string {
	id := f.newID()
	f.attachments[id] = &fakeAttachment{target: t, parent: parent, waiting: waiting}
	if waiting {
		t.waiting++
	}
	f.event(parent, "Target.attachedToTarget", object{"sessionId": id, "targetInfo": t, "waitingForDebugger": waiting})
	return id
}

// detach doesn't resume, and says nothing of the attachments below.
func (f *fakeChrome) detach(id string) {
	f.event(f.attachments[id].parent, "Target.detachedFromTarget", object{"sessionId": id})
	f.drop(id)
}

func (f *fakeChrome) drop(id string) {
	delete(f.attachments, id)
	for child, a := range f.attachments {
		if a.parent == id {
			f.drop(child)
		}
	}
}

func (f *fakeChrome) newID() string {
	f.lastID++
	return fmt.Sprintf("FACE%028X", f.lastID)
}

func (f *fakeChrome) event(session, method string, params object) {
	f.send(session, object{"method": method, "params": params})
}

func (f *fakeChrome) send(session string, message object) {
	if session != "" {
		message["sessionId"] = session
	}
	f.out <- encode(message)
}

// paused lists the targets that something keeps from running.
func (f *fakeChrome) paused() (ids []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.targets {
		if t.waiting > 0 {
			ids = append(ids, t.ID)
		}
	}
	return ids
}

func (f *fakeChrome) count() (contexts, targets, attachments int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.contexts), len(f.targets), len(f.attachments)
}

// startFake runs a multiplexer on a fake Chrome until the test ends.
func startFake(t testing.TB) (*Mux, *fakeChrome) {
	t.Helper()
	chrome := newFakeChrome()
	return startOn(t, chrome), chrome
}

// startOn is startFake for a Chrome of the test's own.
func startOn(t testing.TB, chrome Transport) *Mux {
	t.Helper()
	m := NewMux(chrome, Shared, slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() { _ = m.Run(t.Context()) })
	t.Cleanup(running.Wait)
	if _, err := m.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	return m
}

// tokens is a semaphore of page tokens that never waits.
type tokens struct{ free atomic.Int64 }

func newTokens(n int64) *tokens {
	p := &tokens{}
	p.free.Store(n)
	return p
}

func (p *tokens) AcquirePage(ctx context.Context) (func(), error) { return p.TryAcquirePage(ctx) }

func (p *tokens) TryAcquirePage(context.Context) (func(), error) {
	if p.free.Add(-1) < 0 {
		p.free.Add(1)
		return nil, errors.New("no page token is free")
	}
	return sync.OnceFunc(func() { p.free.Add(1) }), nil
}
