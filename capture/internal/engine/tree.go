package engine

import "github.com/chromedp/cdproto/cdp"

// Frames returns the main frame, and then those within it in no order.
func (p *Page) Frames() []Frame { return append([]Frame{p.Main()}, p.subframes()...) }

// ID is the frame's name in events.
func (f Frame) ID() cdp.FrameID { return f.id }
