package driver

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

// frameGrace is how long an input waits for a page that it leads to in a frame. It does not fail then, since the frame may be an advertisement's.
const frameGrace = 5 * time.Second

// Loading is the parameters of an action that loads a page.
type Loading struct {
	WaitUntil string `json:"wait_until" default:"domcontentloaded" enum:"domcontentloaded|load|networkidle|commit"`
	Wait
}

func (l Loading) until() engine.Until {
	if l.WaitUntil == "networkidle" {
		return engine.Quiet
	}
	return engine.Until(l.WaitUntil)
}

// checkURL keeps scripts from the host's files, even on a server whose CDP clients may read them.
func checkURL(address string) error {
	if address == "about:blank" || strings.HasPrefix(address, "data:") {
		return nil
	}
	// Chrome takes some that Go does not, such as one with a stray percent sign in its path.
	scheme, rest, _ := strings.Cut(strings.TrimSpace(address), "://")
	if (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")) && rest != "" {
		return nil
	}
	return errors.New(`"url" must begin with http://, https:// or data:, or be about:blank`)
}

type GotoParams struct {
	URL     string `json:"url" required:"text"`
	Referer string `json:"referer,omitempty"`
	Loading
}

func (p GotoParams) Check() error {
	if u, err := url.Parse(p.Referer); p.Referer != "" && (err != nil || u.Host == "") {
		return errors.New(`"referer" must be a whole URL, such as https://example.com/`)
	}
	return checkURL(p.URL)
}

// Arrival is where a tab has got to.
type Arrival struct {
	URL    string `json:"url"`
	Title  string `json:"title"`
	Status int    `json:"status,omitempty"`
}

func (d *Driver) Goto(ctx context.Context, p GotoParams) (Arrival, error) {
	ctx, cancel := p.within(ctx, "the page to reach "+p.WaitUntil)
	defer cancel()
	t, err := d.tab(ctx)
	if err == nil && t.Broken() {
		t, err = d.replace(ctx, t.tab)
	}
	if err != nil {
		return Arrival{}, err
	}
	before := d.lastDownload()
	err = t.Navigate(ctx, strings.TrimSpace(p.URL), p.Referer, p.until())
	if fault.PageError.Is(err) && d.awaitDownload(ctx, before) != before {
		err = nil // the page stays, and get_last_download has the file
		if latest := t.Latest(); latest.PDF != nil || latest.Unkept != nil {
			d.diverted = &latest
		}
	}
	return t.arrive(ctx, err)
}

// replace opens a tab in place of one that is broken.
func (d *Driver) replace(ctx context.Context, broken *tab) (view, error) {
	if _, err := d.closeTab(ctx, broken); err != nil {
		return view{}, err
	}
	d.tabs.mu.Lock()
	defer d.tabs.mu.Unlock()
	return d.openLocked(ctx)
}

func (d *Driver) Refresh(ctx context.Context, p Loading) (Arrival, error) {
	ctx, cancel := p.within(ctx, "the page to reach "+p.WaitUntil)
	defer cancel()
	t, err := d.tab(ctx)
	if err != nil {
		return Arrival{}, err
	}
	return t.arrive(ctx, t.Reload(ctx, p.until()))
}

func (t *tab) arrive(ctx context.Context, err error) (at Arrival, _ error) {
	if t.giveUp(ctx); err == nil {
		err = t.read(ctx, &at, "info", nil)
	}
	at.Status = t.Response().Status
	return at, err
}

// giveUp stops a navigation that has outlasted ctx, since Chrome holds later commands until one commits.
func (t *tab) giveUp(ctx context.Context) {
	if ctx.Err() != nil {
		stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), popupGrace)
		defer cancel()
		_ = t.Call(stopping, "Page.stopLoading", nil, nil) // the step has failed already
	}
}

// lead runs an input, and waits for the page that it leads to, if it leads to one. The place is nil if the input may go to any frame.
func (t *tab) lead(ctx context.Context, w Wait, at *reader.Place, input func(context.Context) error) error {
	ctx, cancel := w.within(ctx, "the page that the input led to")
	defer cancel()
	before := t.moment()
	if err := input(ctx); err != nil && !fault.PageError.Is(err) { // the input may have closed the page
		t.giveUp(ctx)
		return err
	}
	return t.follow(ctx, before, at)
}

// A moment is one just before an input.
type moment struct {
	time  time.Time
	asked int64
}

func (t *tab) moment() moment { return moment{time.Now(), t.asked.Load()} }

// follow waits for the documents that an input has asked for, in the tab and in its frames.
func (t *tab) follow(ctx context.Context, before moment, at *reader.Place) error {
	frames := t.Frames()
	if at != nil {
		frames = []engine.Frame{at.Frame}
	}
	hearing, cancel := context.WithTimeout(ctx, popupGrace)
	defer cancel()
	for _, frame := range frames {
		if !frame.RunsWith(t.Main()) {
			_ = frame.Call(hearing, "Page.enable", nil, nil) // as in settle, but it may be busy or gone
		}
	}
	err := t.settle(ctx, before.asked)
	if err == nil {
		loading, cancel := context.WithTimeout(ctx, frameGrace)
		defer cancel()
		t.AwaitFrames(loading, before.time)
	}
	return err
}

// settle waits for the next document, if the page has asked for one since t.asked was before.
func (t *tab) settle(ctx context.Context, before int64) error {
	defer t.giveUp(ctx)
	// The page's word that it will navigate comes before the answer to this.
	err := t.Call(ctx, "Page.enable", nil, nil)
	if err == nil && t.asked.Load() != before {
		err = engine.Poll(ctx, func() (bool, error) { return !t.navigating.Load(), t.Call(ctx, "Page.enable", nil, nil) })
		if err == nil {
			err = t.WaitUntil(ctx, engine.DOMContentLoaded)
		}
		if err == nil {
			err = t.Failure(ctx)
		}
	}
	if fault.PageError.Is(err) {
		return nil // the page has closed itself
	}
	return err
}
