package liveview

import (
	"context"
	"time"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

const (
	// hungAfter is how long a page may leave a probe unanswered.
	hungAfter = 8 * time.Second
	// crashedAfter is how many probes in a row must fail. One may because the page navigates.
	crashedAfter = 3
)

// A tab is what a Watcher knows of a page that it has shown.
type tab struct {
	id         target.ID
	attachment target.SessionID // empty until Chrome has answered
	dialog     dialog
	probedAt   time.Time // zero unless a probe is unanswered
	failures   int

	// Input waits its turn under the first, and for its reply under the second. A page that is only busy
	// keeps that one, since it may be Chrome that is busy, with the window of a long list.
	usable, awaited gate
}

// A gate's context is nil while it is shut, and ends when it shuts.
type gate struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (g *gate) set(open bool) {
	switch {
	case open && g.ctx == nil:
		g.ctx, g.cancel = context.WithCancel(context.Background())
	case !open && g.ctx != nil:
		g.cancel()
		g.ctx = nil
	}
}

// trouble says why a page with no dialog takes no input, or is empty.
func (t *tab) trouble() string {
	switch {
	case t.failures >= crashedAfter:
		return "crashed"
	case t.dialog.Type == "" && !t.probedAt.IsZero() && time.Since(t.probedAt) > hungAfter:
		return "hung"
	}
	return ""
}

// review gives up the input that waits for a page that can't take it. Later, it could land anywhere.
func (t *tab) review() {
	free := t.attachment != "" && t.dialog.Type == ""
	t.usable.set(free && t.trouble() == "")
	t.awaited.set(free && t.failures < crashedAfter)
}

func (t *tab) dropInput() {
	t.usable.set(false)
	t.awaited.set(false)
}

func (t *tab) setDialog(d dialog) {
	if t.dialog.Type != "" && !t.probedAt.IsZero() {
		t.probedAt = time.Now() // the wait so far was the dialog's
	}
	t.dialog = d
	t.review()
}

// probe asks the current page something that changes nothing, and that only its main thread can answer.
func (w *Watcher) probe() {
	t := w.tabs[w.current]
	if t == nil || t.attachment == "" || !t.probedAt.IsZero() {
		return
	}
	t.probedAt = time.Now()
	w.askOn(t.attachment, "Runtime.getIsolateId", nil, func(reply cdpclient.Message) error {
		if t.probedAt = (time.Time{}); reply.Error == nil {
			t.failures = 0
		} else {
			t.failures++
		}
		t.review()
		return nil
	})
}
