package cdp

import (
	"bytes"
	"slices"
	"time"

	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/internal/tap"
)

// A film is made of a screencast, which a page can't notice. Page.startScreenRecording won't do: in Chrome (156) it makes
// a hidden page visible, loses the video when its page closes, and can be fatal if the page closes itself.
//
// A screencast costs nothing while its page is still, but copies every frame of one that moves, wanted or not. So it is
// stopped after each new picture and started again after a rest. A start brings a picture, and if that is the same, it runs on.

const (
	pictureSide    = 1024 // pixels, at most
	pictureQuality = 50

	// A rest lasts as long as its picture took to arrive, within these bounds, so that a busy Chrome is asked for less.
	shortestRest, longestRest = 200 * time.Millisecond, 2 * time.Second
	// startRetry follows a start that Chrome refused, as it does between two documents.
	startRetry = 50 * time.Millisecond

	// paintTime lets a page draw what it was last told to.
	paintTime = 50 * time.Millisecond
	// lookPatience is how long a last picture is waited for.
	lookPatience = 3 * time.Second
	// briefly is how long a page may be hidden without its reel being told.
	briefly = time.Second
)

// A film takes the pictures of one page. Its methods do nothing on a nil one, or after its end.
type film struct {
	session *Session
	reel    tap.Reel // nil after the end
	// on is our attachment. It stays for as long as the page, because Chrome undoes some of a client's settings when any ends.
	on   *targetSession
	next *time.Timer // the one step that is due

	rolling     bool
	screenshots []*command // for which it stands aside
	crashed     bool
	hiddenAt    time.Time

	began    time.Time
	ownClock bool // Chrome's is not ours, as on another machine
	picture  []byte
	takenAt  time.Time

	look     *pendingLook
	lookedAt time.Time // when one last got its picture
}

// A pendingLook waits for a picture that was taken after from.
type pendingLook struct {
	from    time.Time
	timer   *time.Timer
	waiting []func()
}

func newFilm(t *target, reel tap.Reel) *film {
	s := t.owner()
	f := &film{session: s, reel: reel, began: time.Now()}
	if len(s.filming.open) >= tap.MaxFilming {
		f.abandon(tap.Crowded)
		return f
	}
	s.filming.open = append(s.filming.open, f)
	s.mux.attachTo(s.mux.root, t, func(ts *targetSession, err error) {
		if err != nil { // the page has gone
			f.end()
			return
		}
		if f.on = ts; f.next == nil {
			f.roll()
		}
	})
	return f
}

func (f *film) running() bool { return f != nil && f.reel != nil }

// after takes the place of the step that was due.
func (f *film) after(wait time.Duration, step func()) {
	f.cancelStep()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		f.session.locked(func() {
			if f.next == timer {
				f.next = nil
				step()
			}
		})
	})
	f.next = timer
}

func (f *film) cancelStep() {
	if f.next != nil {
		f.next.Stop()
		f.next = nil
	}
}

// roll starts the screencast afresh.
func (f *film) roll() {
	f.halt()
	if !f.running() || f.on == nil || f.on.detached || f.crashed || len(f.screenshots) > 0 {
		return
	}
	f.rolling = true
	// Chrome's description names only JPEG and PNG, but it takes the formats of a screenshot.
	params := page.StartScreencastParams{
		Format: "webp", Quality: new(int64(pictureQuality)), MaxWidth: pictureSide, MaxHeight: pictureSide,
		MaxFramesInFlight: 1, SendLastFrame: new(true),
	}
	f.session.mux.call(f.on, page.CommandStartScreencast, params, func(r reply) {
		switch {
		case r.Error == nil, !f.running():
		case r.Error.Code == codeMethodNotFound, r.Error.Code == codeInvalidParams:
			f.abandon(tap.Unsupported)
		case f.next == nil:
			f.after(startRetry, f.roll)
		}
	})
}

func (f *film) halt() {
	f.cancelStep()
	if f.rolling {
		f.rolling = false
		f.session.mux.call(f.on, page.CommandStopScreencast, nil, nil)
	}
}

// hear sees each event on any attachment to the page.
func (f *film) hear(ts *targetSession, e envelope) {
	if !f.running() || ts != f.on {
		return
	}
	switch string(e.method) {
	case "Page.screencastFrame":
		if frame, err := eventParams[screencastFrame](e); err == nil {
			f.take(frame)
		}
	case "Page.screencastVisibilityChanged":
		if now, err := eventParams[page.EventScreencastVisibilityChanged](e); err == nil {
			f.setVisible(now.Visible)
		}
	case "Inspector.targetReloadedAfterCrash":
		f.crashed = false
		f.roll()
	}
}

