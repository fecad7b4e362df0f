package cache

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/traffic"
)

const (
	// maxBacklog is how many bytes of events may wait for a listener. Beyond that its session goes on without the cache.
	maxBacklog = 64 << 20
	// maxSending is how many bodies one session may have on their way to Chrome.
	maxSending = 4
	// maxUnwanted is how many bytes of bodies that won't be stored may cross Chrome's pipe, which neighbours share, before that is stopped.
	maxUnwanted = 4 << 20

	requestPaused = "Fetch.requestPaused"
	dataReceived  = "Network.dataReceived"
)

// A listener is one session's use of the store. One goroutine takes its messages in order, and each paused request has its own.
type listener struct {
	store    *store
	counters counters
	guard    contain.Guard
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup
	sending  chan struct{}
	arrived  chan struct{}
	unwanted atomic.Int64

	inboxMu sync.Mutex
	inbox   []traffic.Message
	backlog int
	lost    bool

	mu sync.Mutex
	conditions
	exchanges   map[string]*exchange       // by Network's id
	validations map[string]*exchange       // likewise, and until their answer even if they have ended: a page must never get our 304
	ofWorkers   map[string]traffic.Message // likewise: a worker's requests pause on its page, but are told of on itself
	changes     map[string]string          // likewise: the URLs of requests that may change them
	allowed     map[string]func() bool     // by host and port: the egress policy's verdict
}

