package driver

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

// look passes a reader of the tab to read, and again if the page navigates under it.
func (t *tab) look(ctx context.Context, frames reader.Frames, read func(*reader.Reader) error) error {
	return engine.Poll(ctx, func() (bool, error) {
		r := reader.New(t.Page, frames)
		defer r.Close(ctx)
		return true, read(r)
	})
}

// look is that of the active tab.
func (d *Driver) look(ctx context.Context, frames reader.Frames, read func(*tab, *reader.Reader) error) error {
	t, err := d.tab(ctx)
	if err != nil {
		return err
	}
	return t.look(ctx, frames, func(r *reader.Reader) error { return read(t.tab, r) })
}

// text returns what the active tab says, and what is missing from that.
func (d *Driver) text(ctx context.Context, frames reader.Frames, wish reader.Wish) (text string, missing []reader.Part, err error) {
	err = d.look(ctx, frames, func(t *tab, r *reader.Reader) (err error) {
		defer func() { missing = r.Missing() }()
		if d.diverted != nil {
			text, err = r.PDFText(ctx, *d.diverted)
			return err
		}
		r.Doubt()
		page, err := r.Text(ctx, wish)
		text = page.Text
		return err
	})
	return text, missing, err
}

type (
	GetTextParams struct {
		Limit  int    `json:"limit" default:"10000" range:"1 10000000 characters"`
		Frames string `json:"frames" default:"all" enum:"all|same-site|none"`
	}
	PageText struct {
		Text    string        `json:"text"`
		Length  int           `json:"length"` // of all of it
		Missing []reader.Part `json:"missing,omitempty"`
	}
	PageHTML struct {
		HTML   string `json:"html"`
		Length int    `json:"length"`
	}
)

func (d *Driver) GetText(ctx context.Context, p GetTextParams) (PageText, error) {
	text, missing, err := d.text(ctx, reader.Frames(p.Frames), reader.Wish{})
	return PageText{reader.Cut(text, p.Limit), utf8.RuneCountInString(text), missing}, err
}

// HasText leaves out fields that can be typed over, or a wait for what a search finds would end at what was typed.
func (d *Driver) HasText(ctx context.Context, p Text) (bool, error) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, frames := range []reader.Frames{reader.NoFrames, reader.AllFrames} { // a busy frame takes seconds
		text, _, err := d.text(ctx, frames, reader.Wish{Untyped: true})
		if has := strings.Contains(squeeze(text), squeeze(p.Text)); has || err != nil {
			return has, err
		}
	}
	return false, nil
}

func (d *Driver) GetHTML(ctx context.Context, _ None) (page PageHTML, err error) {
	err = d.look(ctx, reader.NoFrames, func(_ *tab, r *reader.Reader) (err error) {
		page.HTML, err = r.HTML(ctx)
		return err
	})
	page.Length = utf8.RuneCountInString(page.HTML)
	return page, err
}
