package cdp

import (
	"strings"

	proto "github.com/chromedp/cdproto/target"
)

type windowSize struct {
	Width  int64 `json:"width"`
	Height int64 `json:"height"`
}

// usualWindow is the size of a window that nobody has sized. Full Chromium gives a context's
// first window the size of the last that any context had, so there it has to be stated.
type usualWindow struct {
	windowSize // zero if Chrome can be left to choose
	settled    bool
}

func usualWindowOf(version Version, mode Mode) usualWindow {
	if mode != Shared || !strings.HasPrefix(version.Product, "Chrome/") {
		return usualWindow{settled: true}
	}
	return usualWindow{windowSize: windowSize{780, 580}}
}

// sizeWindow gives a new page's window a size if it needs one and has none, and reports whether it did.
func (m *Mux) sizeWindow(c *browserContext, params *proto.CreateTargetParams) bool {
	var size windowSize
	if s := c.owner; s != nil && s.config.WindowWidth > 0 {
		size = windowSize{int64(s.config.WindowWidth), int64(s.config.WindowHeight)}
	} else if len(c.targets) == 0 && m.usualWindow.settled {
		size = m.usualWindow.windowSize
	}
	if size.Width == 0 || isSized(*params) {
		return false
	}
	params.Width, params.Height, params.NewWindow = size.Width, size.Height, new(true) // full Chromium sizes no other
	return true
}

func isSized(params proto.CreateTargetParams) bool {
	return params.Width != 0 || params.Height != 0 || params.WindowState != "" || isTrue(params.Hidden)
}

// settleWindow takes the usual size from Chrome's first window, since a launch flag may have changed it.
func (m *Mux) settleWindow(page *newPage) {
	if m.usualWindow.settled || page.target == nil {
		return
	}
	m.usualWindow.settled = true
	if isSized(page.params) {
		return
	}
	m.callOnTarget(page.target, "Browser.getWindowForTarget", nil, func(r reply) {
		if window, err := result[struct {
			Bounds windowSize `json:"bounds"`
		}](r); err == nil {
			m.usualWindow.windowSize = window.Bounds
		}
	})
}