type screencastFrame struct {
	Picture  []byte `json:"data"`
	Cast     int64  `json:"sessionId"`
	Metadata struct {
		Seconds float64 `json:"timestamp"`
	} `json:"metadata"`
}

func (f *film) take(frame screencastFrame) {
	now, at := time.Now(), time.UnixMicro(int64(frame.Metadata.Seconds*1e6))
	// A frame bears the time at which it is due on the screen, which may be a little way off.
	if f.ownClock = f.ownClock || at.Before(f.began.Add(-shortestRest)) || at.After(now.Add(shortestRest)); f.ownClock {
		at = now
	}
	changed := !bytes.Equal(frame.Picture, f.picture)
	if changed && at.After(f.takenAt) { // Chrome may finish two pictures in either order
		f.picture, f.takenAt = frame.Picture, at
		f.reel.Show(at, frame.Picture)
	}
	if f.look != nil && (at.Before(f.look.from) || !f.rolling) {
		return // it was on its way already
	}
	rest := min(max(now.Sub(at), shortestRest), longestRest)
	switch {
	case !f.rolling:
	case changed || f.next != nil: // with a step due, this picture is not the only one that Chrome counts
		f.halt()
		f.after(rest, f.roll)
	default:
		f.after(rest, func() {
			f.session.mux.call(f.on, page.CommandScreencastFrameAck, page.ScreencastFrameAckParams{SessionID: frame.Cast}, nil)
		})
	}
	if f.look != nil {
		f.lookedAt = now
		f.endLook()
	}
}

func (f *film) setVisible(visible bool) {
	switch {
	case visible && !f.hiddenAt.IsZero():
		f.noteHiding()
		f.hiddenAt = time.Time{}
	case !visible && f.hiddenAt.IsZero():
		f.hiddenAt = time.Now()
	}
	if !visible && f.rolling {
		f.endLook()
	}
}

func (f *film) noteHiding() {
	if !f.hiddenAt.IsZero() && time.Since(f.hiddenAt) > briefly {
		f.reel.Miss(tap.Hidden)
	}
}

// standAside keeps the film from copying a view that is enlarged for a screenshot, until that has been answered.
func (f *film) standAside(screenshot *command) {
	if f.running() {
		f.screenshots = append(f.screenshots, screenshot)
		f.halt()
		f.endLook()
	}
}

func (f *film) answered(cmd *command) {
	if f.running() && slices.Contains(f.screenshots, cmd) {
		f.screenshots = remove(f.screenshots, cmd)
		f.after(paintTime, f.roll)
	}
}

func (f *film) crash() {
	if f.running() {
		f.crashed = true
		f.reel.Miss(tap.Crashed)
		f.halt()
		f.endLook()
	}
}

// lastLook calls then once the reel has the page as it is now, or can't have it. The film goes on, since the page may stay after all.
func (f *film) lastLook(then func()) {
	if !f.running() || f.crashed || len(f.screenshots) > 0 {
		then()
		return
	}
	if f.look == nil {
		l := &pendingLook{from: time.Now()}
		l.timer = time.AfterFunc(lookPatience, func() {
			f.session.locked(func() {
				if f.look == l {
					f.endLook()
				}
			})
		})
		f.look = l
		f.halt()
		f.after(paintTime, f.roll)
	}
	f.look.waiting = append(f.look.waiting, then)
}

func (f *film) endLook() {
	if l := f.look; l != nil {
		f.look = nil
		l.timer.Stop()
		for _, then := range l.waiting {
			then()
		}
	}
}

func (f *film) end() {
	if !f.running() {
		return
	}
	f.noteHiding()
	switch {
	case f.crashed, time.Since(f.lookedAt) < lookPatience:
		f.close()
	case !f.hiddenAt.IsZero() && f.lookedAt.IsZero():
		f.abandon(tap.Hidden)
	default:
		f.abandon(tap.NoLastPicture)
	}
}

func (f *film) abandon(why tap.Miss) {
	f.reel.Miss(why)
	f.close()
}

func (f *film) close() {
	f.halt()
	f.reel.End(time.Now())
	f.reel, f.picture, f.screenshots = nil, nil, nil
	f.session.filming.open = remove(f.session.filming.open, f)
	f.endLook()
}
