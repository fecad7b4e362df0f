// Package pdf reads the text of a PDF with PDFium, which is Chrome's own engine for them.
//
// PDFium runs as WebAssembly, with no files, bounded memory and the caller's deadline, so a hostile document costs only its reader.
package pdf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klippa-app/go-pdfium"
	pdferrors "github.com/klippa-app/go-pdfium/errors"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/responses"
	"github.com/klippa-app/go-pdfium/webassembly"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/browserpool/browserpool/internal/fault"
)

// MediaType is that of a PDF.
const MediaType = "application/pdf"

// docs/reading.md states these.
const (
	// MaxBytes limits a document.
	MaxBytes       = 64 << 20
	maxTextBytes   = 32_000_000
	maxMemoryBytes = 512 << 20
	atOnce         = 2

	wasmPageBytes = 64 << 10
)

// A Document is a whole PDF. It is for one goroutine.
type Document struct {
	Bytes []byte
	pages []Page // once they have been read
}

// A Page is what one page says.
type Page struct {
	Text string
	// Drawn says that it has no text and yet is not blank, as with a scan.
	Drawn bool
}

// engines takes seconds to compile, so it waits for the first PDF. Each document gets a new instance.
var engines = sync.OnceValues(func() (pdfium.Pool, error) {
	return webassembly.Init(webassembly.Config{
		MaxTotal: atOnce, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		RuntimeConfig: wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithCloseOnContextDone(true).WithMemoryLimitPages(maxMemoryBytes / wasmPageBytes),
	})
})

// Pages returns the document's pages. It waits while the node is reading as many PDFs as it does at once.
func (d *Document) Pages(ctx context.Context) (pages []Page, err error) {
	if d.pages != nil {
		return d.pages, nil
	}
	pool, err := engines()
	if err != nil {
		return nil, fmt.Errorf("compile PDFium: %w", err)
	}
	engine, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("start PDFium: %w", err))
	}
	spare := context.AfterFunc(ctx, func() { _ = engine.Kill() }) // either way it is thrown away
	defer func() {
		if spare() {
			_ = engine.Kill()
		}
	}()
	switch pages, err = d.read(engine); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case fault.TooLarge.Is(err):
		return nil, err
	case errors.Is(err, pdferrors.ErrPassword):
		return nil, fault.PageError.Errorf("the PDF needs a password, so its text cannot be read")
	case err != nil:
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fault.PageError.Errorf("the PDF is damaged, or takes over %d MiB to read (%.100s)", maxMemoryBytes>>20, cause)
	}
	d.pages = pages
	return pages, nil
}

func (d *Document) read(engine pdfium.Pdfium) ([]Page, error) {
	opened, err := engine.OpenDocument(&requests.OpenDocument{File: &d.Bytes})
	if err != nil {
		return nil, err
	}
	count, err := engine.FPDF_GetPageCount(&requests.FPDF_GetPageCount{Document: opened.Document})
	if err != nil {
		return nil, err
	}
	pages, length := []Page{}, 0
	for i := range count.PageCount {
		page, err := readPage(engine, requests.FPDF_LoadPage{Document: opened.Document, Index: i})
		if err != nil {
			return nil, fmt.Errorf("page %d: %w", i+1, err)
		}
		if length += len(page.Text) + 1; length > maxTextBytes {
			return nil, fault.TooLarge.Errorf("the PDF has over %d characters of text", maxTextBytes)
		}
		pages = append(pages, page)
	}
	return pages, nil
}

// plain evens out PDFium's line ends, and its marks for a hyphen at the end of a line.
var plain = strings.NewReplacer("\r\n", "\n", "\x02", "-\n", "\uFFFE", "-\n", "\x00", "")

func readPage(engine pdfium.Pdfium, which requests.FPDF_LoadPage) (Page, error) {
	loaded, err := engine.FPDF_LoadPage(&which)
	if err != nil {
		return Page{}, err
	}
	defer engine.FPDF_ClosePage(&requests.FPDF_ClosePage{Page: loaded.Page}) //nolint:errcheck // the instance is thrown away
	page := requests.Page{ByReference: &loaded.Page}
	// What is filled into a form is no part of the page until it is flattened and loaded again.
	flat, err := engine.FPDFPage_Flatten(&requests.FPDFPage_Flatten{Page: page, Usage: requests.FPDFPage_FlattenUsageNormalDisplay})
	if err == nil && flat.Result == responses.FPDFPage_FlattenResultSuccess {
		page = requests.Page{ByIndex: &requests.PageByIndex{Document: which.Document, Index: which.Index}}
	}
	found, err := engine.GetPageText(&requests.GetPageText{Page: page})
	if err != nil {
		return Page{}, err
	}
	if text := strings.TrimSpace(plain.Replace(found.Text)); text != "" {
		return Page{Text: text}, nil
	}
	objects, err := engine.FPDFPage_CountObjects(&requests.FPDFPage_CountObjects{Page: page})
	if err != nil {
		return Page{}, err
	}
	return Page{Drawn: objects.Count > 0}, nil
}