func newListener(s *store, c counters, r route, guard contain.Guard) *listener {
	l := &listener{
		store: s, counters: c, guard: guard, conditions: newConditions(r), sending: make(chan struct{}, maxSending), arrived: make(chan struct{}, 1),
		exchanges: map[string]*exchange{}, validations: map[string]*exchange{},
		ofWorkers: map[string]traffic.Message{}, changes: map[string]string{}, allowed: map[string]func() bool{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.spawn(l.run)
	return l
}

func (l *listener) spawn(work func()) { l.work.Go(l.guard.Func(work)) }

func (l *listener) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *listener) hook() *traffic.Hook {
	return &traffic.Hook{Fetch: l.store.patterns(l.tenant), Commands: watchedCommands, Hear: l.hear}
}

// close is for a session whose browser has gone. What it has fetched by then is stored, and others take over the rest.
func (l *listener) close() {
	l.cancel()
	l.work.Wait()
	l.locked(func() { l.abandonLocked(func(*exchange) bool { return true }) })
}

func (l *listener) hear(m traffic.Message) {
	l.inboxMu.Lock()
	defer l.inboxMu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	if l.lost = l.lost || l.backlog > maxBacklog; l.lost && m.Method != requestPaused {
		if m.Method == dataReceived && bytes.Contains(m.JSON, []byte(`"data":"`)) {
			l.discard(m.Keeper, len(m.JSON))
		}
		return
	}
	l.inbox, l.backlog = append(l.inbox, m), l.backlog+len(m.JSON)
	select {
	case l.arrived <- struct{}{}:
	default:
	}
}

// discard counts a piece of body that nobody wants.
func (l *listener) discard(from traffic.Keeper, size int) {
	if size > 0 && l.unwanted.Add(int64(size)) > maxUnwanted {
		l.unwanted.Store(0)
		l.spawn(from.Forget)
	}
}

func (l *listener) run() {
	for last := false; !last; {
		select {
		case <-l.arrived:
		case <-l.ctx.Done():
			last = true
		}
		l.inboxMu.Lock()
		messages, lost := l.inbox, l.lost
		l.inbox, l.backlog = nil, 0
		l.inboxMu.Unlock()
		for _, m := range messages {
			l.locked(func() { l.takeLocked(m) })
		}
		if lost {
			l.locked(func() {
				l.aside = true
				l.abandonLocked(func(*exchange) bool { return true })
			})
		}
	}
}

func (l *listener) takeLocked(m traffic.Message) {
	if m.Method == traffic.Gone {
		l.noteGone(m)
		l.abandonLocked(func(x *exchange) bool { return x.pausedOn == m.Attachment || x.toldOn == m.Attachment })
		return
	}
	if slices.Contains(watchedCommands, m.Method) {
		l.noteCommand(m)
		return
	}
	take := takers[m.Method]
	if take == nil {
		return
	}
	e, err := readEvent(m.JSON)
	l.aside = l.aside || err != nil
	x := l.exchanges[e.RequestID]
	if take(l, m, e, x); x != nil {
		l.settleLocked(x)
	}
}

// takers are called under the lock. The exchange is nil unless the event is about a request that we follow.
var takers = map[string]func(*listener, traffic.Message, *event, *exchange){
	requestPaused: (*listener).pausedLocked,
	"Fetch.authRequired": func(l *listener, _ traffic.Message, e *event, _ *exchange) {
		if u, err := url.Parse(e.Request.URL); err == nil && e.AuthChallenge.Source != "Proxy" {
			l.noteLogin(u)
		}
	},
	"Network.requestWillBeSent": func(l *listener, m traffic.Message, e *event, _ *exchange) {
		l.noteRequest(e, bytes.Contains(m.JSON, []byte(`"redirectResponse":{`)))
		if m.Type == "worker" {
			remember(l.ofWorkers, e.RequestID, traffic.Message{Attachment: m.Attachment, Keeper: m.Keeper, Type: m.Type})
		}
		if !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, e.Request.Method) { // RFC 9111, 4.4
			l.store.invalidate(l.tenant, e.Request.URL)
			remember(l.changes, e.RequestID, e.Request.URL)
		}
	},
	"Network.requestWillBeSentExtraInfo": func(_ *listener, _ traffic.Message, e *event, x *exchange) {
		if x != nil {
			x.sent = e.WireHeaders.canonical()
		}
	},
	"Network.responseReceivedExtraInfo": func(l *listener, _ traffic.Message, e *event, x *exchange) {
		header := e.WireHeaders.canonical()
		if l.noteAnswer(header); x != nil && (e.WireStatus == http.StatusOK || e.WireStatus == http.StatusNotModified) { // not an earlier hop's
			x.received, x.wireStatus = header, e.WireStatus
		}
		if changed, ok := l.changes[e.RequestID]; ok {
			l.store.invalidate(l.tenant, changed)
		}
	},
	"Network.responseReceived": func(l *listener, _ traffic.Message, e *event, x *exchange) {
		header := e.Response.Headers.canonical()
		if l.noteAnswer(header); x != nil {
			x.noteDelivery(e)
		}
		if header.Get("Content-Type") == "application/wasm" { // all that instantiateStreaming takes
			l.store.learn(l.tenant, e.Response.URL)
		}
	},
	dataReceived: func(l *listener, m traffic.Message, e *event, x *exchange) {
		if x == nil {
			l.discard(m.Keeper, len(e.Data))
		} else if x.streamed {
			x.told += e.DataLength
			x.spoiled = x.spoiled || len(e.Data) != e.DataLength && x.worker == nil
			l.collectLocked(x, e.Data)
		}
	},
	"Network.loadingFinished": func(l *listener, _ traffic.Message, e *event, x *exchange) {
		if l.forgetLocked(e.RequestID); x != nil {
			l.noteEndLocked(x)
		}
	},
	"Network.loadingFailed": func(l *listener, _ traffic.Message, e *event, x *exchange) {
		if l.forgetLocked(e.RequestID); x != nil {
			l.endLocked(x, abandoned)
		}
	},
}

func (l *listener) forgetLocked(id string) {
	delete(l.ofWorkers, id)
	delete(l.changes, id)
	delete(l.validations, id)
}

// remember bounds a table, since Chrome never tells of some requests' ends.
func remember[V any](table map[string]V, id string, value V) {
	if len(table) >= maxRemembered {
		clear(table)
	}
	table[id] = value
}
