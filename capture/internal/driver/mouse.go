package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/chromedp/cdproto/input"

	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// dragSteps is how many moves a drag makes on its way.
	dragSteps = 10
	// dragStart is how far a drag moves before it scrolls, in pixels: past where pages and Chrome take it for a click.
	dragStart = 12
)

// A Spot is an element, or a point of the viewport.
type Spot struct {
	Selector
	X *float64 `json:"x,omitempty" range:"0 16384" later:"true"`
	Y *float64 `json:"y,omitempty" range:"0 16384" later:"true"`
}

func (s Spot) Check() error {
	switch {
	case (s.X == nil) != (s.Y == nil):
		return errors.New(`give both "x" and "y", or neither`)
	case s.X == nil:
		return s.Selector.Check()
	case s.query() != "":
		return errors.New(`give an element or a point, not both`)
	}
	return nil
}

func (s Spot) name() string {
	if s.X != nil {
		return fmt.Sprintf("%v,%v", *s.X, *s.Y)
	}
	return s.query()
}

// An approach is how the mouse is to get to an element.
type approach struct {
	Scroll  bool `json:"scroll"` // it may be brought into view
	Anyway  bool `json:"anyway"` // it may be disabled
	Centre  bool `json:"centre"` // it is brought into view even if its own frame shows it
	holding bool // a button is down, so the mouse must not be moved to try the way
}

// reach finds where the mouse must be to be on the element at a place.
func (how approach) reach(ctx context.Context, t *tab, place *reader.Place) (readiness, error) {
	look := func(how approach) (at readiness, local point, err error) {
		if err = operate(ctx, place, &at, "aimMouse", how); err == nil && at.ready() {
			local = at.point
			at.point, at.Not, err = place.Reach(ctx, local)
		}
		return at, local, err
	}
	first, _, err := look(how)
	if err != nil || !place.Framed() {
		return first, err
	}
	if how.Centre = how.Scroll && !first.ready(); how.Centre {
		if _, _, err = look(how); err != nil {
			return first, err
		}
	}
	// Other processes scroll the frames round it, and the browser learns where frames are only as they are drawn.
	place.Painted(ctx)
	at, local, err := look(approach{Anyway: how.Anyway})
	switch {
	case err != nil || !at.ready():
	case !first.ready() || math.Hypot(at.X-first.X, at.Y-first.Y) > 1:
		at.Not = "moving"
	case !how.holding:
		var arrived bool
		if err = t.mouse(ctx, at.point, mouseMove); err == nil {
			err = operate(ctx, place, &arrived, "hovered", local)
		}
		if !arrived {
			at.Not = "in a frame that the mouse does not get to"
		}
	}
	return at, err
}

// point waits until the mouse can get to a spot, and returns where that is.
func (d *Driver) point(ctx context.Context, s Spot, w Wait, how approach) (aimed, error) {
	if s.X == nil {
		return d.aimBy(ctx, s.Selector, w, how.reach)
	}
	ctx, cancel := w.within(ctx, "the page to answer")
	defer cancel()
	at := aimed{readiness: readiness{point: point{X: *s.X, Y: *s.Y}}}
	err := d.at(ctx, Selector{}, func(t *tab, place *reader.Place) error {
		var info PageInfo
		at.tab = t
		place.Painted(ctx)
		if err := operate(ctx, place, &info, "info", nil); err != nil {
			return err
		}
		if at.X >= info.Viewport.Width || at.Y >= info.Viewport.Height {
			return fault.StepFailed.Errorf("the point %s is outside the viewport, which is %v by %v; scroll first", s.name(), info.Viewport.Width, info.Viewport.Height)
		}
		return nil
	})
	return at, err
}

type mouseEvent struct {
	Type       string  `json:"type"`
	X          float64 `json:"x"`
	Y          float64 `json:"y"`
	Button     string  `json:"button,omitempty"`
	Buttons    int     `json:"buttons"`
	ClickCount int     `json:"clickCount"`
	DeltaX     float64 `json:"deltaX"`
	DeltaY     float64 `json:"deltaY"`
}

var (
	mouseMove = mouseEvent{Type: "mouseMoved", Button: "none"}
	mouseDown = mouseEvent{Type: "mousePressed", Button: "left", Buttons: 1, ClickCount: 1}
	mouseDrag = mouseEvent{Type: "mouseMoved", Button: "left", Buttons: 1}
	mouseUp   = mouseEvent{Type: "mouseReleased", Button: "left", ClickCount: 1}
)

