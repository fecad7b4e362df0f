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

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
)

// We load a file by the page's own fetch, so that it is under the page's egress policy, headers, logins and
// interceptors. A header with a secret name marks the request, and interception lifts CORS from it alone.

// fetchPatience is how long one file may take.
const fetchPatience = 2 * overdue

//go:embed scripts/fetch.mjs
var fetchScript string

// fetched is what fetchScript returns.
type fetched struct {
	URL     string `json:"url"` // after any redirects
	Type    string `json:"type"`
	Data    []byte `json:"data"`
	Size    int    `json:"size"`
	Failure string `json:"failure"`
}

func newMark() string { return "x-" + strings.ToLower(rand.Text()) }

// fetch needs a Tab that was opened with a mark. It returns only the size of a file of over most bytes.
func (t *Tab) fetch(ctx context.Context, address string, most int) (file *fetched, err error) {
	// A service worker would see the mark, and take the request out of our sight.
	if err := t.Call(ctx, network.CommandSetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: true}, nil); err != nil {
		return nil, err
	}
	file = new(fetched)
	return file, t.Run(ctx, fetchScript, file, address, t.mark, most, fetchPatience.Milliseconds())
}

func headerOf(request *network.Request, name string) string {
	for given, value := range request.Headers {
		if strings.EqualFold(given, name) {
			return fmt.Sprint(value)
		}
	}
	return ""
}

func (t *Tab) marked(request *network.Request) bool {
	return t.mark != "" && headerOf(request, t.mark) != ""
}

func (t *Tab) markedPreflight(request *network.Request) bool {
	return t.mark != "" && request.Method == http.MethodOptions && strings.Contains(headerOf(request, "Access-Control-Request-Headers"), t.mark)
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
		&fetch.HeaderEntry{Name: "Access-Control-Allow-Origin", Value: cmp.Or(headerOf(request, "Origin"), "null")},
		&fetch.HeaderEntry{Name: "Access-Control-Allow-Credentials", Value: "true"},
		&fetch.HeaderEntry{Name: "Access-Control-Allow-Headers", Value: headerOf(request, "Access-Control-Request-Headers")},
		&fetch.HeaderEntry{Name: "Access-Control-Max-Age", Value: "0"}, // or the page's own requests could use the permission
	)
}
