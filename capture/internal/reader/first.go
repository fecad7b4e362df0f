package reader

import (
	"context"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/fault"
)

// FirstWay returns the text that version 1 of a watch's baseline was made of: what innerText gives in the main frame.
// It must come before other reading, and is empty where that way gave no text or failed. recoded
// says that the page is a PDF or has been through [Reader.Mend], so that the result is not what it once was.
func (r *Reader) FirstWay(ctx context.Context, wish Wish) (text string, recoded bool, err error) {
	delivery := r.top.Delivery()
	if delivery.MediaType == pdf.MediaType {
		return "", true, nil
	}
	err = r.top.Run(ctx, firstScript, &text, wish.Include, wish.Ignore, MaxCharacters)
	if fault.PageError.Is(err) && !engine.Navigated(err) { // a selector is not CSS
		return "", false, nil
	}
	if err != nil || delivery.Charset != "" || isASCII(text) {
		return text, false, err
	}
	err = r.top.Run(ctx, documentScript, &r.top.about)
	return text, r.top.about.plain(), err
}