func (t *tab) mouse(ctx context.Context, at point, events ...mouseEvent) error {
	for _, event := range events {
		event.X, event.Y = at.X, at.Y
		if err := t.Call(ctx, input.CommandDispatchMouseEvent, event, nil); err != nil {
			return err
		}
	}
	return nil
}

type (
	SpotParams struct {
		Spot
		Wait
	}
	Clicked struct {
		Clicked string `json:"clicked"`
	}
	Hovered struct {
		Hovered string `json:"hovered"`
	}
)

func (d *Driver) Click(ctx context.Context, p SpotParams) (Clicked, error) {
	return Clicked{p.name()}, d.useMouse(ctx, p, approach{Scroll: true}, mouseMove, mouseDown, mouseUp)
}

func (d *Driver) Hover(ctx context.Context, p SpotParams) (Hovered, error) {
	return Hovered{p.name()}, d.useMouse(ctx, p, approach{Scroll: true, Anyway: true}, mouseMove)
}

func (d *Driver) useMouse(ctx context.Context, p SpotParams, how approach, events ...mouseEvent) error {
	at, err := d.point(ctx, p.Spot, p.Wait, how)
	if err != nil {
		return err
	}
	return at.tab.lead(ctx, p.Wait, at.place, func(ctx context.Context) error { return at.tab.mouse(ctx, at.point, events...) })
}

type (
	DragParams struct {
		Spot
		ToSelector string   `json:"to_selector,omitempty" required:"text" unless:"to_ref to_x"`
		ToRef      string   `json:"to_ref,omitempty"`
		ToX        *float64 `json:"to_x,omitempty" range:"0 16384"`
		ToY        *float64 `json:"to_y,omitempty" range:"0 16384"`
		Wait
	}
	Dragged struct {
		Dragged string `json:"dragged"`
		To      string `json:"to"`
	}
)

func (p DragParams) to() Spot { return Spot{Selector{p.ToSelector, p.ToRef}, p.ToX, p.ToY} }

func (p DragParams) Check() error {
	if err := p.to().Check(); err != nil {
		return fmt.Errorf("in the to_ fields, %w", err)
	}
	return p.Spot.Check()
}

// Drag needs only the mouse: Chrome itself turns that into HTML's drag and drop where the page begins one.
func (d *Driver) Drag(ctx context.Context, p DragParams) (Dragged, error) {
	result, to := Dragged{p.name(), p.to().name()}, p.to()
	from, err := d.point(ctx, p.Spot, p.Wait, approach{Scroll: true})
	if err != nil {
		return result, err
	}
	// The end is looked for before the drag covers it. One that is out of view, or that only the drag shows, is looked for again.
	var end aimed
	if to.X != nil {
		end, err = d.point(ctx, to, p.Wait, approach{})
	} else {
		looking, cancel := p.within(ctx, "the page to answer")
		defer cancel()
		end, err = d.sight(looking, to.Selector, approach{Anyway: true, holding: true}.reach)
	}
	if err != nil {
		return result, err
	}
	t := from.tab
	var failure error // lead forgives some
	err = t.lead(ctx, Wait{2 * p.Timeout}, end.place, func(ctx context.Context) error {
		if failure = d.carry(ctx, p, from, end); failure != nil {
			t.abandonDrag(ctx, from.point)
		}
		return failure
	})
	return result, cmp.Or(failure, err)
}

func (d *Driver) carry(ctx context.Context, p DragParams, from, end aimed) (err error) {
	t, at := from.tab, from.point
	glide := func(to point) {
		for left := float64(dragSteps); left > 0 && err == nil; left-- {
			at = point{X: at.X + (to.X-at.X)/left, Y: at.Y + (to.Y-at.Y)/left}
			err = t.mouse(ctx, at, mouseDrag)
		}
	}
	if err = t.mouse(ctx, at, mouseMove, mouseDown); !end.ready() {
		if glide(point{X: math.Abs(at.X - dragStart), Y: at.Y}); err == nil {
			end, err = d.point(ctx, p.to(), p.Wait, approach{Scroll: true, Anyway: true, holding: true})
		}
	}
	if glide(end.point); err != nil {
		return err
	}
	return t.mouse(ctx, at, mouseDrag, mouseUp) // a drop needs a dragover after its dragenter
}

// abandonDrag lets go where the drag began, so that later steps do not find the button down.
func (t *tab) abandonDrag(ctx context.Context, began point) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), popupGrace)
	defer cancel()
	release := mouseUp
	release.ClickCount = 0 // or it would be a click
	// The step has failed already.
	_ = t.Call(ctx, input.CommandCancelDragging, nil, nil)
	_ = t.mouse(ctx, began, mouseDrag, release)
}
