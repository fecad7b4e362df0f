package cache

import (
	"context"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/browserpool/browserpool/internal/traffic"
)

const (
	// rendererPatience is how long an answer is held for a busy renderer to agree to pass on its body.
	rendererPatience = 2 * time.Second
	// workerPatience is how long a worker may take to run a script, and then to tell its text.
	workerPatience = 30 * time.Second
	// exchangeTimeout is how long a request is followed. Chrome doesn't tell of the end of one whose renderer has gone.
	exchangeTimeout = 2 * time.Minute
)

// An exchange is a request that has gone to its site, and what has been heard of it. It is under its listener's lock.
type exchange struct {
	id, fetchID      string // Network's and Fetch's
	pausedOn, toldOn string // attachments
	request          *request
	shelf            *shelf
	flight           *flight // nil if nobody may wait for it
	stale            *entry  // that it validates, or nil
	asked            time.Time
	expiry           *time.Timer

	status     int    // at the interception
	entry      *entry // from the headers there
	streamed   bool   // the renderer tells us its body, piece by piece
	body       []byte
	worker     traffic.Keeper // keeps its text, in case the pieces come without their bytes
	told       int            // the length of all the pieces
	sent       http.Header    // on the wire
	received   http.Header
	wireStatus int
	delivered  bool // the page got the network's answer, or for a 304 ours
	finished   bool
	spoiled    bool
}

func (l *listener) followLocked(x *exchange) {
	if earlier := l.exchanges[x.id]; earlier != nil {
		l.endLocked(earlier, abandoned)
	}
	l.exchanges[x.id] = x
	x.expiry = time.AfterFunc(exchangeTimeout, l.guard.Func(func() { l.locked(func() { l.endLocked(x, abandoned) }) }))
	if x.stale != nil {
		remember(l.validations, x.id, x)
	}
}

// endLocked does nothing the second time.
func (l *listener) endLocked(x *exchange, how landing) {
	if l.exchanges[x.id] != x {
		return
	}
	delete(l.exchanges, x.id)
	x.expiry.Stop()
	l.store.reserve(-int64(len(x.body)))
	l.store.land(x.flight, how)
	x.body, x.flight = nil, nil
}

func (l *listener) abandonLocked(which func(*exchange) bool) {
	for _, x := range l.exchanges {
		if which(x) {
			l.endLocked(x, abandoned)
		}
	}
}

// answeredLocked takes a request that has paused with its site's headers, or with a failure.
func (l *listener) answeredLocked(x *exchange, m traffic.Message, e *event) {
	next := continuation{RequestID: e.RequestID}
	if e.Failure != "" { // as a font's first try does, which only looks in the context's cache
		l.endLocked(x, abandoned)
		l.spawn(func() { l.resume(m.Keeper, next) })
		return
	}
	r := x.request
	r.credentials = r.credentials || l.logins[originOf(r.address)] // it may have been challenged on its way
	x.status = e.Status
	l.counters.miss.Inc()
	if e.Status == http.StatusOK {
		x.entry = newEntry(r, e.Fields, x.asked, time.Now())
	}
	header := headerOf(e.Fields)
	length, unknown := strconv.ParseInt(header.Get("Content-Length"), 10, 64)
	x.spoiled = x.entry == nil || unknown == nil && length > l.store.maxBody()
	if l.settleLocked(x); x.spoiled {
		l.spawn(func() { l.resume(m.Keeper, next) })
		return
	}
	x.entry.phrase = e.Phrase

	// The body is read as it passes the renderer: Fetch would hold all of it in the browser's process first, however large.
	// But a worker in importScripts takes no command, so its body is read at Fetch if the size of that is certain, or else afterwards.
	reader, patience := m, rendererPatience
	if worker, ok := l.ofWorkers[x.id]; ok {
		reader = worker
	}
	inWorker := reader.Type == "worker" || reader.Type == "shared_worker"
	if inWorker {
		patience = 0
	}
	x.toldOn, x.streamed = reader.Attachment, !inWorker || unknown != nil || hasAny(header, "Content-Encoding", "Transfer-Encoding")
	if x.streamed && reader.Type == "worker" && r.kind == "Script" {
		x.worker = reader.Keeper
	}
	streamed := x.streamed
	l.spawn(func() {
		if streamed {
			ctx, cancel := context.WithTimeout(l.ctx, patience)
			defer cancel()
			_, _ = reader.Keeper.Call(ctx, "Network.streamResourceContent", encode(aboutRequest{x.id})) // if it failed, the pieces will be missing
		} else {
			l.readWhole(x, m.Keeper, length)
		}
		l.resume(m.Keeper, next)
	})
}

