package cdp

import (
	"cmp"
	"slices"
	"time"
)

// A picture that is too large ends Chrome's GPU process, which every page draws with.
const (
	maxSurface     = 1 << 29 // pixels; a screen 1920 wide may be 279,000 high
	maxSurfaceSide = 1 << 20

	// layoutPatience is how long a screenshot waits to learn its page's size, which a page doesn't tell during a navigation.
	layoutPatience = 5 * time.Second
	// dialogGrace is how long it waits for a dialog to be answered. The commands behind it must still be waiting then.
	dialogGrace = orderPatience * 3 / 4
)

// area is a rectangle that is drawn at a scale. A zero scale is 1.
type area struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
	Scale  float64 `json:"scale"`
}

// screen is what a client has made of its page's viewport. A zero side is the window's.
type screen struct {
	area
	Density  float64 `json:"deviceScaleFactor"`
	Viewport *area   `json:"viewport"`
}

func (a area) check(density float64) error {
	scale := cmp.Or(a.Scale, 1) * cmp.Or(density, 1)
	if width, height := a.Width*scale, a.Height*scale; width*height > maxSurface || max(width, height) > maxSurfaceSide {
		return errorf(codeInvalidParams, "the picture would be %.0f by %.0f pixels, and a viewport or screenshot may have at most %d pixels, and %d on a side, "+
			"in a shared browser; clip it, lower its scale, or connect with ?mode=dedicated", width, height, maxSurface, maxSurfaceSide)
	}
	return nil
}

// setScreen follows the commands that set or clear a viewport.
func setScreen(cmd *command) error {
	s, err := allParams[*screen](cmd)
	if err != nil {
		return err
	}
	for _, a := range []*area{&s.area, s.Viewport} {
		if a != nil {
			if err := (area{a.Width, a.Height, max(a.Scale, 1)}).check(max(s.Density, 1)); err != nil {
				return err
			}
		}
	}
	ts := cmd.from
	if cmd.method == "Emulation.setVisibleSize" { // which keeps the density
		if err := s.check(ts.density()); err != nil {
			return err
		}
		cmd.forward(ts)
		return nil
	}
	// Until Chrome has answered, either this screen or an earlier one may hold.
	ts.screens = append(ts.screens, s)
	cmd.ask(ts, func(r reply) {
		if i := slices.Index(ts.screens, s); r.Error == nil && i > 0 {
			ts.screens = slices.Delete(ts.screens, 0, i)
		} else if r.Error != nil {
			ts.screens = remove(ts.screens, s)
		}
		cmd.relay(r)
	})
	return nil
}

// density is the most device pixels to a CSS pixel that a screenshot on ts may get.
func (ts *targetSession) density() (most float64) {
	for _, s := range ts.screens {
		most = max(most, cmp.Or(s.Density, 1))
	}
	return cmp.Or(most, 1)
}

// captureScreenshot refuses a picture by the size that it would have, and asks the page where that depends on it.
func captureScreenshot(cmd *command) error {
	shot, err := allParams[struct {
		Clip      *area `json:"clip"`
		WholePage bool  `json:"captureBeyondViewport"`
	}](cmd)
	if err != nil {
		return err
	}
	// Chrome (156) dies if the renderer does while the picture is copied. So no command
	// may follow it there, and the page must not be one on which the copy would wait.
	if slices.ContainsFunc(cmd.from.target.clients, func(ts *targetSession) bool { return ts.halted }) {
		return errorf(codeServer, "the page is waiting for a debugger; send %s before a screenshot", methodResume)
	}
	cmd.goesAlone()
	ts := cmd.from
	underDialog := len(ts.target.dialogPage().dialog.holders) > 0
	density := ts.density()
	switch {
	case shot.Clip != nil && shot.Clip.Scale == 0:
		return errorf(codeInvalidParams, "clip.scale must be above 0; 1 is the page's own size")
	case shot.Clip != nil:
		err = shot.Clip.check(density)
	case underDialog: // measured below
	case shot.WholePage || density > 1 && slices.ContainsFunc(ts.screens, func(s *screen) bool { return s.Width == 0 || s.Height == 0 }):
		cmd.askFirst("Page.getLayoutMetrics", layoutPatience, func(r reply) error { return checkLayout(r, shot.WholePage, density) })
		return nil
	}
	switch {
	case err != nil:
	case underDialog:
		cmd.askFirst("Page.getLayoutMetrics", dialogGrace, func(r reply) error {
			if r.Error == nil && r.Result == nil {
				return errorf(codeServer, "the page has a dialog open and can't be drawn; answer it before a screenshot")
			} else if shot.Clip != nil {
				return nil
			}
			return checkLayout(r, shot.WholePage, density)
		})
	default:
		cmd.forward(ts)
	}
	return err
}

// waitForDebugger is kept apart from screenshots, since the renderer of a halted page is apt to die.
func waitForDebugger(cmd *command) error {
	for _, ts := range cmd.from.target.clients {
		if slices.ContainsFunc(ts.line.delayed, func(d *delay) bool { return d.cmd.method == "Page.captureScreenshot" }) {
			return errorf(codeServer, "a screenshot of the page is under way; wait for it before %s", cmd.method)
		}
	}
	cmd.from.halted = true
	return forward(cmd)
}

// checkLayout leaves it to Chrome to answer for a page that can't be measured.
func checkLayout(r reply, wholePage bool, density float64) error {
	layout, _ := result[struct {
		Page     area `json:"cssContentSize"`
		Viewport struct {
			Width  float64 `json:"clientWidth"`
			Height float64 `json:"clientHeight"`
		} `json:"cssLayoutViewport"`
	}](r)
	if wholePage {
		return layout.Page.check(density)
	}
	return area{Width: layout.Viewport.Width, Height: layout.Viewport.Height}.check(density)
}
