package parking

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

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
	origin string // of the stub that it shows
}

func (p page) intercept(ctx context.Context) (*stubPage, error) {
	return &stubPage{page: p}, p.Call(ctx, "Fetch.enable", nil, nil)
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
	if len(jobs) == 0 {
		return nil
	}
	p, err := b.openStubPage(ctx)
	if err != nil {
		for _, j := range jobs {
			failed(j, err)
		}
		return nil
	}
	for len(jobs) > 0 {
		site, count := siteOf(jobs[0].Visit), 1
		for count < len(jobs) && siteOf(jobs[count].Visit) == site {
			count++
		}
		read, jobs = append(read, p.carry(ctx, site, jobs[:count], failed)...), jobs[count:]
	}
	return read
}

func (b *browser) openStubPage(ctx context.Context) (*stubPage, error) {
	id, err := b.newPage(ctx)
	if err != nil {
		return nil, err
	}
	p, err := b.attach(ctx, id)
	if err == nil {
		err = p.Call(ctx, "Network.enable", nil, nil)
	}
	if err == nil { // or the site's own would be asked for the stub
		err = p.Call(ctx, "Network.setBypassServiceWorker", struct {
			Bypass bool `json:"bypass"`
		}{true}, nil)
	}
	if err != nil {
		return nil, err
	}
	return p.intercept(ctx)
}
