package render

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"regexp"
	"strconv"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// In print the viewport is the sheet, so a page that is sized by it grows with its paper. fullPage first holds such
// sizes at what they are on ordinary paper. No layout on screen has the sheet's margins, its media queries and
// Chrome's shrinking of a wide page, so the height from there is only the start of a search by trial prints.

const (
	// leastScreen is the height of the content of the shortest sheet.
	leastScreen = 600
	tallScreen  = 16_383
	// slack is how much taller than its content a sheet may be.
	slack Length = 16
	point        = inch / 72
)

var (
	//go:embed scripts/hold.mjs
	holdScript string
	//go:embed scripts/paper.mjs
	paperScript string

	// Chrome compresses a PDF's streams, and not its objects. It escapes a line break in any text.
	mediaBox  = regexp.MustCompile(`\n/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]`)
	sheetMark = []byte("<</Type /Page\n")

	errUnsteady = fault.PageError.Errorf("the page kept changing its size, and so did not fit on one sheet; wait until it is complete, or leave out options.fullPage")
)

// printOneSheet returns the whole PDF, since only that shows how many sheets it has.
func (p *printer) printOneSheet(ctx context.Context) ([]byte, error) {
	// The page's media queries then change once, and not for each print.
	if err := p.tab.Call(ctx, emulation.CommandSetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: cmp.Or(p.tab.load.MediaType, "print")}, nil); err != nil {
		return nil, err
	}
	width, height, err := p.choosePaper(ctx)
	if err != nil {
		return nil, err
	}
	for range maxPrints {
		var guess, least Length
		_, err := p.loading(ctx, func() (err error) {
			guess, least, err = p.hold(ctx, width, height)
			return err
		})
		if err == nil {
			_, err = p.loading(ctx, func() error { return p.fit(ctx, width, guess, least) })
		}
		if err != nil {
			return nil, err
		}
		params := p.params
		params.PageRanges = ""
		if pdf, err := p.whole(ctx, params); err != nil || bytes.Count(pdf, sheetMark) == 1 {
			return pdf, err
		}
	}
	return nil, errUnsteady
}

// choosePaper returns the size of the first sheet of an ordinary print, which the page's @page rules have a say in.
func (p *printer) choosePaper(ctx context.Context) (width, height Length, err error) {
	preferred := *p.params.PreferCSSPageSize
	// From here on a rule gives the size, so that media queries go on seeing the ordinary paper.
	p.params.PreferCSSPageSize = new(true)
	var first []byte
	_, err = p.loading(ctx, func() (err error) {
		first, err = p.whole(ctx, p.trial("1"))
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	box := mediaBox.FindSubmatch(first)
	if box == nil {
		return 0, 0, fault.PageError.Errorf("Chrome's PDF does not say its size; leave out options.fullPage")
	}
	across, _ := strconv.ParseFloat(string(box[1]), 64)
	down, _ := strconv.ParseFloat(string(box[2]), 64)
	own := [2]Length{Length(across) * point, Length(down) * point}
	if preferred {
		return own[0], own[1], nil
	}
	// As Chrome does, turn the paper the way of the page's own, and shrink a wider one to fit.
	width, height = p.options.paper()
	if (own[0]-own[1])*(width-height) < 0 {
		width, height = height, width
	}
	if own[0] > width+2*point {
		p.params.Scale = max(cmp.Or(p.params.Scale, 1)*float64(width/own[0]), minScale)
	}
	return width, height, nil
}

// trial returns the parameters of a print that nobody will read.
func (p *printer) trial(sheets string) page.PrintToPDFParams {
	params := p.params
	params.PageRanges, params.DisplayHeaderFooter, params.GenerateTaggedPDF, params.GenerateDocumentOutline = sheets, new(false), new(false), new(false)
	return params
}

// hold keeps the page at the sizes that it has on a paper. It returns the height that it seems to need, and the least to give it.
func (p *printer) hold(ctx context.Context, width, height Length) (guess, least Length, err error) {
	scale, margin := Length(cmp.Or(p.params.Scale, 1)), p.options.Margin
	inside := func(outside, margins Length) int64 { return min(max(int64((outside-margins)/scale), 1), tallScreen) }
	across, down := inside(width, margin.Left+margin.Right), inside(height, margin.Top+margin.Bottom)
	for _, step := range []struct {
		name   string
		height int64
	}{{"note", down}, {"compare", tallScreen}, {"hold", down}, {"prop", leastScreen}} {
		screen := emulation.SetDeviceMetricsOverrideParams{Width: across, Height: step.height, DeviceScaleFactor: 1, DontSetVisibleSize: new(true)}
		if err := p.tab.Call(ctx, emulation.CommandSetDeviceMetricsOverride, screen, nil); err != nil {
			return 0, 0, err
		}
		if err := p.tab.Run(ctx, holdScript, nil, step.name); err != nil {
			return 0, 0, err
		}
	}
	metrics, err := cdpclient.Call(ctx, p.tab, page.GetLayoutMetrics, cdp.Empty{})
	if err != nil {
		return 0, 0, err
	}
	// Two pixels more, since Chrome rounds the paper down to points.
	paper := func(content Length) Length { return min((content+2)*scale+margin.Top+margin.Bottom, p.longest) }
	return paper(max(Length(metrics.CSSContentSize.Height), leastScreen)), paper(leastScreen), nil
}

// fit gives the page the shortest paper that holds it. It strides away from the guess until that is between two heights, and then halves.
func (p *printer) fit(ctx context.Context, width, guess, least Length) error {
	var short, tall Length // the tallest that is known not to hold it, and the shortest that does
	for height, stride := guess, slack; ; stride *= 4 {
		switch fits, err := p.fits(ctx, width, height); {
		case err != nil:
			return err
		case fits:
			tall = height
		case height == p.longest:
			return fault.TooLarge.Errorf("the page does not fit on the tallest sheet, of %.0f inches; leave out options.fullPage, or lower options.scale", p.longest.inches())
		default:
			short = height
		}
		switch {
		case tall == 0:
			height = min(short+stride, p.longest)
		case tall == least, short > 0 && tall-short <= max(slack, tall/500)+point:
			return p.tab.Run(ctx, paperScript, nil, float64(width), float64(tall))
		case short == 0:
			height = max(tall-stride, least)
		default:
			height = (short + tall) / 2
		}
	}
}

// fits asks for the second sheet. If there is none, Chrome refuses before it draws anything.
// A refusal for another reason meets the real print too.
func (p *printer) fits(ctx context.Context, width, height Length) (bool, error) {
	if err := p.tab.Run(ctx, paperScript, nil, float64(width), float64(height)); err != nil {
		return false, err
	}
	stream, err := p.stream(ctx, p.trial("2"))
	switch {
	case fault.PageError.Is(err):
		return true, nil
	case err != nil:
		return false, err
	}
	return false, p.discard(ctx, stream)
}
