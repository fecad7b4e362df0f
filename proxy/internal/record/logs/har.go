package logs

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/har"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/mask"
)

const (
	harTime = "2006-01-02T15:04:05.000Z"
	// unknown is HAR's size or time that is not known or does not apply.
	unknown = -1
	// unfinished is the error of a request whose end was not heard.
	unfinished = "unfinished"

	maxWordBytes  = 100
	maxQueryParts = 50
)

// The members that begin with an underscore are those that Chrome DevTools reads and writes, but for _page.
type (
	harFile struct {
		Log harLog `json:"log"`
	}
	harLog struct {
		Version string           `json:"version"`
		Creator har.Creator      `json:"creator"`
		Pages   []harPage        `json:"pages"`
		Entries []jsontext.Value `json:"entries"`
		Comment string           `json:"comment,omitzero"`
	}
	harPage struct {
		har.Page
		Number int `json:"_page"` // as in the timeline
	}
	harEntry struct {
		har.Entry
		Response harResponse `json:"response"`
		Kind     string      `json:"_resourceType,omitzero"`
		Cache    string      `json:"_fromCache,omitzero"`
	}
	harResponse struct {
		har.Response
		Received      int64  `json:"_transferSize"`
		Error         string `json:"_error,omitzero"`
		ServiceWorker bool   `json:"_fetchedViaServiceWorker,omitzero"`
	}
)

// finished is a request's entry.
type finished struct {
	entry jsontext.Value
	visit *visit
}

// timing is Network's ResourceTiming: milliseconds from RequestTime, which is in seconds, or -1.
type timing struct {
	RequestTime  float64 `json:"requestTime"`
	DNSStart     float64 `json:"dnsStart"`
	DNSEnd       float64 `json:"dnsEnd"`
	ConnectStart float64 `json:"connectStart"`
	ConnectEnd   float64 `json:"connectEnd"`
	SSLStart     float64 `json:"sslStart"`
	SSLEnd       float64 `json:"sslEnd"`
	SendStart    float64 `json:"sendStart"`
	SendEnd      float64 `json:"sendEnd"`
	HeadersEnd   float64 `json:"receiveHeadersEnd"`
}

func newArchive(requests []finished, comment string) harFile {
	log := harLog{Version: "1.2", Creator: har.Creator{Name: "browserpool", Version: "1"}, Comment: comment}
	listed := map[*visit]bool{nil: true}
	for _, r := range requests {
		if log.Entries = append(log.Entries, r.entry); !listed[r.visit] {
			listed[r.visit], log.Pages = true, append(log.Pages, r.visit.harPage())
		}
	}
	return harFile{log}
}

func (v *visit) id() string {
	if v == nil {
		return ""
	}
	return "page_" + strconv.Itoa(v.number)
}

func (v *visit) harPage() harPage {
	since := func(clock float64) *float64 {
		if clock == 0 || v.clock == 0 {
			return new(float64(unknown))
		}
		return new(rounded(1000 * (clock - v.clock)))
	}
	return harPage{Number: v.page, Page: har.Page{
		ID: v.id(), Title: v.url, StartedDateTime: harMoment(v.started),
		PageTimings: &har.PageTimings{OnContentLoad: since(v.parsed), OnLoad: since(v.shown)},
	}}
}

func harMoment(t time.Time) string { return t.UTC().Format(harTime) }

func rounded(milliseconds float64) float64 { return math.Round(milliseconds*1000) / 1000 }

// entry is given the URL that the request was redirected to, if any.
func (r *request) entry(redirect string) harEntry {
	answer := cmp.Or(r.response, &response{})
	timings, total := r.timings()
	e := harEntry{
		Kind: strings.ToLower(r.kind), Cache: r.cache,
		Entry: har.Entry{
			Pageref: r.visit.id(), StartedDateTime: harMoment(r.started), Time: total, Timings: &timings, Cache: &har.Cache{},
			ServerIPAddress: strings.Trim(answer.Address, "[]"), Comment: r.remark,
			Request: &har.Request{
				Method: r.method, URL: r.url, HTTPVersion: answer.Protocol, Headers: r.headers, QueryString: queryOf(r.url), HeadersSize: unknown,
			},
		},
		Response: harResponse{
			Received: r.received, Error: maskText(r.failure, maxHeaderBytes), ServiceWorker: answer.ServiceWorker,
			Response: har.Response{
				Status: answer.Status, StatusText: answer.StatusText, HTTPVersion: answer.Protocol, Headers: answer.headers, RedirectURL: redirect,
				Content: &har.Content{Size: r.size, MimeType: cmp.Or(answer.MimeType, "x-unknown")}, HeadersSize: unknown, BodySize: unknown,
			},
		},
	}
	if r.hasBody {
		e.Request.BodySize = unknown
	}
	if answer.Connection != 0 {
		e.Connection = strconv.FormatFloat(answer.Connection, 'f', -1, 64)
	}
	if r.cache != "" {
		e.Response.BodySize = 0
	}
	return e
}

// timings divides a request's time into phases, each of which begins where the one before ended.
func (r *request) timings() (phases har.Timings, total float64) {
	var reached float64
	until := func(moment float64) float64 {
		length := rounded(max(moment-reached, 0))
		reached += length
		return length
	}
	since := func(clock float64) float64 { return 1000 * (clock - r.clock) }
	none := new(float64(unknown))
	phases = har.Timings{Blocked: none, DNS: none, Connect: none, Ssl: none}
	switch answer := r.response; {
	case r.clock == 0 && r.failure != unfinished:
		return phases, 0
	case answer == nil:
		phases.Wait = until(since(r.until))
	case answer.Timing == nil || r.cache == "memory" || r.clock == 0: // a cached response has the timing of its first use
		phases.Wait = until(since(min(answer.clock, r.until)))
	default:
		t, queued := answer.Timing, since(answer.Timing.RequestTime)
		first := t.SendStart
		for _, start := range []float64{t.ConnectStart, t.DNSStart} {
			if start >= 0 {
				first = start
			}
		}
		phases.Blocked = new(until(queued + first))
		if t.DNSStart >= 0 {
			phases.DNS = new(until(queued + t.DNSEnd))
		}
		if t.ConnectStart >= 0 {
			phases.Connect = new(until(queued + t.ConnectEnd))
			if t.SSLStart >= 0 { // it is part of connecting
				phases.Ssl = new(min(rounded(t.SSLEnd-t.SSLStart), *phases.Connect))
			}
		}
		phases.Send, phases.Wait = until(queued+t.SendEnd), until(queued+t.HeadersEnd)
	}
	phases.Receive = until(since(r.until))
	return phases, rounded(reached)
}

// queryOf takes a URL that has been masked.
func queryOf(address string) (pairs []*har.NameValuePair) {
	_, query, _ := strings.Cut(address, "?")
	parts := slices.DeleteFunc(strings.Split(query, "&"), func(part string) bool { return part == "" })
	for _, part := range parts[:min(len(parts), maxQueryParts)] {
		name, _, _ := strings.Cut(part, "=")
		if plain, err := url.QueryUnescape(name); err == nil {
			name = plain
		}
		pairs = append(pairs, &har.NameValuePair{Name: name, Value: mask.Hidden})
	}
	return pairs
}
