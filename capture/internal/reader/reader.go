// Package reader reads a page as a person sees it. Renders, scripts and watches all read through it, so they agree.
//
// What it returns is all that the page shows, with open shadow trees and frames in place, or else [Reader.Missing] says what is not.
package reader

import (
	"context"
	"slices"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// MaxCharacters limits a result.
	MaxCharacters = 32_000_000
	// maxMissing bounds the list of what is missing.
	maxMissing = 100
)

// Frames says which of a page's frames are read.
type Frames string

// The choices. The zero value is AllFrames.
const (
	AllFrames Frames = "all"
	SameSite  Frames = "same-site"
	NoFrames  Frames = "none"
)

// A Part is a frame, or a page of a PDF, whose text is not all in the result.
type Part struct {
	URL    string `json:"url"`
	Reason string `json:"reason"`
}

// A Reader is for one goroutine, and for one look at a page: it remembers the frames that it has found.
type Reader struct {
	page   *engine.Page
	frames Frames
	top    *view

	missing []Part
	stalled []engine.Frame // those that gave no answer
	altered []engine.Frame // those that have something to undo
}

// New returns a Reader, which the caller must Close.
func New(page *engine.Page, frames Frames) *Reader {
	r := &Reader{page: page, frames: frames}
	r.top = &view{Frame: page.Main(), reader: r}
	return r
}

// Close undoes what the Reader has done to the page.
func (r *Reader) Close(ctx context.Context) {
	for _, frame := range r.altered {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), framePatience)
		_ = frame.Run(ctx, `() => globalThis.undo?.splice(0).reverse().forEach((undo) => undo())`, nil) // the frame may have gone
		cancel()
	}
}

func (r *Reader) alter(frame engine.Frame) {
	if !slices.Contains(r.altered, frame) {
		r.altered = append(r.altered, frame)
	}
}

// Missing lists what the Reader has met and could not read whole.
func (r *Reader) Missing() []Part { return r.missing }

// Doubt adds the page's own document to what is missing, unless it came whole. It is for a caller who reads such a page all the same.
func (r *Reader) Doubt() {
	if d := r.top.Delivery(); d.Failure != "" && !d.Abandoned || d.Pending {
		r.miss(d.URL, flawOf(d))
	}
}

func (r *Reader) miss(address, reason string) {
	if part := (Part{address[:min(len(address), maxURLBytes)], reason}); len(r.missing) < maxMissing && !slices.Contains(r.missing, part) {
		r.missing = append(r.missing, part)
	}
}

func tooLarge(most int) error {
	return fault.TooLarge.Errorf("the result would have over %d characters; take parts of the page with /scrape", most)
}
