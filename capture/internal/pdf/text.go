package pdf

import (
	"context"
	"strings"

	"github.com/klippa-app/go-pdfium/requests"

	"github.com/browserpool/browserpool/internal/fault"
)

const maxTextBytes = 32_000_000

// A Page is what one page says.
type Page struct {
	Text string
	// Drawn says that it has no text and yet is not blank, as with a scan.
	Drawn bool
}

// Pages returns the document's pages.
func (d *Document) Pages(ctx context.Context) ([]Page, error) {
	if d.pages != nil {
		return d.pages, nil
	}
	err := d.open(ctx, func(o opened) error {
		pages, length := []Page{}, 0
		for i := range o.count {
			page, err := o.read(i)
			if err != nil {
				return err
			}
			if length += len(page.Text) + 1; length > maxTextBytes {
				return fault.TooLarge.Errorf("the PDF has over %d characters of text", maxTextBytes)
			}
			pages = append(pages, page)
		}
		d.pages = pages
		return nil
	})
	return d.pages, err
}

// plain evens out PDFium's line ends, and its marks for a hyphen at the end of a line.
var plain = strings.NewReplacer("\r\n", "\n", "\x02", "-\n", "\uFFFE", "-\n", "\x00", "")

func (o opened) read(index int) (Page, error) {
	page, err := o.page(index)
	if err != nil {
		return Page{}, err
	}
	found, err := o.GetPageText(&requests.GetPageText{Page: page})
	if err != nil {
		return Page{}, err
	}
	if text := strings.TrimSpace(plain.Replace(found.Text)); text != "" {
		return Page{Text: text}, nil
	}
	objects, err := o.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil {
		return Page{}, err
	}
	return Page{Drawn: objects.Count > 0}, nil
}
