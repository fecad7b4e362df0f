package render

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	maxScrolls  = 100
	scrollPause = 100 * time.Millisecond

	maxClipReach = 10_000_000 // CSS pixels
	minDensity   = 0.001
)

//go:embed scripts/scroll.mjs
var scrollScript string

// Screenshot asks for an image of a page.
type Screenshot struct {
	Load
	Options    ScreenshotOptions `json:"options,omitzero"`
	Selector   string            `json:"selector,omitzero" maxLength:"10000" doc:"Only the first visible element that matches this."`
	ScrollPage bool              `json:"scrollPage,omitzero" doc:"Scroll down the page first, 100 screens at most, to load what is lazy."`
}

// ScreenshotOptions are those of Puppeteer's screenshot.
type ScreenshotOptions struct {
	Type             string      `json:"type,omitzero" enum:"png,jpeg,webp" default:"png"`
	Quality          *int64      `json:"quality,omitzero" minimum:"0" maximum:"100" doc:"For jpeg and webp."`
	FullPage         bool        `json:"fullPage,omitzero" doc:"The whole page, not just the viewport."`
	Clip             *engine.Box `json:"clip,omitzero" doc:"A part of the page, in CSS pixels."`
	OmitBackground   bool        `json:"omitBackground,omitzero" doc:"Transparent where the page has no background. Not for jpeg."`
	Encoding         string      `json:"encoding,omitzero" enum:"binary,base64" default:"binary"`
	OptimizeForSpeed bool        `json:"optimizeForSpeed,omitzero" doc:"Compress less."`
	BeyondViewport   *bool       `json:"captureBeyondViewport,omitzero" doc:"False draws only what is on screen of a clip or an element."`
	FromSurface      bool        `json:"fromSurface,omitzero" enum:"true" doc:"A headless browser has nothing else."`
}

func (o ScreenshotOptions) format() string { return cmp.Or(o.Type, "png") }

// Validate refuses what can be refused without a browser, beyond what the schema does.
func (s *Screenshot) Validate() error {
	o, screen := s.Options, s.screen()
	switch err := cmp.Or(s.Load.Validate(), checkDensity(screen)); {
	case err != nil:
		return err
	case o.Quality != nil && o.format() == "png":
		return fault.BadRequest.Errorf(`field "options.quality" is not for png; set "options.type" to jpeg or webp`)
	case o.Clip != nil && (o.FullPage || s.Selector != ""):
		return fault.BadRequest.Errorf(`field "options.clip" cannot go with "options.fullPage" or "selector"; choose one`)
	case o.Clip != nil && max(o.Clip.X+o.Clip.Width, o.Clip.Y+o.Clip.Height) > maxClipReach:
		return fault.BadRequest.Errorf(`field "options.clip" must lie within %d pixels of the page's corner`, maxClipReach)
	case o.Clip == nil && s.Selector == "" && screen != nil:
		scale := cmp.Or(screen.Scale, 1)
		return engine.CheckImage(o.format(), float64(screen.Width)*scale, float64(screen.Height)*scale)
	}
	return nil
}

func checkDensity(screen *Viewport) error {
	if screen != nil && screen.Scale > 0 && screen.Scale < minDensity {
		return fault.BadRequest.Errorf(`field "viewport.deviceScaleFactor" must be at least %v`, minDensity)
	}
	return nil
}

func (s *Screenshot) capture(ctx context.Context, tab *Tab, out *output) error {
	o := s.Options
	shot := engine.Shot{Format: o.format(), Quality: o.Quality, FullPage: o.FullPage, Clip: o.Clip, Fast: o.OptimizeForSpeed}
	shot.WithinViewport = !o.FullPage && o.BeyondViewport != nil && !*o.BeyondViewport
	if s.ScrollPage {
		if err := tab.scroll(ctx); err != nil {
			return err
		}
	}
	if o.OmitBackground && o.format() != "jpeg" {
		if err := tab.clearBackground(ctx); err != nil {
			return err
		}
	}
	if err := tab.awaitLoads(ctx); err != nil {
		return err
	}
	var image []byte
	err := tab.withReader(ctx, reader.AllFrames, func(r *reader.Reader) (err error) {
		image, err = r.Picture(ctx, shot, s.Selector)
		return err
	})
	switch {
	case err != nil:
		return err
	case o.Encoding == "base64":
		return out.write(ctx, mediaText, base64.StdEncoding.AppendEncode(nil, image))
	default:
		return out.write(ctx, "image/"+o.format(), image)
	}
}

func (t *Tab) clearBackground(ctx context.Context) error {
	return t.Call(ctx, emulation.CommandSetDefaultBackgroundColorOverride, jsontext.Value(`{"color":{"r":0,"g":0,"b":0,"a":0}}`), nil)
}

// scroll shows each screen of the page in turn, and goes back to the top.
func (t *Tab) scroll(ctx context.Context) error {
	for screen, more := 1, true; more && screen <= maxScrolls; screen++ {
		if err := t.Run(ctx, scrollScript, &more, screen); err != nil {
			return err
		}
		if err := wait.Sleep(ctx, scrollPause); err != nil {
			return err
		}
	}
	if err := t.quietIfPossible(ctx); err != nil {
		return err
	}
	return t.Run(ctx, scrollScript, nil, 0)
}
