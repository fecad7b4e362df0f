package logs

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/mask"
)

// maxOpen requests are followed at once. Chrome never tells of the end of some, such as those of a page that has closed.
const maxOpen = 2000

var firstRequests, lastRequests = room{1000, 2 << 20}, room{2000, 4 << 20}

var networkReaders = map[string]func(*network, event){
	"Network.requestWillBeSent":                  (*network).requested,
	"Network.requestServedFromCache":             following(func(r *request, _ progress) { r.cache = "memory" }),
	"Network.responseReceived":                   (*network).responded,
	"Network.dataReceived":                       following(func(r *request, p progress) { r.size += p.DataLength }),
	"Network.loadingFinished":                    (*network).ended,
	"Network.loadingFailed":                      (*network).ended,
	"Network.webSocketCreated":                   (*network).socketCreated,
	"Network.webSocketWillSendHandshakeRequest":  (*network).socketRequested,
	"Network.webSocketHandshakeResponseReceived": (*network).socketAnswered,
	"Network.webSocketFrameError":                following(func(r *request, p progress) { r.failure = p.ErrorMessage }),
	"Network.webSocketClosed":                    (*network).ended,
	"Page.domContentEventFired":                  (*network).loaded,
	"Page.loadEventFired":                        (*network).loaded,
}

// A network gathers network.har. One request's events may come from two targets, as for a frame's document or a worker's script.
type network struct {
	entries ends[finished]
	open    map[string]*request // by Chrome's id
	visited map[int]*visit      // each page's latest
	visits  int
	unheard int // documents whose requests were over before we listened
}

// A visit is one navigation of a page, which HAR calls a page.
type visit struct {
	number, page  int
	target        string
	url           string // masked
	started       time.Time
	clock         float64 // Chrome's, in seconds, when it started
	parsed, shown float64 // the same, or 0
}

// A request is one hop of a redirect. Its text has been masked.
type request struct {
	visit        *visit
	started      time.Time
	clock, until float64 // Chrome's, in seconds; 0 if not known
	method, url  string
	kind         string
	headers      headers
	hasBody      bool

	response       *response
	cache, failure string
	size, received int64 // decoded, and on the wire; the second is -1 until the end
	remark         string
}

// A response is as Chrome gives it, until it has been taken.
type response struct {
	URL           string            `json:"url"`
	Status        int64             `json:"status"`
	StatusText    string            `json:"statusText"`
	RawHeaders    map[string]string `json:"headers"`
	MimeType      string            `json:"mimeType"`
	Connection    float64           `json:"connectionId"`
	Address       string            `json:"remoteIPAddress"`
	FromDisk      bool              `json:"fromDiskCache"`
	ServiceWorker bool              `json:"fromServiceWorker"`
	HeaderBytes   float64           `json:"encodedDataLength"`
	Timing        *timing           `json:"timing"`
	Protocol      string            `json:"protocol"`

	headers headers
	clock   float64
}

// progress has the members of all the events that we read.
type progress struct {
	ID        string  `json:"requestId"`
	Timestamp float64 `json:"timestamp"`
	Type      string  `json:"type"`
	Frame     string  `json:"frameId"`
	URL       string  `json:"url"`
	Request   struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		HasBody bool              `json:"hasPostData"`
	} `json:"request"`
	WallTime     float64   `json:"wallTime"`
	Redirect     *response `json:"redirectResponse"`
	Response     *response `json:"response"`
	DataLength   int64     `json:"dataLength"`
	Received     float64   `json:"encodedDataLength"`
	ErrorText    string    `json:"errorText"`
	ErrorMessage string    `json:"errorMessage"`
	Blocked      string    `json:"blockedReason"`
	CORS         struct {
		Error string `json:"corsError"`
	} `json:"corsErrorStatus"`
}

func newNetwork() network {
	return network{entries: newEnds[finished](firstRequests, lastRequests), open: map[string]*request{}, visited: map[int]*visit{}}
}

func following(update func(*request, progress)) func(*network, event) {
	return func(n *network, e event) {
		if p := paramsOf[progress](e); n.open[p.ID] != nil {
			update(n.open[p.ID], p)
		}
	}
}

func (n *network) requested(e event) {
	p := paramsOf[progress](e)
	before := n.open[p.ID]
	if before != nil && p.Redirect == nil && !e.cut || strings.HasPrefix(p.Request.URL, "data:") {
		return // another target has told of it, or it is no request
	}
	r := &request{
		started: e.at, clock: p.Timestamp, method: mask.Cut(p.Request.Method, maxWordBytes), url: mask.URL(p.Request.URL),
		kind: p.Type, headers: maskHeaders(p.Request.Headers), hasBody: p.Request.HasBody || e.cut && p.Request.Method == http.MethodPost,
	}
	if p.WallTime != 0 {
		r.started = fromMilliseconds(p.WallTime * 1000)
	}
	if before != nil {
		if before.until = p.Timestamp; p.Redirect != nil {
			before.take(p.Redirect, p.Timestamp)
			before.received = int64(p.Redirect.HeaderBytes)
		}
		n.close(p.ID, r.url)
		r.visit = before.visit
	}
	n.begin(e, p, r)
}

