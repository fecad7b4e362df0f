package reader

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/fault"
)

var errNoCopy = fault.PageError.Errorf("the page is a PDF of which no copy was kept, as in a popup or from a service worker; open its URL with goto or a render")

// PDFText returns the text of a delivered PDF, whether the page shows it or not.
func (r *Reader) PDFText(ctx context.Context, delivery engine.Delivery) (string, error) {
	pages, err := r.pdfPages(ctx, delivery)
	return strings.Join(pages, "\n\n"), err
}

func (r *Reader) pdfPages(ctx context.Context, delivery engine.Delivery) (texts []string, err error) {
	if delivery.PDF == nil {
		return nil, cmp.Or[error](delivery.Unkept, errNoCopy)
	}
	pages, err := delivery.PDF.Pages(ctx)
	if err != nil {
		return nil, err
	}
	var drawn []string
	for i, page := range pages {
		if page.Text != "" {
			texts = append(texts, page.Text)
		} else if page.Drawn {
			drawn = append(drawn, strconv.Itoa(i+1))
		}
	}
	if drawn != nil {
		r.miss(delivery.URL, fmt.Sprintf("it has only pictures, as a scan does, on page %.200s", strings.Join(drawn, ", ")))
	}
	if texts == nil {
		return nil, fault.PageError.Errorf("the PDF has no text, as with a scan; /pdf returns it as it is")
	}
	return texts, nil
}

// standsIn reports whether the page is the empty one that [engine.ShowFiles] puts in the place of a PDF.
func (r *Reader) standsIn(ctx context.Context) (bool, error) {
	if r.top.Delivery().MediaType != pdf.MediaType {
		return false, nil
	}
	err := r.top.Run(ctx, documentScript, &r.top.about)
	return r.top.about.Type != pdf.MediaType, err
}

// writePDF gives a page that stands for a PDF its text, for selectors to find.
func (r *Reader) writePDF(ctx context.Context) error {
	if is, err := r.standsIn(ctx); !is || err != nil {
		return err
	}
	pages, err := r.pdfPages(ctx, r.top.Delivery())
	if err != nil {
		return err
	}
	return r.top.Run(ctx, pagesScript, nil, pages)
}

// drawPDF gives a page that stands for a PDF the pictures of as many of its pages as a shot reaches.
func (r *Reader) drawPDF(ctx context.Context, shot engine.Shot) error {
	if is, err := r.standsIn(ctx); !is || err != nil {
		return err
	}
	delivery := r.top.Delivery()
	if delivery.PDF == nil {
		return cmp.Or[error](delivery.Unkept, errNoCopy)
	}
	var screen struct {
		Width  int     `json:"width"`
		Height float64 `json:"height"`
	}
	if err := r.top.Run(ctx, `() => ({width: Math.round(innerWidth * devicePixelRatio), height: innerHeight})`, &screen); err != nil {
		return err
	}
	reach := screen.Height
	if shot.FullPage {
		reach = engine.MaxSide + 1 // and then it is refused
	} else if shot.Clip != nil {
		reach = min(shot.Clip.Y+shot.Clip.Height, engine.MaxSide)
	}
	var failure error
	err := delivery.PDF.Draw(ctx, screen.Width, func(picture []byte) bool {
		var bottom float64
		failure = r.top.Run(ctx, sheetScript, &bottom, picture)
		return failure == nil && bottom < reach
	})
	return cmp.Or(failure, err)
}
