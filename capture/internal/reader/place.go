package reader

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/runtime"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// RefPrefix makes a selector of a ref.
const RefPrefix = "ref="

// A Place is the frame in which a selector is to be looked up, as it is at one moment.
type Place struct {
	engine.Frame
	Selector string
	// Hidden says that an element which holds the frame is not drawn.
	Hidden bool

	in     *document              // nil unless the selector is a ref
	parent *Place                 // nil for the main frame
	holder runtime.RemoteObjectID // in parent
}

type goneError struct{ error }

func (g goneError) Unwrap() error { return g.error }

// Gone reports whether err is for a ref whose element was in the tab, and no longer is.
func Gone(err error) bool {
	_, is := errors.AsType[goneError](err)
	return is
}

var errLeft = errors.New("the node has left its document")

// Locate must come before each run of a script that passes a selector to select.mjs. To nil Refs, no selector is a ref.
func (all *Refs) Locate(ctx context.Context, page *engine.Page, selector string) (*Place, error) {
	name, isRef := strings.CutPrefix(selector, RefPrefix)
	if !isRef || all == nil {
		return &Place{Frame: page.Main(), Selector: selector}, (&view{Frame: page.Main()}).learnNames(ctx, selector)
	}
	r := all.byName[name]
	switch {
	case r == nil:
		return nil, fault.StaleRef.Errorf("the ref %.40s is not one that this browser knows; take a new snapshot, and use its refs in the same session", name)
	case r.in.tab != page.Main().ID():
		return nil, fault.StaleRef.Errorf("the ref %s is from another tab; go back to that with switch_tab, or take a new snapshot", name)
	}
	place, err := r.in.find(ctx, page)
	if err == nil {
		place.Selector = selector
		_, _, err = place.bind(ctx, r.node, selector)
	}
	// Chrome refuses a node or a frame that has gone, in many wordings.
	if errors.Is(err, errLeft) || fault.PageError.Is(err) && !engine.Navigated(err) || fault.Crashed.Is(err) {
		if err = page.Run(ctx, `() => {}`, nil); err == nil {
			err = goneError{fault.StaleRef.Errorf("the element with the ref %s is no longer on the page; take a new snapshot", name)}
		}
	}
	return place, err
}

// find goes down to the frame that held d. Whether it still does is for bind to say.
func (d *document) find(ctx context.Context, page *engine.Page) (*Place, error) {
	if d.parent == nil {
		return &Place{Frame: page.Main(), in: d}, nil
	}
	parent, err := d.parent.find(ctx, page)
	if err != nil {
		return nil, err
	}
	holder, visible, err := parent.bind(ctx, d.holder, "")
	if err != nil {
		return nil, err
	}
	frame, holds, err := parent.Child(ctx, holder)
	if err == nil && !holds {
		err = errLeft
	}
	return &Place{Frame: frame, Hidden: parent.Hidden || !visible, in: d, parent: parent, holder: holder}, err
}

// bind checks that a node is still in the document in which it was seen, and has selector match it.
func (p *Place) bind(ctx context.Context, node cdp.BackendNodeID, selector string) (element runtime.RemoteObjectID, visible bool, err error) {
	var state struct {
		Present bool `json:"present"`
		Visible bool `json:"visible"`
	}
	if element, err = p.Node(ctx, node); err == nil {
		err = p.Run(ctx, bindScript, &state, element, p.in.mark, selector)
	}
	if err == nil && !state.Present {
		err = errLeft
	}
	return element, state.Visible, err
}

// Framed reports whether the place is in a frame other than the main one.
func (p *Place) Framed() bool { return p.parent != nil }

// Is reports whether the selector is in a state.
func (p *Place) Is(ctx context.Context, state State) (is bool, err error) {
	if p.Hidden && (state == Visible || state == Hidden) {
		return state == Hidden, nil
	}
	err = p.Run(ctx, stateScript, &is, p.Selector, state)
	return is, err
}

// Painted waits a while for the frame, and those round it, to be drawn. Until then Chrome may send the mouse to where a frame was.
func (p *Place) Painted(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, paintPatience)
	defer cancel()
	if p.parent != nil {
		p.parent.Painted(ctx)
	}
	_ = p.Run(ctx, paintedScript, nil) // out of sight, or with scripts off, it never says
}