func (n *network) begin(e event, p progress, r *request) {
	if r.visit == nil && e.Top && p.Type == "Document" && p.Frame == e.Target {
		n.visits++
		remember(n.visited, e.Page, &visit{number: n.visits, page: e.Page, target: e.Target, url: r.url, started: r.started, clock: r.clock})
	}
	r.visit, r.received = cmp.Or(r.visit, n.visited[e.Page]), -1
	if len(n.open) >= maxOpen {
		n.closeOldest(maxOpen/4, e.at, fmt.Sprintf("It was not followed to its end, since %d requests were open.", maxOpen))
	}
	n.open[p.ID] = r
}

func (n *network) responded(e event) {
	p := paramsOf[progress](e)
	if p.Response == nil {
		return
	}
	// Full Chromium doesn't hold back the first request of a page that is created at its URL.
	if t := p.Response.Timing; n.open[p.ID] == nil && p.Type == "Document" && t != nil {
		n.begin(e, p, &request{
			started: e.at.Add(-time.Duration((p.Timestamp - t.RequestTime) * float64(time.Second))), clock: t.RequestTime,
			method: http.MethodGet, url: mask.URL(p.Response.URL), kind: p.Type,
			remark: "It began before its page could be listened to, so its method is assumed, and its headers and any redirects before it are missing.",
		})
	}
	if r := n.open[p.ID]; r != nil {
		r.take(p.Response, p.Timestamp)
	}
}

func (r *request) take(answer *response, clock float64) {
	answer.headers, answer.clock = maskHeaders(answer.RawHeaders), clock
	answer.StatusText, answer.MimeType = mask.Cut(answer.StatusText, maxWordBytes), mask.Cut(answer.MimeType, maxWordBytes)
	answer.URL, answer.RawHeaders = "", nil
	if r.response = answer; answer.FromDisk {
		r.cache = cmp.Or(r.cache, "disk")
	}
}

func (n *network) ended(e event) {
	p := paramsOf[progress](e)
	r := n.open[p.ID]
	if r == nil {
		// A navigation's id has no dot.
		if e.Top && n.visited[e.Page] == nil && p.ErrorText == "" && p.Received > 0 && !strings.Contains(p.ID, ".") {
			n.unheard++
		}
		return
	}
	r.until, r.failure = p.Timestamp, cmp.Or(r.failure, p.ErrorText)
	if why := cmp.Or(p.CORS.Error, p.Blocked); why != "" {
		r.failure = strings.TrimSpace(r.failure + " (" + why + ")")
	}
	if e.Method == "Network.loadingFinished" {
		r.received = int64(p.Received)
	}
	n.close(p.ID, "")
}

func (n *network) socketCreated(e event) {
	p := paramsOf[progress](e)
	n.begin(e, p, &request{started: e.at, method: http.MethodGet, url: mask.URL(p.URL), kind: "WebSocket"})
}

func (n *network) socketRequested(e event) {
	p := paramsOf[progress](e)
	if r := n.open[p.ID]; r != nil {
		r.clock, r.headers = p.Timestamp, maskHeaders(p.Request.Headers)
	}
}

// socketAnswered ends a websocket's entry, which is of its handshake.
func (n *network) socketAnswered(e event) {
	p := paramsOf[progress](e)
	if r := n.open[p.ID]; r != nil && p.Response != nil {
		r.take(p.Response, p.Timestamp)
		r.until = p.Timestamp
		n.close(p.ID, "")
	}
}

func (n *network) loaded(e event) {
	v := n.visited[e.Page]
	if v == nil || !e.Top {
		return
	}
	moment := &v.parsed
	if e.Method == "Page.loadEventFired" {
		moment = &v.shown
	}
	if clock := paramsOf[progress](e).Timestamp; *moment == 0 && clock > v.clock {
		*moment = clock
	}
}

func (n *network) close(id, redirect string) {
	r := n.open[id]
	delete(n.open, id)
	text := encode(r.entry(redirect))
	size := len(text)
	if r.visit != nil {
		size += len(r.visit.url) // it may be the only one of its visit to be kept
	}
	n.entries.add(item[finished]{value: finished{text, r.visit}, at: r.started, bytes: size, count: 1})
}

func (n *network) closeOldest(count int, now time.Time, why string) {
	ids := slices.SortedFunc(maps.Keys(n.open), func(a, b string) int { return n.open[a].started.Compare(n.open[b].started) })
	for _, id := range ids[:count] {
		r := n.open[id]
		r.until, r.failure = r.clock+now.Sub(r.started).Seconds(), cmp.Or(r.failure, unfinished)
		r.remark = strings.TrimSpace(r.remark + " " + why)
		n.close(id, "")
	}
}

func (n *network) finish(now time.Time) (content []byte, gaps []string) {
	n.closeOldest(len(n.open), now, "It was still open when its page or the session ended, and its time runs to the session's end.")
	gaps = gap("network.har", "requests", n.entries.dropped)
	if n.unheard > 0 {
		gaps = append(gaps, fmt.Sprintf("network.har lacks the first request of %d of the pages, since Chrome made it before the page could be listened to.", n.unheard))
	}
	return encode(newArchive(n.entries.inTime(), strings.Join(gaps, " "))), gaps
}
