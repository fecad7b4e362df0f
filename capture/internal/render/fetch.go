package render

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/capture/internal/engine"
)

// We load a file by the page's own fetch, so that it is under the page's egress policy, headers, logins and
// interceptors. A header with a secret name marks the request, and interception lifts CORS from it alone.

//go:embed scripts/fetch.mjs
var fetchScript string

// fetched is what fetchScript returns.
type fetched struct {
	URL      string `json:"url"` // after any redirects
	Type     string `json:"type"`
	Data     []byte `json:"data"`
	TooLarge bool   `json:"tooLarge"`
	Failure  string `json:"failure"`
}

func newMark() string { return "x-" + strings.ToLower(rand.Text()) }

// fetch needs a Tab that was opened with a mark. The files of one field share maxInlinedBytes. The result is never nil.
func (t *Tab) fetch(ctx context.Context, address, field string, patience time.Duration) (*fetched, error) {
	file := new(fetched)
	// A service worker would see the mark, and take the request out of our sight.
	if err := t.Call(ctx, network.CommandSetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: true}, nil); err != nil {
		return file, err
	}
	return file, t.RunUnbound(ctx, fetchScript, file, address, t.mark, field, maxInlinedBytes, patience.Milliseconds())
}

func (t *Tab) marked(request *network.Request) bool {
	return t.mark != "" && engine.Header(request.Headers, t.mark) != ""
}

func (t *Tab) markedPreflight(request *network.Request) bool {
	return t.mark != "" && request.Method == http.MethodOptions && strings.Contains(engine.Header(request.Headers, "Access-Control-Request-Headers"), t.mark)
}

// unmarked returns the headers to send, since no site may learn the mark.
func (t *Tab) unmarked(request *network.Request) (headers []*fetch.HeaderEntry) {
	for name, value := range request.Headers {
		if !strings.EqualFold(name, t.mark) {
			headers = append(headers, &fetch.HeaderEntry{Name: name, Value: fmt.Sprint(value)})
		}
	}
	return headers
}

// permitting returns an answer's headers with all that CORS asks of it.
func permitting(request *network.Request, headers []*fetch.HeaderEntry) []*fetch.HeaderEntry {
	headers = slices.DeleteFunc(slices.Clone(headers), func(h *fetch.HeaderEntry) bool {
		return strings.HasPrefix(strings.ToLower(h.Name), "access-control-")
	})
	return append(headers,
		&fetch.HeaderEntry{Name: "Access-Control-Allow-Origin", Value: cmp.Or(engine.Header(request.Headers, "Origin"), "null")},
		&fetch.HeaderEntry{Name: "Access-Control-Allow-Credentials", Value: "true"},
		&fetch.HeaderEntry{Name: "Access-Control-Allow-Headers", Value: engine.Header(request.Headers, "Access-Control-Request-Headers")},
		&fetch.HeaderEntry{Name: "Access-Control-Max-Age", Value: "0"}, // or the page's own requests could use the permission
	)
}
