package render

import (
	"context"

	"github.com/browserpool/browserpool/capture/internal/reader"
)

// Read passes a reader of the page to read, and again if the page navigates under it.
func (t *Tab) Read(ctx context.Context, frames reader.Frames, read func(*reader.Reader) error) error {
	t.writing = false
	return t.read(ctx, func() error {
		r := reader.New(t.Page, frames)
		defer r.Close(ctx)
		return read(r)
	})
}
