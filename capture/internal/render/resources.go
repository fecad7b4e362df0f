package render

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/capture/internal/engine"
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

	xsltType = regexp.MustCompile(`[/+](x[ms]l|octet-stream)$`)
)

// resources follows what a page's document loads, to know what it lacks.
type resources struct {
	main cdp.FrameID

	mu       sync.Mutex
	open     map[network.RequestID]*loading
	failed   map[string]failure          // by the URL that was asked for
	statuses map[network.RequestID]int64 // of errors, as the network saw them, which comes in no order with the rest
	excused  map[string]bool             // URLs that the request or the page did without on purpose
	thrown   map[string]FailedResource   // what Chrome has thrown away, by URL
	kinds    map[string]string           // of the shaping loads, by their last URL
	suspects []suspect
	late     []FailedResource // what was loading when the page was last drawn
	noted    int              // counts the failures, to keep their order
	begun    int              // counts the loads that printing can begin: those that shape the page, but for scripts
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
	mistyped    bool
}

func (l *loading) kindName() string { return strings.ToLower(string(l.kind)) }

type failure struct {
	FailedResource
	order int
	// frame is empty if several lack it.
	frame cdp.FrameID
	// via is the URL whose host the forward proxy may know more of.
	via string
	// unanswered is the request, if the page was shown no answer to it.
	unanswered network.RequestID
}

func newResources(main cdp.FrameID) *resources {
	return &resources{
		main: main, open: map[network.RequestID]*loading{}, failed: map[string]failure{}, excused: map[string]bool{},
		statuses: map[network.RequestID]int64{}, thrown: map[string]FailedResource{}, kinds: map[string]string{},
	}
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
		r.answerLocked(event)
	case *log.EventEntryAdded:
		if resource, is := unusable(event.Entry); is && len(r.thrown) < maxFollowed {
			resource.URL = keyOf(resource.URL)
			r.thrown[resource.URL] = resource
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
			clear(r.thrown)
			clear(r.kinds)
			r.suspects, r.late = nil, nil
		}
	}
}

func (r *resources) beginLocked(event *network.EventRequestWillBeSent) {
	address := keyOf(event.Request.URL)
	// Chrome itself asks for the icon, by whatever name.
	icon := event.Type == network.ResourceTypeOther && event.Initiator != nil && event.Initiator.Type == "other"
	prefetch := strings.HasPrefix(engine.Header(event.Request.Headers, "Sec-Purpose"), "prefetch")
	switch redirected := r.open[event.RequestID]; {
	case redirected != nil:
		redirected.last = address
	case icon, prefetch, slices.Contains(unseen, event.Type), event.Type == network.ResourceTypeDocument && event.FrameID == r.main, len(r.open) >= maxFollowed:
	default:
		// A worker's script has no loader, and ends out of our sight.
		shapes := slices.Contains(shaping, event.Type) && event.LoaderID != ""
		r.open[event.RequestID] = &loading{url: address, last: address, method: event.Request.Method, kind: event.Type, frame: event.FrameID, began: time.Now(), shapes: shapes}
		if shapes && event.Type != network.ResourceTypeScript && !strings.HasPrefix(address, "data:") {
			r.begun++
		}
	}
}

func (r *resources) answerLocked(event *network.EventResponseReceived) {
	l, response := r.open[event.RequestID], event.Response
	if l == nil {
		return
	}
	if l.kind == network.ResourceTypeDocument && response.Status != http.StatusNoContent { // it takes the place of the frame's last one
		maps.DeleteFunc(r.open, func(_ network.RequestID, other *loading) bool { return other.frame == l.frame && other != l })
		maps.DeleteFunc(r.failed, func(_ string, f failure) bool { return f.frame == l.frame })
		r.suspects = slices.DeleteFunc(r.suspects, func(s suspect) bool { return s.frame == l.frame })
	}
	l.status, l.media = response.Status, cmp.Or(response.MimeType, "unknown")
	l.mistyped = l.shapes && mistyped(l.kind, engine.Header(response.Headers, "Content-Type"))
	// A camera's stream has no end, and Chrome 156 tells of none for an XSLT sheet.
	if strings.HasPrefix(l.media, "multipart/") || l.kind == network.ResourceTypeStylesheet && xsltType.MatchString(l.media) {
		l.shapes = false
	}
	if l.shapes && len(r.kinds) < maxFollowed {
		r.kinds[l.last] = l.kindName()
	}
	if l.status >= http.StatusBadRequest { // such an answer need never end, if the page doesn't read it
		r.endLocked(event.RequestID, new(network.EventLoadingFailed))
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
		f := failure{FailedResource: FailedResource{l.url, l.kindName(), reason}, via: via, frame: l.frame}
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
	case how.ErrorText != "" && !how.Canceled:
		fail(how.ErrorText, l.last)
	case how.Canceled, l.status == http.StatusNoContent:
		// The element is left as a broken one is.
		fail("", "")
	case l.method == http.MethodGet: // a later try has made up for an earlier one
		delete(r.failed, l.url)
		if l.mistyped && len(r.suspects) < maxSuspects {
			r.suspects = append(r.suspects, suspect{l.url, l.kindName(), id, l.frame})
		}
	}
}

func statusReason(status int64) string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", status, http.StatusText(int(status))))
}

// failLocked keeps the first reason for a URL. One with no reason is no failure, and only keeps the URL's place.
func (r *resources) failLocked(f failure) {
	switch known := r.failed[f.URL]; {
	case known.Reason == "" && len(r.failed) < maxFollowed:
		r.noted++
		f.order = r.noted
		r.failed[f.URL] = f
	case known.Reason != "" && known.frame != f.frame:
		known.frame = ""
		r.failed[f.URL] = known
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

func (r *resources) suspectsOf(frame cdp.FrameID) []suspect {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.suspects), func(s suspect) bool { return s.frame != frame })
}

// failures returns those so far, in order, and then those of broken that the network has not told of.
// One of broken that has no reason is not missed.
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
	for _, resource := range r.late {
		add(resource)
	}
	for _, l := range r.open {
		if l.shapes && time.Since(l.began) >= overdue {
			add(l.unfinished())
		} else if l.shapes {
			add(FailedResource{URL: l.url})
		}
	}
	for _, resource := range broken {
		if resource.URL = keyOf(resource.URL); resource.Reason == "" {
			all[resource.URL] = failure{}
		}
		add(resource)
	}
	for _, key := range slices.Sorted(maps.Keys(r.thrown)) {
		resource := r.thrown[key]
		resource.Kind = cmp.Or(resource.Kind, r.kinds[key], "fetch")
		add(resource)
	}
	maps.DeleteFunc(all, func(key string, f failure) bool { return f.Reason == "" || r.excused[key] })
	return slices.SortedFunc(maps.Values(all), func(a, b failure) int { return a.order - b.order })
}
