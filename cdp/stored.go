package cdp

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxOrigins bounds the sites whose storage is counted for one session.
	maxOrigins = 256
	// countPatience leaves time for the garbage collection that counting blobs begins with.
	countPatience = 2 * time.Second
	// maxSearchedHeap is the largest heap that is searched for Blobs. The search stops the
	// page, and V8 (Chrome 156) takes up to four times the heap's size for it.
	maxSearchedHeap = 32 << 20
)

// A site is an origin in one context.
type site struct {
	context *browserContext
	origin  string
}

// noteOrigin remembers where a target is, since what it stores there outlasts it. Chrome's own default context stores on disk.
func (a *activity) noteOrigin(t *target) {
	at, err := url.Parse(t.info.URL)
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || t.context.real || len(a.stored) >= maxOrigins {
		return
	}
	if a.stored == nil {
		a.stored = map[site]int64{}
	}
	a.stored[site{t.context, at.Scheme + "://" + at.Host}] += 0
}

// StoredBytes returns what Chrome's main process holds for the session, as far as Chrome tells: the IndexedDB, caches
// and files of the sites that [Session.Renderers] has seen it at, and the Blobs that its pages refer to.
// For the Blobs each page collects its garbage, so call it sparingly. A page counts for none if it is too busy
// to answer, or if counting would be noticed: its heap is large, or a client has debugged or profiled the session.
func (s *Session) StoredBytes(ctx context.Context) int64 {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	m, a := s.mux, &s.activity
	_ = m.awaitFor(ctx, s, func(finish func(error)) { // a late answer is there for the next call
		var counted group
		inContext := map[*browserContext]*targetSession{}
		for t, g := range s.gauges() {
			if g.session == nil || g.session.detached {
				continue
			}
			inContext[t.context] = g.session
			if !g.asking && !g.counting {
				m.countBlobs(g, a, counted.add())
			}
		}
		for site := range a.stored {
			if m.contexts[site.context.id] == nil {
				delete(a.stored, site)
			} else if on := inContext[site.context]; on != nil {
				m.countStorage(on, site, a, counted.add())
			}
		}
		counted.finally(func() { finish(nil) })
	})
	var total int64
	s.locked(func() {
		for _, bytes := range a.stored {
			total += bytes
		}
		for _, g := range a.gauges {
			total += g.blobs
		}
	})
	return total
}

func (m *Mux) countStorage(on *targetSession, at site, a *activity, then func(reply)) {
	params := struct {
		Origin string `json:"origin"`
	}{at.origin}
	m.call(on, "Storage.getUsageAndQuota", params, func(r reply) {
		if stored, err := result[struct {
			Usage float64 `json:"usage"`
		}](r); err == nil {
			a.stored[at] = int64(stored.Usage)
		}
		then(r)
	})
}

// sumBlobs leaves out Files, which may be on disk. An object that only inherits from Blob has no size.
const sumBlobs = `function () {
	let sum = 0;
	for (let i = 0; i < this.length; i++) try { if (!(this[i] instanceof File)) sum += this[i].size } catch {}
	return sum;
}`

// countBlobs runs its scripts with throwOnSideEffect, under which V8 stops any that the page could notice.
func (m *Mux) countBlobs(g *gauge, a *activity, then func(reply)) {
	type object struct {
		ID    string  `json:"objectId"`
		Value float64 `json:"value"`
	}
	type params struct {
		Expression string `json:"expression,omitzero"`
		Function   string `json:"functionDeclaration,omitzero"`
		Prototype  string `json:"prototypeObjectId,omitzero"`
		Object     string `json:"objectId,omitzero"`
		Group      string `json:"objectGroup"`
		Unobserved bool   `json:"throwOnSideEffect,omitzero"`
		Silent     bool   `json:"silent,omitzero"`
	}
	on := g.session
	done := func(bytes int64) {
		g.blobs, g.counting = bytes, false
		m.call(on, "Runtime.releaseObjectGroup", jsontext.Value(`{"objectGroup":"blobs"}`), nil)
		then(reply{})
	}
	step := func(method string, p params, next func(object)) {
		if a.debugged {
			done(0)
			return
		}
		p.Group = "blobs"
		m.call(on, method, p, func(r reply) {
			answer, err := result[struct {
				Result    object         `json:"result"`
				Objects   object         `json:"objects"`
				Exception jsontext.Value `json:"exceptionDetails"`
			}](r)
			if err != nil || answer.Exception != nil {
				done(0)
				return
			}
			next(cmp.Or(answer.Objects, answer.Result))
		})
	}
	search := func() {
		step("Runtime.evaluate", params{Expression: "Blob.prototype", Unobserved: true, Silent: true}, func(prototype object) {
			step("Runtime.queryObjects", params{Prototype: prototype.ID}, func(blobs object) {
				step("Runtime.callFunctionOn", params{Object: blobs.ID, Function: sumBlobs, Unobserved: true, Silent: true}, func(sum object) {
					done(int64(min(max(sum.Value, 0), 1<<50)))
				})
			})
		})
	}
	g.counting = true
	m.call(on, "Runtime.getHeapUsage", nil, func(r reply) {
		heap, err := result[struct {
			Script float64 `json:"usedSize"`
			Blink  float64 `json:"embedderHeapUsedSize"`
		}](r)
		if err != nil || heap.Script+heap.Blink > maxSearchedHeap {
			done(0)
			return
		}
		search()
	})
}
