package render

import (
	"context"

	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

// Read passes a reader of the page to read, and again if the page navigates under it.
func (t *Tab) Read(ctx context.Context, frames reader.Frames, read func(*reader.Reader) error) error {
	t.writing = false
	return t.read(ctx, func() error { return t.withReader(ctx, frames, read) })
}

// withReader keeps what the reader has missed, for the result to tell of.
func (t *Tab) withReader(ctx context.Context, frames reader.Frames, read func(*reader.Reader) error) error {
	r := reader.New(t.Page, frames)
	defer r.Close(ctx)
	err := read(r)
	t.missing = r.Missing()
	return err
}

// Incomplete reports whether bestAttempt has gone past a failure.
func (t *Tab) Incomplete() bool { return t.incomplete }

// ShowsPDF reports whether the page's address has led to a PDF.
func (t *Tab) ShowsPDF() bool { return t.Main().Delivery().MediaType == pdf.MediaType }
