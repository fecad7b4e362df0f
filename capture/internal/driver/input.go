package driver

import (
	"context"
	"errors"
	"fmt"

	"github.com/chromedp/cdproto/input"

	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
)

// notchPixels is how far one notch of a mouse wheel scrolls.
const notchPixels = 100

// readiness is the page script's word on an element that an action is aimed at.
type readiness struct {
	Missing bool     `json:"missing"`
	Not     string   `json:"not"`    // why it is not ready yet
	Never   string   `json:"never"`  // why it never will be
	Done    bool     `json:"done"`   // the script has done the action itself
	Chosen  []string `json:"chosen"` // the values of the options that it has selected
	point
}

func (r readiness) ready() bool { return !r.Missing && r.Not == "" }

// aimed is an element as an action has found it.
type aimed struct {
	readiness
	tab   *tab
	place *reader.Place
}

// A check says whether the element at a place is ready for an action.
type check func(context.Context, *tab, *reader.Place) (readiness, error)

// sight checks an element once.
func (d *Driver) sight(ctx context.Context, s Selector, test check) (found aimed, err error) {
	err = d.at(ctx, s, func(t *tab, place *reader.Place) (err error) {
		if found = (aimed{readiness{Not: "hidden"}, t, place}); !place.Hidden {
			found.readiness, err = test(ctx, t, place)
		}
		return err
	})
	return found, err
}

// aimBy waits until an element is ready.
func (d *Driver) aimBy(ctx context.Context, s Selector, w Wait, test check) (last aimed, err error) {
	err = await(ctx, w, fmt.Sprintf("%.200q", s.query()), func(ctx context.Context) (bool, error) {
		now, err := d.sight(ctx, s, test)
		if err == nil {
			last = now
		}
		return now.ready(), err
	})
	switch timedOut := fault.Timeout.Is(err); {
	case timedOut && last.Missing:
		err = fault.NoElement.Errorf("no element matched %.200q within %v seconds; check the selector, or raise timeout", s.query(), w.Timeout)
	case timedOut && last.Not != "":
		err = fault.Timeout.Errorf("%v, which is %s", err, last.Not)
	case err == nil && last.Never != "":
		err = fault.StepFailed.Errorf("%.200q %s", s.query(), last.Never)
	}
	return last, err
}

// aim waits until an operation finds its element ready, and then runs act.
func (d *Driver) aim(ctx context.Context, s Selector, w Wait, operation string, params any, act func(context.Context, *tab, aimed) error) error {
	found, err := d.aimBy(ctx, s, w, func(ctx context.Context, _ *tab, place *reader.Place) (now readiness, err error) {
		err = operate(ctx, place, &now, operation, params)
		return now, err
	})
	if err != nil {
		return err
	}
	return act(ctx, found.tab, found)
}

type (
	SelectParams struct {
		Selector
		Value  *string   `json:"value,omitempty" required:"any" unless:"values"`
		Values *[]string `json:"values,omitempty"`
		Wait
	}
	Selected struct {
		Selected []string `json:"selected"` // the options' values
	}
)

func (p SelectParams) Check() error {
	if p.Value != nil && p.Values != nil {
		return errors.New(`give "value" or "values", not both`)
	}
	return p.Selector.Check()
}

func (d *Driver) Select(ctx context.Context, p SelectParams) (result Selected, err error) {
	if p.Value != nil {
		p.Values = &[]string{*p.Value}
	}
	t, err := d.tab(ctx)
	if err != nil {
		return result, err
	}
	before := t.moment()
	err = d.aim(ctx, p.Selector, p.Wait, "choose", p, func(ctx context.Context, t *tab, found aimed) error {
		result.Selected = found.Chosen
		ctx, cancel := p.within(ctx, "the page that the choice led to")
		defer cancel()
		return t.follow(ctx, before, found.place)
	})
	return result, err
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
	return Filled{p.query()}, d.aim(ctx, p.Selector, p.Wait, "aimFill", p, func(ctx context.Context, t *tab, field aimed) (err error) {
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
	return Typed{p.query()}, d.aim(ctx, p.Selector, p.Wait, "aimType", nil, func(ctx context.Context, t *tab, field aimed) error {
		previous := rune(0)
		for i, r := range p.Text {
			var err error
			if i > 0 {
				err = wait.Sleep(ctx, Seconds(p.Delay))
			}
			switch {
			case err != nil, r == '\n' && previous == '\r':
			case r == '\n' || r == '\r':
				err = t.lead(ctx, p.Wait, field.place, func(ctx context.Context) error { return t.press(ctx, namedKeys["enter"]) })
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
	return SentKey{p.Key}, t.lead(ctx, p.Wait, nil, func(ctx context.Context) error { return t.pressChord(ctx, keys, 0) })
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
		middle = point{X: *p.X, Y: *p.Y}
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
