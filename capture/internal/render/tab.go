package render

import (
	"context"
	_ "embed"
	"io"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	maxCharacters = 32_000_000
	closeTimeout  = 5 * time.Second
	// maxReads is how often a page is read that navigates meanwhile.
	maxReads = 3
)

//go:embed scripts/text.mjs
var textScript string

// A Tab is a loaded page. It is for one goroutine.
type Tab struct {
	*engine.Page

	browser    *engine.Browser
	load       *Load
	log        *debugLog
	incomplete bool
	writing    bool // the latest capture has begun to
}

func (t *Tab) open(ctx context.Context) error {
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
		if err := t.Failure(ctx); err != nil {
			return err
		}
	}
}

// Text returns the visible text of the elements that match include, or of the whole page, less
// those that match ignore. It is an error if include is not empty and nothing matches it.
func (t *Tab) Text(ctx context.Context, include, ignore []string) (string, error) {
	var found struct {
		Text    string `json:"text"`
		Length  int    `json:"length"`
		Matches int    `json:"matches"`
	}
	t.writing = false
	switch err := t.read(ctx, func() error { return t.Run(ctx, textScript, &found, include, ignore, maxCharacters) }); {
	case err != nil:
		return "", err
	case found.Matches == 0 && len(include) > 0:
		return "", fault.NoElement.Errorf("nothing on the page matches %.200q; check the selectors", include)
	default:
		return found.Text, checkLength(found.Length, maxCharacters)
	}
}

func checkLength(length, most int) error {
	if length > most {
		return fault.TooLarge.Errorf("the result would have %d characters, and the limit is %d; take parts of the page with /scrape", length, most)
	}
	return nil
}
