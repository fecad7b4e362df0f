// Package pdf reads and draws a PDF with PDFium, which is Chrome's own engine for them.
//
// PDFium runs as WebAssembly, with no files, bounded memory and the caller's deadline, so a hostile document costs only its reader.
package pdf

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/responses"

	"github.com/browserpool/browserpool/internal/fault"
)

// MediaType is that of a PDF.
const MediaType = "application/pdf"

// MaxBytes limits a document.
const MaxBytes = 64 << 20

// A Document is a whole PDF. It is for one goroutine.
type Document struct {
	Bytes []byte
	pages []Page // once they have been read
}

// open passes the document to work.
func (d *Document) open(ctx context.Context, work func(opened) error) error {
	return withInstance(ctx, func(engine pdfium.Pdfium) error { return d.openIn(ctx, engine, work) })
}

func (d *Document) openIn(ctx context.Context, engine pdfium.Pdfium, work func(opened) error) error {
	document, err := engine.OpenDocument(&requests.OpenDocument{File: &d.Bytes})
	var count *responses.FPDF_GetPageCount
	if err == nil {
		count, err = engine.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: document.Document})
	}
	if err == nil {
		err = work(opened{engine, document.Document, count.PageCount})
	}
	switch {
	case err == nil, fault.TooLarge.Is(err):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, pdferrors.ErrPassword):
		return fault.PageError.Errorf("the PDF needs a password; /pdf returns it as it is")
	default:
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return fault.PageError.Errorf("the PDF is damaged, or takes over %d MiB to read (%.100s)", maxMemoryBytes>>20, cause)
	}
}

type opened struct {
	pdfium.Pdfium
	document references.FPDF_DOCUMENT
	count    int
}

// page returns one with what is filled into its forms, which is no part of it until it is flattened and loaded again.
func (o opened) page(index int) (requests.Page, error) {
	loaded, err := o.FPDF_LoadPage(&requests.FPDF_LoadPage{Document: o.document, Index: index})
	if err != nil {
		return requests.Page{}, fmt.Errorf("page %d: %w", index+1, err)
	}
	// A page that cannot be flattened is still worth reading.
	_, _ = o.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: requests.Page{ByReference: &loaded.Page}, Usage: requests.FPDFPage_FlattenUsageNormalDisplay})
	_, err = o.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page})
	return requests.Page{ByIndex: &requests.PageByIndex{Document: o.document, Index: index}}, err
}
