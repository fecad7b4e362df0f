// Package pdf reads and draws a PDF with PDFium, which is Chrome's own engine for them.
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
	"github.com/klippa-app/go-pdfium/references"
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
	maxMemoryBytes = 512 << 20
	atOnce         = 2

	wasmPageBytes = 64 << 10
)

// A Document is a whole PDF. It is for one goroutine.
type Document struct {
	Bytes []byte
	pages []Page // once they have been read
}

// engines takes seconds to compile, so it waits for the first PDF. Each document gets a new instance.
var engines = sync.OnceValues(func() (pdfium.Pool, error) {
	return webassembly.Init(webassembly.Config{
		MaxTotal: atOnce, FSConfig: wazero.NewFSConfig(), Stdout: io.Discard, Stderr: io.Discard,
		RuntimeConfig: wazero.NewRuntimeConfig().WithCoreFeatures(api.CoreFeaturesV2 | experimental.CoreFeaturesExceptionHandling).
			WithCloseOnContextDone(true).WithMemoryLimitPages(maxMemoryBytes / wasmPageBytes),
	})
})

// open passes the document to work. It waits while the node has as many PDFs open as it does at once.
func (d *Document) open(ctx context.Context, work func(opened) error) error {
	pool, err := engines()
	if err != nil {
		return fmt.Errorf("compile PDFium: %w", err)
	}
	engine, err := pool.GetInstanceWithContext(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("start PDFium: %w", err))
	}
	discard := sync.OnceFunc(func() { _ = engine.Kill() })
	defer discard()
	defer context.AfterFunc(ctx, discard)()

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
