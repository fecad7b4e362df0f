package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
)

const (
	// programSide is a chromedp program that does a route's work through browserpool.
	programSide = "chromedp program"

	scriptedPage = `<!doctype html><title>bench</title><link rel="icon" href="data:,"><ul></ul>
<script>for (let i = 1; i <= 30; i++) document.querySelector("ul").innerHTML += "<li>Item " + i</script>`
	untilLoad = `,"gotoOptions":{"waitUntil":"load"}`
)

// render measures /content and /screenshot on browserpool and on each further endpoint, whose
// routes are taken to be at the root of its host.
func (b *bench) render(ctx context.Context, _ string) error {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, scriptedPage) }))
	defer site.Close()
	for _, m := range []struct{ name, title, route, fields string }{
		{"content", "/content a second, until load", "/content", untilLoad},
		{"content-default", "/content a second, with each one's default wait", "/content", ""},
		{"screenshot", "/screenshot a second, until load", "/screenshot", untilLoad},
	} {
		compared := *b
		compared.servers = append([]side{b.node.side}, b.further...)
		if m.fields != "" {
			compared.servers = append(compared.servers, side{name: programSide, url: b.node.url})
		}
		run := func(ctx context.Context, s side, atOnce int, length time.Duration) ([]session, error) {
			return repeat(atOnce, length, func(func()) error { return renderOnce(ctx, s, m.route, site.URL, m.fields) })
		}
		if err := compared.warm(ctx, run); err != nil {
			return err
		}
		rates, err := compared.rates(ctx, run)
		if err != nil {
			return err
		}
		byProgram, measured := rates[programSide]
		delete(rates, programSide)
		b.Rows = append(b.Rows, row{m.name, m.title, "/s", true, rates, 0})
		if measured {
			b.Rows = append(b.Rows, row{m.name + "/chromedp", "The same by a chromedp program", "/s", true, map[string]float64{poolSide: byProgram}, 0})
		}
	}
	return nil
}

// renderOnce fails unless the answer is the page's.
func renderOnce(ctx context.Context, s side, route, page, fields string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var answer []byte
	if s.name == programSide {
		answer, err = renderWithChromedp(ctx, s, route, page)
	} else {
		answer, err = post(ctx, s, route, fmt.Sprintf(`{"url":%q%s}`, page, fields))
	}
	if err != nil {
		return err
	}
	if route == "/screenshot" {
		_, err = png.DecodeConfig(bytes.NewReader(answer))
	} else if !bytes.Contains(answer, []byte("<li>Item 30")) {
		err = fmt.Errorf("the page's script did not run: %.200s", answer)
	}
	return err
}

// invoice measures one /pdf of posted markup on an idle server.
func (b *bench) invoice(ctx context.Context, _ string) error {
	markup := `<!doctype html><title>Invoice 1042</title><style>body{font:14px sans-serif} table{width:100%;border-collapse:collapse}
td,th{border-bottom:1px solid #ccc;padding:6px;text-align:left}</style><h1>Invoice 1042</h1><p>Example Ltd<br>1 Example Street<br>Payable in 30 days</p>
<table><tr><th>Item<th>Quantity<th>Price<th>Amount`
	for i := 1; i <= 20; i++ {
		markup += fmt.Sprintf("<tr><td>Item %d<td>%[1]d<td>10.00<td>%[1]d0.00", i)
	}
	markup += "<tr><th colspan=3>Total<th>2100.00</table>"
	all, err := b.without(bareSide, freshSide).oneAtATime(ctx, rendering("/pdf", fmt.Sprintf(`{"html":%q,"options":{"format":"A4"}}`, markup), func(pdf []byte) error {
		if !bytes.Contains(pdf, []byte("/Title (Invoice 1042)")) || !bytes.Contains(pdf, []byte("/FontDescriptor")) {
			return errors.New("the PDF lacks the invoice's title or has no text")
		}
		return hasSheets(pdf, 1)
	}))
	if err == nil {
		b.Rows = append(b.Rows, row{Name: "invoice", Title: "One /pdf of an invoice", Unit: "ms", Values: quantiles(all.each(session.whole), 0.5)})
	}
	return err
}

func hasSheets(pdf []byte, want int) error {
	if got := bytes.Count(pdf, []byte("/Type /Page\n")); got != want {
		return fmt.Errorf("the PDF has %d pages in place of %d", got, want)
	}
	return nil
}

// rendering is a visit that fails unless its answer passes check.
func rendering(route, body string, check func(answer []byte) error) visit {
	return func(ctx context.Context, s side, ready func()) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		ready()
		answer, err := post(ctx, s, route, body)
		if err != nil {
			return err
		}
		return check(answer)
	}
}

func post(ctx context.Context, s side, route, body string) ([]byte, error) {
	address, err := url.Parse(strings.Replace(s.url, "ws", "http", 1))
	if err != nil {
		return nil, err
	}
	address.Path = route
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %.200s", route, response.Status, answer)
	}
	return answer, err
}

func renderWithChromedp(ctx context.Context, s side, route, page string) ([]byte, error) {
	ctx, disconnect := remote.NewAllocator(ctx, s.url)
	defer disconnect()
	tab, closeTab := chromedp.NewContext(ctx)
	defer closeTab()
	if err := chromedp.Do(tab, chromedp.Navigate(page)); err != nil {
		return nil, err
	}
	if route == "/screenshot" {
		return chromedp.Run(tab, chromedp.CaptureScreenshot())
	}
	html, err := chromedp.Run(tab, chromedp.Evaluate[string]("document.documentElement.outerHTML"))
	return []byte(html), err
}
