package render

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

// PictureType is the media type of a [Picture]'s image.
const PictureType = "image/jpeg"

// docs/watches.md states these.
const (
	maxPictureWidth  = 2560
	maxPictureHeight = 8000
	maxOutlined      = 5000
	// wreckTimeout is the time allowed for a picture after a failure, which may have been that the time was up.
	wreckTimeout = 10 * time.Second
)

var (
	//go:embed scripts/outline.mjs
	outlineModule string
	outlineScript = reader.Link(outlineModule)
)

// A Picture shows a person the top of a page.
type Picture struct {
	Image    []byte    `json:"image" doc:"A JPEG, in base64."`
	Width    float64   `json:"width" doc:"In CSS pixels."`
	Height   float64   `json:"height"`
	Cut      bool      `json:"cut,omitzero" doc:"The page is larger than the picture, or has more elements than are listed."`
	Elements []Outline `json:"elements" doc:"Those that show in it, each after its parent."`
}

// An Outline is an element's place in a Picture.
type Outline struct {
	Selector string  `json:"selector" doc:"It matches no other element of the page."`
	Parent   int     `json:"parent" doc:"The index of the nearest one that holds it, or -1."`
	X        float64 `json:"x"`
	Y        float64 `json:"y"`
	Width    float64 `json:"width"`
	Height   float64 `json:"height"`
	Text     string  `json:"text" doc:"Its first words."`
	Floats   bool    `json:"floats,omitzero" doc:"It is, or is in, a banner or a dialog that hides what is behind it."`
}

// Picture draws the page as it stands, with its Elements if outlined is set.
func (t *Tab) Picture(ctx context.Context, outlined bool) (*Picture, error) {
	var size struct {
		Width   float64 `json:"width"`
		Height  float64 `json:"height"`
		Density float64 `json:"density"`
	}
	const measure = `() => ({
		width: Math.max(document.scrollingElement?.scrollWidth ?? 0, innerWidth),
		height: Math.max(document.scrollingElement?.scrollHeight ?? 0, innerHeight), density: devicePixelRatio})`
	if err := t.Run(ctx, measure, &size); err != nil {
		return nil, err
	}
	p := &Picture{Width: min(size.Width, maxPictureWidth), Height: min(size.Height, maxPictureHeight)}
	r := reader.New(t.Page, reader.AllFrames)
	defer r.Close(ctx)
	var err error
	p.Image, err = r.Picture(ctx, engine.Shot{Format: "jpeg", Quality: new(int64(70)), Clip: &engine.Box{Width: p.Width, Height: p.Height, Scale: 1 / max(size.Density, 1)}}, "")
	if err == nil && outlined && !t.ShowsPDF() {
		err = t.Run(ctx, outlineScript, &p.Elements, p.Width, p.Height, maxOutlined)
	}
	if err != nil {
		return nil, err
	}
	p.Cut = size.Width > p.Width || size.Height > p.Height || len(p.Elements) == maxOutlined
	return p, nil
}

// Wreck is [Tab.Picture] for a page that has failed, even by running out of time. It stops the page's loading.
// It returns nil if the site has shown nothing, the page cannot be drawn, or the work has been cancelled.
func (t *Tab) Wreck(ctx context.Context, outlined bool) *Picture {
	if !t.HasDocument() || errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wreckTimeout)
	defer cancel()
	if err := t.Failure(ctx); err != nil && !engine.CutShort(err) {
		return nil
	}
	// Chrome holds commands back while a navigation is under way.
	if t.Call(ctx, page.CommandStopLoading, nil, nil) != nil {
		return nil
	}
	picture, _ := t.Picture(ctx, outlined) // the failure to tell of is the page's
	return picture
}
