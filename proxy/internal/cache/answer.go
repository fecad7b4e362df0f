package cache

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/traffic"
)

// lookupTimeout bounds the look at a name under an egress policy.
const lookupTimeout = 2 * time.Second

// pausedLocked sees that a paused request goes on, whatever its stage.
func (l *listener) pausedLocked(m traffic.Message, e *event, _ *exchange) {
	x := l.exchanges[e.NetworkID]
	if e.Status != 0 || e.Failure != "" {
		validation := l.validations[e.NetworkID]
		delete(l.validations, e.NetworkID)
		switch {
		case validation != nil && validation.fetchID == e.RequestID && e.Status == http.StatusNotModified:
			l.validatedLocked(validation, m, e)
		case x != nil && x.fetchID == e.RequestID:
			l.answeredLocked(x, m, e)
		default:
			l.spawn(func() { l.resume(m.Keeper, continuation{RequestID: e.RequestID}) })
		}
		return
	}
	if x != nil { // it has been redirected, or begun again
		l.endLocked(x, abandoned)
	}
	r := l.requestOf(m, e)
	if r == nil || e.NetworkID == "" {
		l.spawn(func() { l.bypass(m, e) })
		return
	}
	if _, reloading := l.reloads[m.Page]; reloading {
		l.store.invalidate(r.tenant, r.url)
	}
	allowed, mayValidate := l.verdictLocked(hostAndPort(r.address)), l.mayValidate(r)
	l.spawn(func() { l.answer(m, e, r, allowed, mayValidate) })
}

// verdictLocked returns whether the session could connect to an address today, which is found out once if it is asked.
func (l *listener) verdictLocked(address string) func() bool {
	if l.allowed[address] == nil {
		remember(l.allowed, address, sync.OnceValue(func() bool {
			ctx, cancel := context.WithTimeout(l.ctx, lookupTimeout)
			defer cancel()
			return !l.egress.PublicOnly && len(l.egress.Deny) == 0 || l.egress.Allows(ctx, address)
		}))
	}
	return l.allowed[address]
}

// answer serves a request from the store, after a wait if another is fetching the same, or else sends it to its site.
func (l *listener) answer(m traffic.Message, e *event, r *request, allowed func() bool, mayValidate bool) {
	patience, cancel := context.WithTimeout(l.ctx, maxWait)
	defer cancel()
	found := l.store.find(r, !r.directives.NoCache)
	for found.others != nil {
		again := false
		select {
		case <-found.others.done:
			again = !found.others.answered
		case <-time.After(time.Until(found.others.until)):
		case <-patience.Done():
		}
		found = l.store.find(r, again)
	}
	origin := func() *url.URL { return l.originOfFrame(m.Keeper, e.FrameID) }
	switch kept := found.entry; {
	case kept != nil && (!kept.embeddable(r, origin) || !allowed()):
		l.store.land(found.own, abandoned)
		l.bypass(m, e)
	case kept != nil && found.own == nil && kept.freshFor(r, time.Now()):
		age := field{"Age", strconv.Itoa(int(time.Since(kept.born).Seconds()))}
		l.counters.hit.Inc()
		if l.serve(m.Keeper, e.RequestID, kept, append([]field{age}, kept.fields...)) != nil {
			l.resume(m.Keeper, continuation{RequestID: e.RequestID})
		}
	default:
		x := &exchange{id: e.NetworkID, fetchID: e.RequestID, pausedOn: m.Attachment, request: r, shelf: found.shelf, flight: found.own, asked: time.Now()}
		next := continuation{RequestID: e.RequestID, InterceptResponse: true}
		if kept != nil && mayValidate && kept.conditions() != nil {
			x.stale, next.Headers = kept, append(ownFields(e.Request.Headers), kept.conditions()...)
		}
		l.locked(func() { l.followLocked(x) })
		if !l.resume(m.Keeper, next) { // it was cancelled while it waited
			l.locked(func() { l.endLocked(x, abandoned) })
		}
	}
}

// originOfFrame returns nil for a sandboxed frame, which has no storage key. The browser answers this even if the page is busy.
func (l *listener) originOfFrame(on traffic.Keeper, id string) *url.URL {
	result, err := ask[struct {
		Key string `json:"storageKey"`
	}](l.ctx, on, "Storage.getStorageKeyForFrame", aboutFrame{id})
	if err != nil {
		return nil
	}
	origin, _ := url.Parse(result.Key) // its partition follows as a path
	return origin
}

// ownFields leaves out the two that Chrome only shows as it expects them, and adds again by itself.
func ownFields(shown headers) (fields []field) {
	for name, value := range shown {
		if !strings.EqualFold(name, "Cookie") && !strings.EqualFold(name, "Referer") {
			fields = append(fields, field{name, value})
		}
	}
	return fields
}

func (l *listener) bypass(m traffic.Message, e *event) {
	l.counters.bypassed.Inc()
	l.resume(m.Keeper, continuation{RequestID: e.RequestID})
}

// resume reports whether the request was still there.
func (l *listener) resume(on traffic.Keeper, next continuation) bool {
	_, err := on.Call(l.ctx, "Fetch.continueRequest", encode(next))
	return err == nil
}

// serve leaves Content-Encoding and Content-Length as the site sent them, for the page to see. Chrome heeds neither here.
func (l *listener) serve(on traffic.Keeper, id string, e *entry, fields []field) error {
	select {
	case l.sending <- struct{}{}:
		defer func() { <-l.sending }()
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
	l.counters.served.Add(float64(e.length))
	head := encode(fulfilment{RequestID: id, Status: http.StatusOK, Phrase: e.phrase, Fields: fields})
	_, err := on.Call(l.ctx, "Fetch.fulfillRequest", head[:len(head)-1], []byte(`,"body":"`), e.body, []byte(`"}`))
	return err
}
