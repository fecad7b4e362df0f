package parking

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/cdp"
)

// Chrome lets storage be reached only from a document of its origin. A stub is such a document that we answer for
// ourselves, so that no site is asked for anything and none of its scripts run.

//go:embed stub.mjs
var stubModule string

var (
	stubFunction = "(" + stubModule[strings.Index(stubModule, "async function"):] + ")"
	stubDocument = []byte(`<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><script>` + stubFunction + "()</script>")
)

// stubPatience is how long an unseen page that has been at another site has for the next.
const stubPatience = 5 * time.Second

const localStorage, sessionStorage = "localStorage", "sessionStorage"

// stubURL repeats the scheme, so that an address which Chrome has changed to https is no stub's. Refused that, Chrome goes back to http.
func stubURL(origin string) string {
	scheme, _, _ := strings.Cut(origin, ":")
	return origin + "/.browserpool/" + scheme
}

// A job is one area to read or, with items, to write.
type job struct {
	area
	Kind string `json:"kind"`
}

// A stubPage is a page all of whose requests are answered with a stub or refused.
type stubPage struct {
	page
	id     target.ID // of one that is unseen
	origin string    // of the stub that it shows
}

func (p page) intercept(ctx context.Context) (*stubPage, error) {
	return &stubPage{page: p}, p.Call(ctx, "Fetch.enable", nil, nil)
}

// bypassWorkers keeps a site's service worker from being asked for a stub.
func (p page) bypassWorkers(ctx context.Context) error {
	return cmp.Or(p.Call(ctx, "Network.enable", nil, nil), p.Call(ctx, "Network.setBypassServiceWorker", jsontext.Value(`{"bypass":true}`), nil))
}

func (p page) answer(ctx context.Context, request, url string) {
	type header struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	type params struct {
		Request string   `json:"requestId"`
		Reason  string   `json:"errorReason,omitzero"`
		Status  int      `json:"responseCode,omitzero"`
		Headers []header `json:"responseHeaders,omitzero"`
		Body    []byte   `json:"body,omitzero"`
	}
	method, answer := "Fetch.failRequest", params{Request: request, Reason: "ConnectionRefused"}
	if url == stubURL(cdp.OriginOf(url)) {
		method, answer = "Fetch.fulfillRequest", params{request, "", 200, []header{{"Content-Type", "text/html"}, {"Cache-Control", "no-store"}}, stubDocument}
	}
	_ = p.Call(ctx, method, answer, nil) // or the navigation fails
}

// carry does jobs that all have one site, and returns the areas that it has read and that are not empty. What fails goes to failed.
func (p *stubPage) carry(ctx context.Context, site string, jobs []job, failed func(job, error)) (read []area) {
	var outcomes []struct {
		Items string `json:"items"`
		Error string `json:"error"`
	}
	encoded, err := json.Marshal(append([]job{}, jobs...))
	if err == nil && p.origin != site {
		p.origin = ""
		if err = p.navigate(ctx, stubURL(site)); err == nil {
			p.origin = site
		}
	}
	if err == nil && len(jobs) > 0 {
		err = p.evaluate(ctx, fmt.Sprintf("%s(%s)", stubFunction, encoded), &outcomes)
	}
	for i, j := range jobs {
		switch {
		case err != nil:
			failed(j, err)
		case i >= len(outcomes):
			failed(j, errScript)
		case outcomes[i].Error != "":
			failed(j, errors.New(outcomes[i].Error))
		case !isEmpty(outcomes[i].Items):
			read = append(read, area{j.Visit, json.RawMessage(outcomes[i].Items)})
		}
	}
	return read
}

func isEmpty(items string) bool { return len(items) <= len("[]") }

// carryUnseen does jobs site by site, in a page that no client sees. The browser must be a porter's.
func (b *browser) carryUnseen(ctx context.Context, jobs []job, failed func(job, error)) (read []area) {
	var p *stubPage
	for len(jobs) > 0 {
		site, count := siteOf(jobs[0].Visit), 1
		for count < len(jobs) && siteOf(jobs[count].Visit) == site {
			count++
		}
		left := jobs[:count]
		jobs = jobs[count:]
		if p != nil {
			// Full Chromium (156) on a busy machine has left a page that went from stub to stub without an answer. A new one then takes over.
			var late []job
			brief, cancel := context.WithTimeout(ctx, stubPatience)
			read = append(read, p.carry(brief, site, left, func(j job, _ error) { late = append(late, j) })...)
			cancel()
			if left = late; len(left) == 0 {
				continue
			}
		}
		var err error
		if p, err = b.replaceStubPage(ctx, p); err == nil {
			read = append(read, p.carry(ctx, site, left, failed)...)
			continue
		}
		for _, j := range left {
			failed(j, err)
		}
	}
	return read
}

// replaceStubPage closes old, unless that is nil. With an error it returns nil.
func (b *browser) replaceStubPage(ctx context.Context, old *stubPage) (*stubPage, error) {
	if old != nil {
		_ = b.client.On("").Call(ctx, target.CommandCloseTarget, target.CloseTargetParams{TargetID: old.id}, nil) // or it closes with the connection
	}
	id, err := b.newPage(ctx)
	if err != nil {
		return nil, err
	}
	p, err := b.attach(ctx, id)
	if err != nil {
		return nil, err
	}
	stub, err := p.intercept(ctx)
	err = cmp.Or(err, p.bypassWorkers(ctx),
		p.Call(ctx, "Emulation.setFocusEmulationEnabled", jsontext.Value(`{"enabled":true}`), nil)) // or it would be run as a tab in the background
	if err != nil {
		return nil, err
	}
	stub.id = id
	return stub, nil
}
