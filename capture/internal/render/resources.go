package render

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

// docs/render.md states these.
const (
	// maxFollowed bounds the open requests that are remembered, and the URLs that have failed or are excused.
	maxFollowed = 10_000
	// overdue is the age at which a load that shapes the page counts as failed. The wait for quiet has given up a little later.
	overdue = 4 * time.Second
	// maxKeyBytes is how much of a URL tells it from others.
	maxKeyBytes = 2000
)

var (
	// unseen are the kinds of request that make no difference to a reader.
	unseen = []network.ResourceType{
		network.ResourceTypePing, network.ResourceTypeCSPViolationReport, network.ResourceTypePrefetch, network.ResourceTypePreflight, network.ResourceTypeManifest,
	}
	// shaping are those that a page cannot have meant to leave open.
	shaping = []network.ResourceType{network.ResourceTypeImage, network.ResourceTypeFont, network.ResourceTypeStylesheet, network.ResourceTypeScript}
)

// resources follows what a page's document loads, to know what it lacks.
type resources struct {
	main cdp.FrameID

	mu       sync.Mutex
	open     map[network.RequestID]*loading
	failed   map[string]failure          // by the URL that was asked for
	statuses map[network.RequestID]int64 // of errors, as the network saw them, which comes in no order with the rest
	excused  map[string]bool             // URLs that the request or the page did without on purpose
	noted    int                         // counts the failures, to keep their order
	begun    int                         // counts the loads that printing can begin: those that shape the page, but for scripts
}

type loading struct {
	url, method string
	last        string // the URL after any redirects
	kind        network.ResourceType
	frame       cdp.FrameID
	began       time.Time
	shapes      bool
	status      int64
	media       string
}

type failure struct {
	FailedResource
	order int
	// via is the URL whose host the forward proxy may know more of.
	via string
	// unanswered is the request, if the page was shown no answer to it.
	unanswered network.RequestID
}

func newResources(main cdp.FrameID) *resources {
	return &resources{main: main, open: map[network.RequestID]*loading{}, failed: map[string]failure{}, excused: map[string]bool{}, statuses: map[network.RequestID]int64{}}
}

func keyOf(address string) string {
	address, _, _ = strings.Cut(address, "#")
	return fmt.Sprintf("%.*s", maxKeyBytes, address)
}

// observe is a listener for a page's events.
func (r *resources) observe(event any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		r.beginLocked(event)
	case *network.EventResponseReceivedExtraInfo: // the only word of a status that Chrome keeps from the page
		if delete(r.statuses, event.RequestID); event.StatusCode >= http.StatusBadRequest && len(r.statuses) < maxFollowed {
			r.statuses[event.RequestID] = event.StatusCode
		}
	case *network.EventResponseReceived:
		if l := r.open[event.RequestID]; l != nil {
			// An answer with an error need never end, if the page doesn't read it.
			if l.status, l.media = event.Response.Status, cmp.Or(event.Response.MimeType, "unknown"); l.status >= http.StatusBadRequest {
				r.endLocked(event.RequestID, new(network.EventLoadingFailed))
			}
		}
	case *network.EventLoadingFinished:
		r.endLocked(event.RequestID, new(network.EventLoadingFailed))
	case *network.EventLoadingFailed:
		r.endLocked(event.RequestID, event)
	case *network.EventWebSocketCreated:
		if len(r.open) < maxFollowed {
			r.open[event.RequestID] = &loading{url: keyOf(event.URL), method: http.MethodGet, kind: network.ResourceTypeWebSocket}
		}
	case *network.EventWebSocketFrameError:
		r.endLocked(event.RequestID, &network.EventLoadingFailed{ErrorText: "the connection failed"})
	case *network.EventWebSocketClosed:
		delete(r.open, event.RequestID)
	case *page.EventFrameDetached:
		if event.Reason != "swap" { // which moves it to another process
			maps.DeleteFunc(r.open, func(_ network.RequestID, l *loading) bool { return l.frame == event.FrameID })
		}
	case *page.EventFrameNavigated:
		if event.Frame.ID == r.main {
			clear(r.open)
			clear(r.failed)
		}
	}
}

func (r *resources) beginLocked(event *network.EventRequestWillBeSent) {
	address := keyOf(event.Request.URL)
	// Chrome itself asks for the icon, by whatever name.
	icon := event.Type == network.ResourceTypeOther && event.Initiator != nil && event.Initiator.Type == "other"
	switch redirected := r.open[event.RequestID]; {
	case redirected != nil:
		redirected.last = address
	case icon, slices.Contains(unseen, event.Type), event.Type == network.ResourceTypeDocument && event.FrameID == r.main, len(r.open) >= maxFollowed:
	default:
		// A worker's script has no loader, and ends out of our sight.
		shapes := slices.Contains(shaping, event.Type) && event.LoaderID != ""
		r.open[event.RequestID] = &loading{url: address, last: address, method: event.Request.Method, kind: event.Type, frame: event.FrameID, began: time.Now(), shapes: shapes}
		if shapes && event.Type != network.ResourceTypeScript && !strings.HasPrefix(address, "data:") {
			r.begun++
		}
	}
}

