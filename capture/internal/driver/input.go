package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/chromedp/cdproto/input"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
)

// notchPixels is how far one notch of a mouse wheel scrolls.
const notchPixels = 100

// readiness is the page script's word on an element that an action is aimed at.
type readiness struct {
	Missing bool   `json:"missing"`
	Not     string `json:"not"`   // why it is not ready yet
	Never   string `json:"never"` // why it never will be
	Done    bool   `json:"done"`  // the script has done the action itself
	point
}

// aim waits until an operation finds its element ready, and then runs act.
func (d *Driver) aim(ctx context.Context, s Selector, w Wait, operation string, params any, act func(context.Context, *tab, readiness) error) error {
	var t view
	var last readiness
	err := await(ctx, w, fmt.Sprintf("%.200q", s.Selector), func(ctx context.Context) (_ bool, err error) {
		var now readiness
		if t, err = d.tab(ctx); err == nil {
			err = t.read(ctx, &now, operation, params)
		}
		if err == nil {
			last = now
		}
		return !now.Missing && now.Not == "", err
	})
	switch timedOut := fault.Timeout.Is(err); {
	case timedOut && last.Missing:
		return fault.NoElement.Errorf("no element matched %.200q within %v seconds; check the selector, or raise timeout", s.Selector, w.Timeout)
	case timedOut && last.Not != "":
		return fault.Timeout.Errorf("%v, which is %s", err, last.Not)
	case err != nil:
		return err
	case last.Never != "":
		return fault.StepFailed.Errorf("%.200q %s", s.Selector, last.Never)
	}
	return act(ctx, t.tab, last)
}

type (
	ClickParams struct {
		Selector
		Wait
	}
	Clicked struct {
		Clicked string `json:"clicked"`
	}
)

func (d *Driver) Click(ctx context.Context, p ClickParams) (Clicked, error) {
	return Clicked{p.Selector.Selector}, d.aim(ctx, p.Selector, p.Wait, "aimClick", p, func(ctx context.Context, t *tab, at readiness) error {
		return t.lead(ctx, p.Wait, func(ctx context.Context) error {
			for _, event := range []mouseEvent{
				{Type: "mouseMoved", Button: "none"},
				{Type: "mousePressed", Button: "left", Buttons: 1, ClickCount: 1},
				{Type: "mouseReleased", Button: "left", ClickCount: 1},
			} {
				event.X, event.Y = at.X, at.Y
				if err := t.Call(ctx, input.CommandDispatchMouseEvent, event, nil); err != nil {
					return err
				}
			}
			return nil
		})
	})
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

type (
	FillParams struct {
		Selector
		Value string `json:"value" required:"any"`
		Wait
	}
	Filled struct {
		Filled string `json:"filled"`
	}
)

func (d *Driver) Fill(ctx context.Context, p FillParams) (Filled, error) {
	return Filled{p.Selector.Selector}, d.aim(ctx, p.Selector, p.Wait, "aimFill", p, func(ctx context.Context, t *tab, field readiness) (err error) {
		switch {
		case field.Done:
		case p.Value == "":
			err = t.press(ctx, namedKeys["delete"])
		default:
			_, err = cdpclient.Call(ctx, t, input.InsertText, input.InsertTextParams{Text: p.Value})
		}
		return err
	})
}

type (
	TypeParams struct {
		Selector
		Text  string  `json:"text" required:"any"`
		Delay float64 `json:"delay" default:"0.05" range:"0 10 seconds"`
		Wait
	}
	Typed struct {
		Typed string `json:"typed"`
	}
)

func (d *Driver) Type(ctx context.Context, p TypeParams) (Typed, error) {
	return Typed{p.Selector.Selector}, d.aim(ctx, p.Selector, p.Wait, "aimType", p.Selector, func(ctx context.Context, t *tab, _ readiness) error {
		previous := rune(0)
		for i, r := range p.Text {
			var err error
			if i > 0 {
				err = wait.Sleep(ctx, Seconds(p.Delay))
			}
			switch {
			case err != nil, r == '\n' && previous == '\r':
			case r == '\n' || r == '\r':
				err = t.lead(ctx, p.Wait, func(ctx context.Context) error { return t.press(ctx, namedKeys["enter"]) })
			default:
				err = t.press(ctx, keyOf(r))
			}
			if previous = r; err != nil {
				return err
			}
		}
		return nil
	})
}

type (
	SendKeyParams struct {
		Key string `json:"key" required:"text"`
		Wait
	}
	SentKey struct {
		SendKey string `json:"send_key"`
	}
)

func (p SendKeyParams) Check() error {
	_, err := parseChord(p.Key)
	return err
}

func (d *Driver) SendKey(ctx context.Context, p SendKeyParams) (SentKey, error) {
	keys, err := parseChord(p.Key)
	if err != nil {
		return SentKey{}, err
	}
	t, err := d.tab(ctx)
	if err != nil {
		return SentKey{}, err
	}
	return SentKey{p.Key}, t.lead(ctx, p.Wait, func(ctx context.Context) error { return t.pressChord(ctx, keys, 0) })
}

type (
	ScrollParams struct {
		Amount float64  `json:"amount" default:"-3" range:"-1000 1000 notches"`
		X      *float64 `json:"x,omitempty" range:"0 16384"`
		Y      *float64 `json:"y,omitempty" range:"0 16384"`
	}
	Scrolled[T any] struct {
		Scrolled T `json:"scrolled"`
	}
)

func (p ScrollParams) Check() error {
	if (p.X == nil) != (p.Y == nil) {
		return errors.New(`give both "x" and "y", or neither`)
	}
	return nil
}

func (d *Driver) Scroll(ctx context.Context, p ScrollParams) (Scrolled[float64], error) {
	t, err := d.tab(ctx)
	var middle point
	if err == nil {
		err = t.read(ctx, &middle, "aimWheel", nil)
	}
	if p.X != nil && p.Y != nil {
		middle = point{*p.X, *p.Y}
	}
	if err == nil {
		err = t.Call(ctx, input.CommandDispatchMouseEvent, mouseEvent{Type: "mouseWheel", X: middle.X, Y: middle.Y, DeltaY: -p.Amount * notchPixels}, nil)
	}
	if err == nil {
		err = t.read(ctx, nil, "scrollEnd", nil)
	}
	return Scrolled[float64]{p.Amount}, err
}

type ScrollToBottomParams struct {
	Delay      float64 `json:"delay" default:"0.4" range:"0 10 seconds"`
	MaxScreens int     `json:"max_screens" default:"100" range:"1 10000"`
}

func (d *Driver) ScrollToBottom(ctx context.Context, p ScrollToBottomParams) (Scrolled[string], error) {
	for range p.MaxScreens {
		moved, err := ask[bool](ctx, d, "scrollScreen", nil)
		if err == nil && moved {
			err = wait.Sleep(ctx, Seconds(p.Delay))
		}
		if err != nil || !moved {
			return Scrolled[string]{"bottom"}, err
		}
	}
	return Scrolled[string]{"max_screens"}, nil
}
