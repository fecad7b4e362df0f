package driver

import (
	"context"
	_ "embed"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

//go:embed scripts/page.mjs
var pageModule string

var pageScript = reader.Link(pageModule)

// maxElementText is in characters.
const maxElementText = 10_000

// read runs one operation of the page script, and again if the page navigates under it.
func (t *tab) read(ctx context.Context, result any, operation string, params any) error {
	return engine.Poll(ctx, func() (bool, error) { return true, t.Run(ctx, pageScript, result, operation, params) })
}

// ask is read on the active tab.
func ask[R any](ctx context.Context, d *Driver, operation string, params any) (result R, err error) {
	t, err := d.tab(ctx)
	if err == nil {
		err = t.read(ctx, &result, operation, params)
	}
	return result, err
}

type (
	PageInfo struct {
		URL        string `json:"url"`
		Title      string `json:"title"`
		ReadyState string `json:"ready_state"`
		Viewport   size   `json:"viewport"`
		Document   size   `json:"document"`
		Scroll     point  `json:"scroll"`
	}
	size struct {
		Width  float64 `json:"width"`
		Height float64 `json:"height"`
	}
	point = reader.Point
)

func (d *Driver) GetPageInfo(ctx context.Context, _ None) (PageInfo, error) {
	return ask[PageInfo](ctx, d, "info", nil)
}

type (
	Element struct {
		Tag         string            `json:"tag"`
		Text        string            `json:"text"`
		Value       *string           `json:"value,omitempty"`
		Attributes  map[string]string `json:"attributes"`
		BoundingBox engine.Box        `json:"bounding_box"`
		Visible     bool              `json:"visible"`
	}
	GetElementsParams struct {
		Selector
		Limit int `json:"limit" default:"20" range:"1 1000"`
	}
	// Elements are the first Count of the Total that there are.
	Elements[E any] struct {
		Count    int `json:"count"`
		Total    int `json:"total"`
		Elements []E `json:"elements"`
	}
)

func (d *Driver) GetElement(ctx context.Context, p Selector) (Element, error) {
	found, err := d.GetElements(ctx, GetElementsParams{p, 1})
	if err == nil && len(found.Elements) == 0 {
		err = p.missing()
	}
	if err != nil {
		return Element{}, err
	}
	return found.Elements[0], nil
}

func (d *Driver) GetElements(ctx context.Context, p GetElementsParams) (result Elements[Element], err error) {
	err = d.at(ctx, p.Selector, func(t *tab, place *reader.Place) (err error) {
		r := reader.New(t.Page, reader.AllFrames)
		defer r.Close(ctx)
		var found Elements[struct {
			Element
			Passage reader.Passage `json:"passage"`
		}]
		if err := r.Mend(ctx); err != nil {
			return err
		}
		r.Enter(place)
		if err := operate(ctx, place, &found, "elements", p); err != nil {
			return err
		}
		result = Elements[Element]{found.Count, found.Total, make([]Element, len(found.Elements))}
		for i, e := range found.Elements {
			if e.Text, err = r.Complete(ctx, e.Passage); err != nil {
				return err
			}
			if e.BoundingBox, err = place.Bounds(ctx, e.BoundingBox); err != nil {
				return err
			}
			e.Text, e.Visible = reader.Cut(e.Text, maxElementText), e.Visible && !place.Hidden
			result.Elements[i] = e.Element
		}
		return nil
	})
	return result, err
}

type (
	GetControlsParams struct {
		VisibleOnly bool `json:"visible_only" default:"true"`
	}
	// A Control is something to click or type in. X and Y are its middle, in the viewport.
	Control struct {
		Tag      string  `json:"tag"`
		Type     string  `json:"type,omitempty"`
		Text     string  `json:"text"`
		Href     string  `json:"href,omitempty"`
		Selector string  `json:"selector"`
		X        float64 `json:"x"`
		Y        float64 `json:"y"`
		W        float64 `json:"w"`
		H        float64 `json:"h"`
		Visible  bool    `json:"visible"`
	}
)

func (d *Driver) GetControls(ctx context.Context, p GetControlsParams) (Elements[Control], error) {
	return ask[Elements[Control]](ctx, d, "controls", p)
}

type (
	GetStyleParams struct {
		Selector
		Properties []string `json:"properties,omitempty"`
	}
	Style struct {
		Selector
		Properties map[string]string `json:"properties"`
	}
)

func (d *Driver) GetStyle(ctx context.Context, p GetStyleParams) (Style, error) {
	if len(p.Properties) == 0 {
		p.Properties = []string{"display", "visibility", "color", "background-color"}
	}
	var values map[string]string
	err := d.at(ctx, p.Selector, func(_ *tab, place *reader.Place) error { return operate(ctx, place, &values, "style", p) })
	if err == nil && values == nil {
		err = p.missing()
	}
	return Style{p.Selector, values}, err
}