// endLocked takes a zero how for a load that finished.
func (r *resources) endLocked(id network.RequestID, how *network.EventLoadingFailed) {
	l := r.open[id]
	if l == nil {
		return
	}
	delete(r.open, id)
	fail := func(reason, via string) {
		f := failure{FailedResource: FailedResource{l.url, strings.ToLower(string(l.kind)), reason}, via: via}
		if l.media == "" {
			f.unanswered = id
		}
		r.failLocked(f)
	}
	switch {
	case r.excused[l.last] && l.last != l.url:
		r.excuseLocked(l.url)
	case l.status >= http.StatusBadRequest:
		fail(statusReason(l.status), l.last)
	case how.CorsErrorStatus != nil:
		fail("blocked by CORS: "+string(how.CorsErrorStatus.CorsError), l.last)
	case how.BlockedReason != "":
		fail("blocked: "+string(how.BlockedReason), "")
	case l.media == "text/html" && (l.kind == network.ResourceTypeStylesheet || l.kind == network.ResourceTypeFont):
		fail("the answer is a web page", "")
	case how.ErrorText != "" && !how.Canceled:
		fail(how.ErrorText, l.last)
	case how.Canceled, l.status == http.StatusNoContent:
		// The element is left as a broken one is.
		fail("", "")
	case l.method == http.MethodGet: // a later try has made up for an earlier one
		delete(r.failed, l.url)
	}
}

func statusReason(status int64) string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(int(status))))
}

// failLocked keeps the first reason for a URL. One with no reason is no failure, and only keeps the URL's place.
func (r *resources) failLocked(f failure) {
	if r.failed[f.URL].Reason == "" && len(r.failed) < maxFollowed {
		r.noted++
		f.order = r.noted
		r.failed[f.URL] = f
	}
}

// fail notes a resource that we loaded for the page. Chrome's reason is the better one, and our kind.
func (r *resources) fail(resource FailedResource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	resource.URL = keyOf(resource.URL)
	r.failLocked(failure{FailedResource: resource})
	if known, ok := r.failed[resource.URL]; ok {
		known.Kind = resource.Kind
		r.failed[resource.URL] = known
	}
}

// excuse says that the request itself keeps a URL from loading.
func (r *resources) excuse(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.excuseLocked(keyOf(address))
}

func (r *resources) excuseLocked(key string) {
	if len(r.excused) < maxFollowed {
		r.excused[key] = true
	}
}

// failures returns those so far, in order, and then those of broken that the network has not told of.
func (r *resources) failures(broken []FailedResource) []failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := maps.Clone(r.failed)
	for key, f := range all {
		if status, hidden := r.statuses[f.unanswered]; hidden {
			f.Reason = statusReason(status)
			all[key] = f
		}
	}
	add := func(resource FailedResource) {
		if _, known := all[resource.URL]; !known {
			all[resource.URL] = failure{FailedResource: resource, order: r.noted + len(all) + 1}
		}
	}
	for _, l := range r.open {
		if l.shapes && time.Since(l.began) >= overdue && !strings.HasPrefix(l.media, "multipart/") {
			add(FailedResource{l.url, strings.ToLower(string(l.kind)), "still loading"})
		} else if l.shapes {
			add(FailedResource{URL: l.url})
		}
	}
	for _, resource := range broken {
		resource.URL = keyOf(resource.URL)
		add(resource)
	}
	maps.DeleteFunc(all, func(key string, f failure) bool { return f.Reason == "" || r.excused[key] })
	return slices.SortedFunc(maps.Values(all), func(a, b failure) int { return a.order - b.order })
}

// count returns how many loads of the kinds that printing can begin there have been.
func (r *resources) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.begun
}

// settle waits for each load that shapes the page, and has begun by now, to end or be overdue. It leaves ctx some time.
func (r *resources) settle(ctx context.Context) error {
	patient, cancel := withReserve(ctx)
	defer cancel()
	now := time.Now()
	err := engine.Poll(patient, func() (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, l := range r.open {
			if l.shapes && l.began.Before(now) && time.Since(l.began) < overdue {
				return false, nil
			}
		}
		return true, nil
	})
	if fault.Timeout.Is(err) {
		return context.Cause(ctx)
	}
	return err
}
