package cdp

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/tap"
)

// This decides which of a session's pages are filmed, and has whatever would close one wait for its last picture.

// largeClip is the most pixels that a screenshot's clip may have while the film runs on.
const largeClip = 1 << 23

// filming is a session's films.
type filming struct {
	open        []*film
	begun, over bool
}

// camera returns nil if no more pages are to be filmed.
func (s *Session) camera() tap.Camera {
	if s == nil || s.config.Tap == nil || s.filming.over {
		return nil
	}
	return s.config.Tap.Camera
}

// filmIfUsed counts every popup as used, since its opener can write into a blank one.
func (t *target) filmIfUsed() {
	if t.info.OpenerID != "" || t.info.URL != blankURL && t.info.URL != "" {
		t.startFilm()
	}
}

func (t *target) startFilm() {
	s := t.owner()
	camera := s.camera()
	if camera == nil || t.film != nil || !t.shown || t.isPhantom || t.backstage() || t.info.Type != typePage || t.info.Subtype != "" || s.ended() {
		return
	}
	if !s.filming.begun {
		s.filming.begun = true
		camera.Begin(s.finishFilms)
	}
	t.film = newFilm(t, camera.Reel(s.pageNumber(t)))
}

// usesPage reports whether a command could put something on a blank page. Those that clients send when they attach can't.
func (c *command) usesPage() bool {
	switch c.method {
	case "Runtime.evaluate":
		return !bytes.Contains(c.params, []byte(`"expression":"self"`)) // chromedp asks every target what it is
	case "Page.navigate", "Page.setDocumentContent", "Runtime.callFunctionOn", "Runtime.runScript", "DOM.setOuterHTML":
		return true
	}
	return strings.HasPrefix(c.method, "Input.dispatch")
}

// filmed has handler see to a command of a session that has a camera.
func (c *command) filmed(handler func(*command) error) error {
	t := c.from.target
	if t.film == nil && c.usesPage() {
		t.startFilm()
	}
	switch {
	case c.method == "Page.close", c.method == "Page.crash":
		return c.afterLastLook(t, func() error { return handler(c) })
	case c.method == "Page.captureScreenshot" && c.enlargesView():
		t.film.standAside(c)
	}
	return handler(c)
}

// enlargesView reports whether Chrome may make a page's view far larger for a screenshot.
func (c *command) enlargesView() bool {
	params := c.params
	if c.members != nil {
		params = encode(c.members)
	}
	var shot struct {
		Clip      area `json:"clip"`
		WholePage bool `json:"captureBeyondViewport"`
	}
	_ = json.Unmarshal(params, &shot, tolerant) // Chrome refuses what can't be read
	return shot.WholePage || shot.Clip.Width*shot.Clip.Height*shot.Clip.Scale*shot.Clip.Scale > largeClip
}

// afterLastLook delays a command that ends a page that is being filmed, and then has carryOn see to it.
func (c *command) afterLastLook(page *target, carryOn func() error) error {
	if !page.film.running() {
		return carryOn()
	}
	d := c.delay()
	page.film.lastLook(func() { d.end(carryOn) })
	return nil
}

func afterLastLooks(films []*film, then func()) {
	var looked group
	for _, f := range slices.Clone(films) {
		done := looked.add()
		f.lastLook(func() { done(reply{}) })
	}
	looked.finally(then)
}

func (c *browserContext) films() (found []*film) {
	for t := range c.targets {
		if t.film.running() {
			found = append(found, t.film)
		}
	}
	return found
}

// finishFilms is what [tap.Camera.Begin] is given.
func (s *Session) finishFilms(ctx context.Context) {
	if ctx.Err() == nil {
		_ = s.mux.awaitFor(ctx, s, func(finish func(error)) { // each reel is told what it lacks
			afterLastLooks(s.filming.open, func() { finish(nil) })
		})
	}
	s.locked(s.endFilms)
}

func (s *Session) endFilms() {
	s.filming.over = true
	for _, f := range slices.Clone(s.filming.open) {
		f.end()
	}
}
