package engine

import (
	"cmp"
	"context"
	"math"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxPixels keeps one image's memory in Chrome to about 400 MB.
const maxPixels = 100_000_000

// MaxSide is the longest side of any image, and maxSide that which each format holds.
const MaxSide = 65_500

var maxSide = map[string]float64{"png": MaxSide, "jpeg": MaxSide, "webp": 16_383}

// A Box is a part of a page, in CSS pixels from its top left corner.
type Box struct {
	X      float64 `json:"x" minimum:"0"`
	Y      float64 `json:"y" minimum:"0"`
	Width  float64 `json:"width" minimum:"1"`
	Height float64 `json:"height" minimum:"1"`
	Scale  float64 `json:"scale,omitzero" minimum:"0.01" maximum:"10" doc:"Resizes the image."`
}

// A Shot says what picture to take. The zero value is a PNG of the viewport.
type Shot struct {
	Format         string // png, jpeg or webp
	Quality        *int64
	FullPage       bool
	Clip           *Box
	WithinViewport bool // of a Clip, draw only what is on screen
	Fast           bool // compress less
}

// Screenshot returns an image of the page.
func (p *Page) Screenshot(ctx context.Context, shot Shot) ([]byte, error) {
	format := cmp.Or(shot.Format, "png")
	params := page.CaptureScreenshotParams{Format: page.CaptureScreenshotFormat(format), Quality: shot.Quality, OptimizeForSpeed: &shot.Fast}
	if shot.FullPage {
		metrics, err := cdpclient.Call(ctx, p, page.GetLayoutMetrics, cdp.Empty{})
		if err != nil {
			return nil, err
		}
		shot.Clip = &Box{Width: math.Ceil(metrics.CSSContentSize.Width), Height: math.Ceil(metrics.CSSContentSize.Height)}
	}
	if clip := shot.Clip; clip != nil {
		var density float64
		if err := p.Run(ctx, "() => devicePixelRatio", &density); err != nil {
			return nil, err
		}
		scale := cmp.Or(clip.Scale, 1)
		if err := CheckImage(format, clip.Width*scale*density, clip.Height*scale*density); err != nil {
			return nil, err
		}
		params.Clip = &page.Viewport{X: clip.X, Y: clip.Y, Width: clip.Width, Height: clip.Height, Scale: scale}
		params.CaptureBeyondViewport = new(!shot.WithinViewport)
	}
	image, err := cdpclient.Call(ctx, p, page.CaptureScreenshot, params)
	if err == nil && len(image.Data) == 0 {
		err = fault.TooLarge.Errorf("Chrome could not encode the image as %s; take a smaller part, or use png", format)
	}
	return image.Data, err
}

// CheckImage refuses a size, in the image's own pixels, that is over a limit.
func CheckImage(format string, width, height float64) error {
	switch {
	case min(width, height) < 1:
		return fault.BadRequest.Errorf("the image would be under one pixel wide or high; raise its scale")
	case width*height > maxPixels || max(width, height) > maxSide[format]:
		return fault.TooLarge.Errorf("the image would be %.0f by %.0f pixels, and a %s may have %.0f on a side and %d million in all; clip it, or lower deviceScaleFactor",
			width, height, format, maxSide[format], maxPixels/1_000_000)
	}
	return nil
}
