package render

import (
	"context"
	"io"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/log"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

const (
	closeTimeout = 5 * time.Second
	// maxReads is how often a page is read that navigates meanwhile.
	maxReads = 3
)

// A Tab is a loaded page. It is for one goroutine.
type Tab struct {
	*engine.Page

	browser    *engine.Browser
	load       *Load
	log        *debugLog
	resources  *resources
	mark       string        // of the requests that we make through the page; empty if there will be none
	missing    []reader.Part // from what has been read or drawn
	incomplete bool
	writing    bool // the latest capture has begun to
}

func (t *Tab) open(ctx context.Context) error {
	t.resources = newResources(cdp.FrameID(t.ID()))
	t.Listen(t.resources.observe)
	// Unlike Runtime, this domain hears nothing of the page's console, so the page can't tell that it is on.
	if err := t.Everywhere(ctx, log.CommandEnable, nil); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{t.emulate, t.setCookies, t.intercept, t.arrive} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func closePage(ctx context.Context, page *engine.Page) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	_ = page.Close(ctx) // it may have gone already
}

// Capture makes what a request asks of the page as it stands, and ignores the request's [Load]. begin is as for [Run].
func (t *Tab) Capture(ctx context.Context, request Request, begin func(*Result) io.Writer) error {
	t.writing = false
	return t.read(ctx, func() error { return request.capture(ctx, t, &output{t, begin}) })
}

// read tries again on the next document if the page navigates under it.
func (t *Tab) read(ctx context.Context, read func() error) error {
	for reads := 1; ; reads++ {
		err := read()
		if !engine.Navigated(err) || t.writing || reads == maxReads {
			return err
		}
		if err := t.WaitUntil(ctx, t.load.stages()...); err != nil {
			return err
		}
		if err := t.pardon(t.Failure(ctx)); err != nil {
			return err
		}
	}
}
