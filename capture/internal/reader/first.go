package reader

import (
	"context"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/fault"
)

// FirstWay returns the text that version 1 of a watch's baseline was made of: what innerText gives
// in the main frame. It must come before other reading, and is empty where that way gave no text or failed.
func (r *Reader) FirstWay(ctx context.Context, wish Wish) (string, error) {
	var found struct {
		Text string `json:"text"`
	}
	if r.top.Delivery().MediaType == pdf.MediaType {
		return "", nil
	}
	err := r.top.Run(ctx, firstScript, &found, wish.Include, wish.Ignore, MaxCharacters)
	if fault.PageError.Is(err) && !engine.Navigated(err) { // a selector is not CSS
		return "", nil
	}
	return found.Text, err
}
