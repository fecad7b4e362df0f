package render

import (
	"bytes"
	"context"
	_ "embed"
	"io"

	cdpio "github.com/chromedp/cdproto/io"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	maxPDFBytes   = 512 << 20
	pdfChunkBytes = 1 << 20
	// maxPrints is how often a page is printed that loads or changes meanwhile.
	maxPrints = 3
)

//go:embed scripts/deafen.mjs
var deafenScript string

// A printer prints one page, as often as it takes. The page is told of the first time only, and not of its end.
type printer struct {
	tab     *Tab
	options *PDFOptions
	params  page.PrintToPDFParams
	longest Length // side of a sheet
	prints  int
}

func newPrinter(tab *Tab, o *PDFOptions) *printer {
	width, height := o.paper()
	return &printer{tab: tab, options: o, longest: min(maxLength, Length(tab.browser.LongestPaper())*inch), params: page.PrintToPDFParams{
		PaperWidth: width.inches(), PaperHeight: height.inches(), Scale: o.Scale, PageRanges: o.PageRanges,
		MarginTop: new(o.Margin.Top.inches()), MarginRight: new(o.Margin.Right.inches()),
		MarginBottom: new(o.Margin.Bottom.inches()), MarginLeft: new(o.Margin.Left.inches()),
		PreferCSSPageSize: &o.PreferCSSPageSize, PrintBackground: &o.PrintBackground,
		DisplayHeaderFooter: &o.DisplayHeaderFooter, HeaderTemplate: o.HeaderTemplate, FooterTemplate: o.FooterTemplate,
		GenerateTaggedPDF: new(o.Tagged == nil || *o.Tagged || o.Outline), GenerateDocumentOutline: &o.Outline,
		TransferMode: "ReturnAsStream",
	}}
}

// print returns a stream that lasts as long as the page.
func (p *printer) print(ctx context.Context) (stream cdpio.StreamHandle, err error) {
	if width, height := p.options.paper(); max(width, height) > p.longest {
		return "", fault.TooLarge.Errorf("this Chrome prints no paper over %.0f inches; lower options.width or options.height", p.longest.inches())
	}
	for p.prints < maxPrints-1 {
		began, err := p.loading(ctx, func() (err error) {
			stream, err = p.stream(ctx, p.params)
			return err
		})
		if err != nil || !began {
			return stream, err
		}
		if err := p.discard(ctx, stream); err != nil {
			return "", err
		}
	}
	return p.stream(ctx, p.params)
}

// loading runs print, waits for whatever that began to load, and reports whether there was any.
// Chrome 156 waits for lazy images, but not for the fonts and backgrounds that only print has.
func (p *printer) loading(ctx context.Context, print func() error) (began bool, err error) {
	before := p.tab.resources.count()
	if err := print(); err != nil {
		return false, err
	}
	// The PDF comes by another way than the page's events, and this answer comes after them.
	if err := p.tab.Evaluate(ctx, "0", nil); err != nil {
		return false, err
	}
	if p.tab.resources.count() == before {
		return false, nil
	}
	return true, p.tab.resources.settle(ctx)
}

func (p *printer) stream(ctx context.Context, params page.PrintToPDFParams) (cdpio.StreamHandle, error) {
	if events := []string{"afterprint", "beforeprint"}; p.prints < len(events) {
		if err := p.deafen(ctx, events[p.prints]); err != nil {
			return "", err
		}
	}
	p.prints++
	printed, err := cdpclient.Call(ctx, p.tab, page.PrintToPDF, params)
	return printed.Stream, err
}

// deafen removes the page's listeners for an event of its window. Only the console's functions can list them.
func (p *printer) deafen(ctx context.Context, event string) error {
	// A page that has broken its own globals throws, and keeps them.
	_, err := cdpclient.Call(ctx, p.tab, runtime.Evaluate, runtime.EvaluateParams{
		Expression:            "(" + engine.Function(deafenScript) + ")(getEventListeners(window), '" + event + "')",
		IncludeCommandLineAPI: new(true),
	})
	return err
}

func (p *printer) discard(ctx context.Context, stream cdpio.StreamHandle) error {
	return p.tab.Call(ctx, cdpio.CommandClose, cdpio.CloseParams{Handle: stream}, nil)
}

// whole prints into memory.
func (p *printer) whole(ctx context.Context, params page.PrintToPDFParams) ([]byte, error) {
	stream, err := p.stream(ctx, params)
	if err != nil {
		return nil, err
	}
	var pdf bytes.Buffer
	if err := copyPDF(p.reader(ctx, stream), func(int) (io.Writer, error) { return &pdf, nil }); err != nil {
		return nil, err
	}
	return pdf.Bytes(), p.discard(ctx, stream)
}

func (p *printer) reader(ctx context.Context, stream cdpio.StreamHandle) func() (cdpio.ReadResult, error) {
	return func() (cdpio.ReadResult, error) {
		return cdpclient.Call(ctx, p.tab, cdpio.Read, cdpio.ReadParams{Handle: stream, Size: pdfChunkBytes})
	}
}

// copyPDF begins the answer only once it has a first chunk, so that a failure until then can be told.
// begin gets the length of a PDF that has no other, or else zero. With that, its caller need not wait for the session's disposal.
func copyPDF(read func() (cdpio.ReadResult, error), begin func(length int) (io.Writer, error)) error {
	var w io.Writer
	for written := 0; ; {
		chunk, err := read()
		if err == nil && !chunk.EOF && len(chunk.Data) < pdfChunkBytes { // Chrome tells of the end only in the next read
			short := chunk.Data
			chunk, err = read()
			chunk.Data = append(short, chunk.Data...)
		}
		switch {
		case err != nil, w != nil:
		case chunk.EOF:
			w, err = begin(len(chunk.Data))
		default:
			w, err = begin(0)
		}
		if err != nil {
			return err
		}
		if written += len(chunk.Data); written > maxPDFBytes {
			return fault.TooLarge.Errorf("the PDF is over %d MiB; print it in parts with options.pageRanges", maxPDFBytes>>20)
		}
		if _, err := w.Write(chunk.Data); err != nil || chunk.EOF {
			return err
		}
	}
}
