package driver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"image"
	"image/png"
	"math"

	"golang.org/x/image/draw"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxResizePixels bounds an image that is held decoded, at four bytes each.
const maxResizePixels = 25_000_000

type (
	ScreenshotParams struct {
		Type string `json:"type" default:"browser" enum:"browser"`
		Scope
		FullPage  bool   `json:"full_page,omitempty"`
		Width     int    `json:"width,omitempty" range:"1 5000 pixels"`
		Height    int    `json:"height,omitempty" range:"1 5000 pixels"`
		WHLargest int    `json:"whLargest,omitempty" range:"1 5000 pixels"`
		Path      string `json:"path,omitempty"`
	}
	Screenshot struct {
		Type string `json:"type"`
		File
	}
)

func (p ScreenshotParams) Check() error {
	switch {
	case p.WHLargest > 0 && p.Width+p.Height > 0:
		return errors.New(`give "whLargest", or "width" and "height", not both`)
	case p.FullPage && p.Scope != Scope{}:
		return errors.New(`give "full_page" or an element, not both`)
	case p.Path != "":
		return cmp.Or(checkPath("path", p.Path), p.Scope.Check())
	}
	return p.Scope.Check()
}

func (d *Driver) Screenshot(ctx context.Context, p ScreenshotParams) (Screenshot, error) {
	var picture []byte
	err := d.at(ctx, Selector(p.Scope), func(t *tab, place *reader.Place) (err error) {
		if place.Selector == "" {
			picture, err = t.picture(ctx, engine.Shot{FullPage: p.FullPage})
			return err
		}
		r := reader.New(t.Page, reader.AllFrames)
		defer r.Close(ctx)
		picture, err = r.PictureAt(ctx, place)
		return err
	})
	if err == nil && p.Width+p.Height+p.WHLargest > 0 {
		picture, err = p.resize(picture)
	}
	if err != nil {
		return Screenshot{}, err
	}
	file, err := d.deliver(ctx, p.Path, "image/png", picture)
	return Screenshot{p.Type, file}, err
}

// picture takes a screenshot, and again if the page navigates under it.
func (t *tab) picture(ctx context.Context, shot engine.Shot) (picture []byte, err error) {
	err = t.look(ctx, reader.AllFrames, func(r *reader.Reader) (err error) {
		picture, err = r.Picture(ctx, shot, "")
		return err
	})
	return picture, err
}

// resize keeps the shape unless both sides are given.
func (p ScreenshotParams) resize(picture []byte) ([]byte, error) {
	was, err := png.DecodeConfig(bytes.NewReader(picture))
	if err != nil {
		return nil, err
	}
	scale := cmp.Or(float64(p.Width)/float64(was.Width), float64(p.Height)/float64(was.Height), float64(p.WHLargest)/float64(max(was.Width, was.Height)))
	scaled := func(side int) int { return max(1, int(math.Round(float64(side)*scale))) }
	width, height := cmp.Or(p.Width, scaled(was.Width)), cmp.Or(p.Height, scaled(was.Height))
	if max(was.Width*was.Height, width*height) > maxResizePixels {
		return nil, fault.TooLarge.Errorf("an image of more than %d million pixels cannot be resized; leave out the size, or full_page", maxResizePixels/1_000_000)
	}
	source, err := png.Decode(bytes.NewReader(picture))
	if err != nil {
		return nil, err
	}
	resized := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.BiLinear.Scale(resized, resized.Bounds(), source, source.Bounds(), draw.Src, nil)
	var encoded bytes.Buffer
	err = png.Encode(&encoded, resized)
	return encoded.Bytes(), err
}
