package render

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	minScale = 0.1

	inch       Length = 96
	millimetre        = inch / 25.4
	maxLength         = 2000 * inch
)

// papers are widths and heights.
var papers = map[string][2]Length{
	"letter": {8.5 * inch, 11 * inch}, "legal": {8.5 * inch, 14 * inch}, "tabloid": {11 * inch, 17 * inch}, "ledger": {17 * inch, 11 * inch},
	"a0": {841 * millimetre, 1189 * millimetre}, "a1": {594 * millimetre, 841 * millimetre}, "a2": {420 * millimetre, 594 * millimetre},
	"a3": {297 * millimetre, 420 * millimetre}, "a4": {210 * millimetre, 297 * millimetre}, "a5": {148 * millimetre, 210 * millimetre},
	"a6": {105 * millimetre, 148 * millimetre},
}

// PDF asks for a page as it would be printed.
type PDF struct {
	Load
	Options PDFOptions `json:"options,omitzero"`
}

// PDFOptions are those of Puppeteer's pdf, and fullPage.
type PDFOptions struct {
	Format              string   `json:"format,omitzero" default:"Letter" doc:"Letter, Legal, Tabloid, Ledger or A0 to A6. It beats width and height."`
	Width               Length   `json:"width,omitzero" doc:"Pixels, or a length such as 210mm, in px, in, cm or mm."`
	Height              Length   `json:"height,omitzero"`
	Margin              Margin   `json:"margin,omitzero" doc:"None by default."`
	Landscape           bool     `json:"landscape,omitzero"`
	FullPage            bool     `json:"fullPage,omitzero" doc:"One sheet, as tall as the page. 100vh stays the height of the paper that is asked for."`
	Scale               float64  `json:"scale,omitzero" minimum:"0.1" maximum:"2" default:"1"`
	PageRanges          string   `json:"pageRanges,omitzero" pattern:"^[0-9, -]*$" doc:"Such as 1-5, 8."`
	PreferCSSPageSize   bool     `json:"preferCSSPageSize,omitzero" doc:"Let the page's @page rule choose the paper."`
	PrintBackground     bool     `json:"printBackground,omitzero"`
	OmitBackground      bool     `json:"omitBackground,omitzero" doc:"Transparent where the page has no background."`
	DisplayHeaderFooter bool     `json:"displayHeaderFooter,omitzero"`
	HeaderTemplate      string   `json:"headerTemplate,omitzero" doc:"HTML. Elements of the classes date, title, url, pageNumber and totalPages are filled in. Its images, fonts and style sheets are loaded."`
	FooterTemplate      string   `json:"footerTemplate,omitzero"`
	Tagged              *bool    `json:"tagged,omitzero" default:"true" doc:"Add the structure that screen readers use."`
	Outline             bool     `json:"outline,omitzero" doc:"Add bookmarks for the headings."`
	WaitForFonts        *bool    `json:"waitForFonts,omitzero" default:"true"`
	Timeout             *float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" default:"30000" doc:"For the printing, in milliseconds; 0 means none."`
}

// A Margin is the space round each sheet.
type Margin struct {
	Top    Length `json:"top,omitzero"`
	Right  Length `json:"right,omitzero"`
	Bottom Length `json:"bottom,omitzero"`
	Left   Length `json:"left,omitzero"`
}

// A Length is in CSS pixels. It is written as their number, or as text with a unit.
type Length float64

var lengthText = regexp.MustCompile(`^\s*([0-9.]+)\s*(px|in|cm|mm|)\s*$`)

// Schema describes both forms.
func (Length) Schema(huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeNumber}, &huma.Schema{Type: huma.TypeString})
}

// UnmarshalJSON takes both forms.
func (l *Length) UnmarshalJSON(data []byte) error {
	var text string
	err := json.Unmarshal(data, (*float64)(l))
	if json.Unmarshal(data, &text) == nil {
		if parts := lengthText.FindStringSubmatch(strings.ToLower(text)); parts != nil {
			var number float64
			number, err = strconv.ParseFloat(parts[1], 64)
			*l = Length(number) * map[string]Length{"": 1, "px": 1, "in": inch, "cm": 10 * millimetre, "mm": millimetre}[parts[2]]
		}
	}
	if err != nil || *l < 0 || *l > maxLength {
		return errors.New("expected a number of pixels, or a length such as 2.5cm in px, in, cm or mm, from 0 to 2000in")
	}
	return nil
}

func (l Length) inches() float64 { return float64(l / inch) }

// paper returns the sheet's size as it is held.
func (o *PDFOptions) paper() (width, height Length) {
	size, named := papers[strings.ToLower(o.Format)]
	if !named {
		size = [2]Length{cmp.Or(o.Width, papers["letter"][0]), cmp.Or(o.Height, papers["letter"][1])}
	}
	if o.Landscape {
		return size[1], size[0]
	}
	return size[0], size[1]
}

// Validate refuses what can be refused without a browser, beyond what the schema does.
func (p *PDF) Validate() error {
	o := &p.Options
	if _, known := papers[strings.ToLower(o.Format)]; !known && o.Format != "" {
		return fault.BadRequest.Errorf(`field "options.format": %.64q is not known; use %s`, o.Format, strings.Join(slices.Sorted(maps.Keys(papers)), ", "))
	}
	switch width, height := o.paper(); {
	case min(width, height) < 1:
		return fault.BadRequest.Errorf(`fields "options.width" and "options.height" must each be at least one pixel`)
	case min(width-o.Margin.Left-o.Margin.Right, height-o.Margin.Top-o.Margin.Bottom) < 1:
		return fault.BadRequest.Errorf(`field "options.margin" leaves no room on the paper; make it smaller`)
	}
	return cmp.Or(p.Load.Validate(), checkDensity(p.screen()))
}

func (p *PDF) capture(ctx context.Context, tab *Tab, out *output) error {
	if delivery := tab.Main().Delivery(); delivery.PDF != nil {
		return out.write(ctx, pdf.MediaType, delivery.PDF.Bytes)
	} else if delivery.Unkept != nil {
		return delivery.Unkept
	}
	o := p.Options // a copy, whose templates are rewritten
	printing, cancel := engine.Within(ctx, limit(o.Timeout), "the page's fonts and its printing; raise options.timeout")
	defer cancel()
	if err := o.prepare(printing, tab); err != nil {
		return err
	}
	printer := newPrinter(tab, &o)
	if o.FullPage {
		sheet, err := printer.printOneSheet(printing)
		if err != nil {
			return err
		}
		return out.write(ctx, pdf.MediaType, sheet)
	}
	stream, err := printer.print(printing)
	if err != nil {
		return err
	}
	return copyPDF(printer.reader(ctx, stream), func(length int) (io.Writer, error) { return out.start(ctx, pdf.MediaType, length) })
}

func (o *PDFOptions) prepare(ctx context.Context, tab *Tab) error {
	if (o.WaitForFonts == nil || *o.WaitForFonts) && !tab.incomplete {
		err := engine.Poll(ctx, func() (loaded bool, err error) {
			err = tab.Run(ctx, `() => document.fonts.status === "loaded"`, &loaded)
			return loaded, err
		})
		if err != nil {
			return err
		}
	}
	if o.OmitBackground {
		if err := tab.clearBackground(ctx); err != nil {
			return err
		}
	}
	if err := o.inlineTemplates(ctx, tab); err != nil {
		return err
	}
	return tab.awaitLoads(ctx)
}
