package render

import (
	"context"
	_ "embed"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/webfile"
)

//go:embed scripts/rehearse.mjs
var rehearseScript string

// A rehearsal lays the templates out in a page of its own, since only Chrome knows which of the
// files that their rules name it needs. That page reaches no site.
type rehearsal struct {
	page    *engine.Page
	fetcher *fetcher
	roles   map[string]role // by the URL that stands in for the file's

	mu      sync.Mutex
	asked   map[string]bool // of those URLs
	garbled map[string]bool
}

type role struct {
	field string
	webfile.Reference
}

// rehearse starts to fetch the fonts and images that the templates' rules need.
func (in *inliner) rehearse(ctx context.Context) error {
	r := &rehearsal{fetcher: in.fetcher, roles: map[string]role{}, asked: map[string]bool{}, garbled: map[string]bool{}}
	markups, err := in.rewrite(func(field string, reference webfile.Reference) string {
		switch {
		case embedded(reference):
			return reference.Text
		case !in.wants(reference) || !optional(reference):
			return absent(reference)
		}
		standIn := "http://" + webfile.FormHost + "/" + strconv.Itoa(len(r.roles))
		r.roles[standIn] = role{field, reference}
		return standIn
	})
	if err != nil || len(r.roles) == 0 {
		return err
	}
	var title string
	if err := in.tab.Run(ctx, `() => document.title`, &title); err != nil {
		return err
	}
	if r.page, err = in.tab.browser.NewPage(ctx); err != nil {
		return err
	}
	defer closePage(ctx, r.page)
	wanting, err := r.run(ctx, markups, title)
	r.mu.Lock()
	defer r.mu.Unlock()
	for standIn := range r.asked {
		role := r.roles[standIn]
		if role.Kind == webfile.Font && !slices.Contains(wanting, standIn) { // if it failed, a later source has made up for it
			in.tab.resources.excuse(addressOf(role.Reference))
		}
		if r.garbled[standIn] {
			in.fetcher.await(role.Reference).Failure = notAFont
		}
	}
	return err
}

// run returns the sources of the font families that have failed.
func (r *rehearsal) run(ctx context.Context, markups []string, title string) (wanting []string, err error) {
	r.page.Listen(r.observe)
	for _, step := range []func() error{
		func() error { return r.page.Call(ctx, log.CommandEnable, nil, nil) },
		func() error {
			return r.page.Call(ctx, emulation.CommandSetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true}, nil)
		},
		func() error {
			return r.page.Call(ctx, emulation.CommandSetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"}, nil)
		},
		func() error { return r.page.PauseRequests(ctx, false) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	err = engine.Poll(ctx, func() (bool, error) {
		err := r.page.Run(ctx, rehearseScript, &wanting, markups, title)
		return wanting != nil, err
	})
	return wanting, err
}

func (r *rehearsal) observe(event any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent: // unlike the pause, this comes before the answer to our script
		if role, known := r.roles[event.Request.URL]; known {
			r.asked[event.Request.URL] = true
			r.fetcher.start(role.field, role.Reference)
		}
	case *log.EventEntryAdded:
		if resource, is := unusable(event.Entry); is {
			r.garbled[resource.URL] = true
		}
	case *fetch.EventRequestPaused:
		r.page.Go(func(context.Context) {
			answer := fulfilment(http.StatusNotFound, nil, nil)
			if role := r.roles[event.Request.URL]; role.Kind == webfile.Font {
				r.fetcher.start(role.field, role.Reference)
				if file := r.fetcher.await(role.Reference); file != nil && len(file.Data) > 0 {
					answer = fulfilment(http.StatusOK, map[string]string{"Access-Control-Allow-Origin": "*"}, file.Data)
				}
			}
			answer.RequestID = event.RequestID
			r.page.Answer(event.RequestID, fetch.CommandFulfillRequest, answer)
		})
	}
}