// Reach returns where a point of the frame's viewport is in the page's, or else why the mouse cannot get to it.
func (p *Place) Reach(ctx context.Context, at Point) (_ Point, obstacle string, err error) {
	for ; p.parent != nil && obstacle == "" && err == nil; p = p.parent {
		var up projection
		if up, err = p.toParent(ctx); err == nil {
			at = up.apply(at)
			err = p.parent.Run(ctx, obstacleScript, &obstacle, p.holder, at.X, at.Y)
		}
	}
	return at, obstacle, err
}

// Bounds returns the least box of the page's viewport that holds one of the frame's.
func (p *Place) Bounds(ctx context.Context, box engine.Box) (engine.Box, error) {
	if p.parent == nil || p.Hidden {
		return box, nil
	}
	whole := scaling(1, 1)
	for ; p.parent != nil; p = p.parent {
		up, err := p.toParent(ctx)
		if err != nil {
			return box, err
		}
		whole = whole.then(up)
	}
	var xs, ys []float64
	for _, corner := range []Point{{0, 0}, {box.Width, 0}, {0, box.Height}, {box.Width, box.Height}} {
		at := whole.apply(Point{box.X + corner.X, box.Y + corner.Y})
		xs, ys = append(xs, math.Round(at.X*100)/100), append(ys, math.Round(at.Y*100)/100)
	}
	left, top := slices.Min(xs), slices.Min(ys)
	return engine.Box{X: left, Y: top, Width: slices.Max(xs) - left, Height: slices.Max(ys) - top}, nil
}

// toParent maps the frame's viewport to its parent's.
func (p *Place) toParent(ctx context.Context) (projection, error) {
	up, err := p.toTarget(ctx)
	if err != nil || p.parent.parent == nil || !p.parent.RunsWith(p.parent.parent.Frame) {
		return up, err
	}
	parents, err := p.parent.toTarget(ctx)
	return up.then(parents.inverse()), err
}

// toTarget maps the frame's viewport to that of the outermost frame in its parent's target, in which Chrome gives boxes.
func (p *Place) toTarget(ctx context.Context) (projection, error) {
	var size Point
	if err := p.Run(ctx, `() => ({x: innerWidth || 1, y: innerHeight || 1})`, &size); err != nil {
		return projection{}, err
	}
	box, err := cdpclient.Call(ctx, p.parent, dom.GetBoxModel, dom.GetBoxModelParams{ObjectID: p.holder})
	if err != nil {
		return projection{}, err
	}
	return scaling(1/size.X, 1/size.Y).then(onto(box.Model.Content)), nil
}

// Enter has the Reader take the place's frame for the whole page.
func (r *Reader) Enter(p *Place) {
	if p.Framed() {
		r.top = &view{Frame: p.Frame, reader: r}
	}
}

// PictureAt takes a screenshot of the first visible match at a place.
func (r *Reader) PictureAt(ctx context.Context, p *Place) ([]byte, error) {
	if !p.Framed() {
		return r.Picture(ctx, engine.Shot{}, p.Selector)
	}
	var box *engine.Box
	if err := p.Run(ctx, boxScript, &box, p.Selector); err != nil {
		return nil, err
	}
	if box == nil || p.Hidden {
		return nil, fault.NoElement.Errorf("%s is hidden; wait for it with wait_for_element", p.Selector)
	}
	p.Painted(ctx)
	var inner, outer engine.Box
	if err := errors.Join(p.Run(ctx, viewportScript, &inner), r.page.Run(ctx, viewportScript, &outer)); err != nil {
		return nil, err
	}
	// A frame draws nothing beyond its own viewport.
	left, top := max(box.X-inner.X, 0), max(box.Y-inner.Y, 0)
	clip, err := p.Bounds(ctx, engine.Box{
		X: left, Y: top, Width: min(box.X-inner.X+box.Width, inner.Width) - left, Height: min(box.Y-inner.Y+box.Height, inner.Height) - top,
	})
	if err != nil {
		return nil, err
	}
	fits := clip.X > -1 && clip.Y > -1 && clip.X+clip.Width < outer.Width+1 && clip.Y+clip.Height < outer.Height+1
	clip = engine.Box{X: math.Round(clip.X + outer.X), Y: math.Round(clip.Y + outer.Y), Width: max(math.Round(clip.Width), 1), Height: max(math.Round(clip.Height), 1)}
	return r.Picture(ctx, engine.Shot{Clip: &clip, WithinViewport: fits}, "")
}

const viewportScript = `() => ({x: scrollX, y: scrollY, width: innerWidth, height: innerHeight})`
