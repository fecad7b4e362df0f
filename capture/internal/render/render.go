// Package render loads one page and turns it into HTML, text, Markdown, an image, a PDF or JSON.
package render

import (
	"context"
	"io"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// A Request is a [*Content], [*Screenshot], [*PDF] or [*Scrape].
type Request interface {
	// Validate refuses what can be refused without a browser, beyond what the schema does.
	Validate() error

	load() *Load
	capture(ctx context.Context, tab *Tab, out *output) error
}

// Kinds names the requests, as their routes do.
var Kinds = []string{"content", "screenshot", "pdf", "scrape"}

// Parse decodes and validates the JSON of a request of one of the [Kinds].
func Parse(kind string, data []byte) (Request, error) {
	request, err := decode(kind, data)
	if err != nil {
		return nil, err
	}
	return request, request.Validate()
}

func decode(kind string, data []byte) (Request, error) {
	request, known := map[string]Request{"content": new(Content), "screenshot": new(Screenshot), "pdf": new(PDF), "scrape": new(Scrape)}[kind]
	if !known {
		return nil, fault.BadRequest.Errorf("there is no kind of request named %.64q; use %s", kind, strings.Join(Kinds, ", "))
	}
	return request, api.Decode(data, request)
}

// A Result describes what a request made.
type Result struct {
	ContentType string
	Length      int // in bytes; zero if it is streamed
	Response    engine.Response
	Timings     engine.Timings
	Incomplete  bool // a wait failed, and bestAttempt went on
	Failed      Failed
}

// Once does a valid request, for a caller who sees to further tries. It calls begin once,
// unless it fails first, and writes to what that returns. Only a PDF can fail after that.
func Once(ctx context.Context, e *engine.Engine, options proxy.Options, request Request, begin func(*Result) io.Writer) error {
	return visit(ctx, e, options, request, func(ctx context.Context, tab *Tab) error { return tab.Capture(ctx, request, begin) }, func(context.Context, *Tab) {})
}

// Visit loads a request's page in a session of its own, once, and passes it to read.
// If the load or read fails, failed gets the page as it was left, with a context that may have ended.
func Visit(ctx context.Context, e *engine.Engine, options proxy.Options, request Request, read func(context.Context, *Tab) error, failed func(context.Context, *Tab)) error {
	return visit(ctx, e, options, request, func(ctx context.Context, tab *Tab) error {
		err := read(ctx, tab)
		if err == nil && request.load().FailedResources == FailIfFailed {
			_, err = tab.failed(ctx)
		}
		return err
	}, failed)
}

func visit(ctx context.Context, e *engine.Engine, options proxy.Options, request Request, read func(context.Context, *Tab) error, failed func(context.Context, *Tab)) error {
	options, err := request.load().over(options)
	if err != nil {
		return err
	}
	// On full Chromium the engine looks at the browser's pages before it opens one, and a first page would take the warm one.
	// A fork keeps its first page, in which a tab is restored without taking the render's token.
	options.NoInitialPage = options.NoInitialPage || options.Name == "" && options.From == ""
	return e.Run(ctx, options, func(ctx context.Context, browser *engine.Browser) error {
		page, err := browser.NewPage(ctx)
		if err != nil {
			return err
		}
		if options.Name != "" { // the session may outlive the request
			defer closePage(ctx, page)
		}
		tab := &Tab{Page: page, browser: browser, load: request.load()}
		if scrape, ok := request.(*Scrape); ok {
			if err := tab.record(ctx, scrape.Debug); err != nil {
				return err
			}
		}
		if pdf, ok := request.(*PDF); ok && pdf.Options.fetches() {
			tab.mark = newMark()
		}
		if err = tab.open(ctx); err == nil {
			err = read(ctx, tab)
		}
		if err != nil {
			failed(ctx, tab)
		}
		return err
	})
}

// An output is where a capture goes.
type output struct {
	tab   *Tab
	begin func(*Result) io.Writer
}

// start describes the result, and returns where to write it.
func (o *output) start(ctx context.Context, contentType string, length int) (io.Writer, error) {
	result := &Result{ContentType: contentType, Length: length, Timings: o.tab.Timings(), Incomplete: o.tab.incomplete}
	var err error
	if result.Response, err = o.tab.Source(ctx); err != nil {
		return nil, err
	}
	if result.Failed, err = o.tab.failed(ctx); err != nil {
		return nil, err
	}
	o.tab.writing = true
	return o.begin(result), nil
}

func (o *output) write(ctx context.Context, contentType string, body []byte) error {
	w, err := o.start(ctx, contentType, len(body))
	if err == nil {
		_, err = w.Write(body)
	}
	return err
}