func (l *listener) readWhole(x *exchange, on traffic.Keeper, length int64) {
	result, err := ask[struct {
		Body []byte `json:"body"`
	}](l.ctx, on, "Fetch.getResponseBody", aboutRequest{x.fetchID})
	if err == nil && int64(len(result.Body)) == length {
		l.locked(func() { l.collectLocked(x, result.Body) })
	}
}

// noteEndLocked is for a body that has ended well.
func (l *listener) noteEndLocked(x *exchange) {
	if x.finished = x.worker == nil || len(x.body) == x.told; !x.finished {
		l.spawn(func() { l.recall(x) })
	}
}

// recall asks a worker for a script that it has imported. It has only the text, which gives back the
// site's bytes if they were UTF-8 and decoding has neither dropped nor replaced any.
func (l *listener) recall(x *exchange) {
	ctx, cancel := context.WithTimeout(l.ctx, workerPatience)
	defer cancel()
	result, err := ask[struct {
		Text    string `json:"body"`
		Encoded bool   `json:"base64Encoded"`
	}](ctx, x.worker, "Network.getResponseBody", aboutRequest{x.id})
	_, charset, named := strings.Cut(strings.ToLower(x.entry.header.Get("Content-Type")), "charset=")
	exact := err == nil && !result.Encoded && (!named || strings.Trim(charset, `" `) == "utf-8") && !strings.ContainsRune(result.Text, utf8.RuneError)
	l.locked(func() {
		x.finished, x.spoiled = true, x.spoiled || !exact || len(x.body) > 0 || len(result.Text) != x.told
		l.collectLocked(x, []byte(result.Text))
		l.settleLocked(x)
	})
}

// validatedLocked gives the page the stored body in place of a 304.
func (l *listener) validatedLocked(x *exchange, m traffic.Message, e *event) {
	l.counters.revalidated.Inc()
	x.status = e.Status
	stale, fields := x.stale, x.stale.updatedBy(e.Fields)
	if x.entry = newEntry(x.request, fields, x.asked, time.Now()); x.entry != nil {
		x.entry.phrase, x.entry.body, x.entry.length = stale.phrase, stale.body, stale.length
	}
	x.spoiled, x.delivered, x.finished = x.entry == nil, true, true
	l.settleLocked(x)
	l.spawn(func() {
		if l.serve(m.Keeper, e.RequestID, stale, fields) != nil {
			l.resume(m.Keeper, continuation{RequestID: e.RequestID})
		}
	})
}

// noteDelivery takes what the renderer got. An answer that an interception made up has no address, and one
// from the context's own cache has nothing on the wire.
func (x *exchange) noteDelivery(e *event) {
	if x.status == http.StatusOK {
		x.delivered = e.Response.Address != "" && e.HasExtraInfo && (x.request.address.Scheme != "https" || e.Response.Security == "secure")
		x.spoiled = x.spoiled || !x.delivered
	}
}

func (l *listener) collectLocked(x *exchange, piece []byte) {
	if x.spoiled || l.exchanges[x.id] != x || int64(len(x.body)+len(piece)) > l.store.maxBody() || !l.store.reserve(int64(len(piece))) {
		x.spoiled = true
		return
	}
	x.body = append(x.body, piece...)
}

// settleLocked ends an exchange of which enough has been heard. Chrome's processes tell of it in no fixed order.
func (l *listener) settleLocked(x *exchange) {
	if l.exchanges[x.id] != x || x.status == 0 {
		return
	}
	onWire := x.sent != nil && x.received != nil
	if onWire && !x.spoiled {
		x.spoiled = x.wireStatus != x.status || !x.entry.fitsWire(x.request, x.sent, x.received)
	}
	if x.finished && x.status == http.StatusOK && (!x.delivered || len(x.body) == 0) { // a page that hands a body on unread is told no pieces
		x.spoiled = true
	}
	switch {
	case x.spoiled:
		l.endLocked(x, unstorable)
	case onWire && x.finished:
		if x.status == http.StatusOK {
			x.entry.body, x.entry.length = base64.StdEncoding.AppendEncode(nil, x.body), len(x.body)
		}
		l.store.put(x.shelf, x.request, x.entry)
		l.endLocked(x, stored)
	}
}
