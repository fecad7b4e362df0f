package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// programSide is a chromedp program that does a route's work through browserpool.
	programSide = "chromedp program"

	scriptedPage = `<!doctype html><title>bench</title><link rel="icon" href="data:,"><ul></ul>
<script>for (let i = 1; i <= 30; i++) document.querySelector("ul").innerHTML += "<li>Item " + i</script>`
	untilLoad = `,"gotoOptions":{"waitUntil":"load"}`
)

// render measures /content and /screenshot on browserpool and on each further endpoint, whose routes are
// taken to be at the root of its host. The bare Chrome takes a picture with the fewest commands that can.
func (b *bench) render(ctx context.Context, _ string) error {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, scriptedPage) }))
	defer site.Close()
	loaded := fmt.Sprintf(`{"url":%q%s}`, site.URL, untilLoad)
	content := rendering("/content", loaded, hasItems).except(programSide, program(site.URL, markupOf, hasItems))
	screenshot := rendering("/screenshot", loaded, isPNG).except(programSide, program(site.URL, pictureOf, isPNG)).
		except(bareSide, page{site.URL, "li"}.picture)
	servers := append(b.without(freshSide).servers, side{name: programSide, url: b.node.url})
	for _, m := range []struct {
		name, title string
		one         visit
		without     []string
	}{
		{"content", "/content a second, until load", content, []string{bareSide}},
		{"content-default", "/content a second, with each one's default wait", rendering("/content", fmt.Sprintf(`{"url":%q}`, site.URL), hasItems), []string{bareSide, programSide}},
		{"screenshot", "/screenshot a second, until load", screenshot, nil},
	} {
		compared := (&bench{options: b.options, servers: servers}).without(m.without...)
		if err := compared.warm(ctx, m.one.client); err != nil {
			return err
		}
		rates, err := compared.rates(ctx, m.one.client)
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

func hasItems(markup []byte) error {
	if !bytes.Contains(markup, []byte("<li>Item 30")) {
		return fmt.Errorf("the page's script did not run: %.200s", markup)
	}
	return nil
}

func isPNG(file []byte) error {
	_, err := png.DecodeConfig(bytes.NewReader(file))
	return err
}

// picture is a raw session that loads the page and takes a screenshot.
func (p page) picture(ctx context.Context, s side, _ func()) error {
	return withPage(ctx, s, func(h *held) error {
		if err := h.load(h.page, p); err != nil {
			return err
		}
		taken, err := h.call(h.page, "Page.captureScreenshot", fields{})
		return cmp.Or(err, isPNG(taken.Data))
	})
}

// invoice measures one /pdf of posted markup on an idle server. The bare Chrome is timed
// from when its page runs, so its figure is the least that any server could take.
func (b *bench) invoice(ctx context.Context, _ string) error {
	markup := `<!doctype html><title>Invoice 1042</title><style>body{font:14px sans-serif} table{width:100%;border-collapse:collapse}
td,th{border-bottom:1px solid #ccc;padding:6px;text-align:left}</style><h1>Invoice 1042</h1><p>Example Ltd<br>1 Example Street<br>Payable in 30 days</p>
<table><tr><th>Item<th>Quantity<th>Price<th>Amount`
	for i := 1; i <= 20; i++ {
		markup += fmt.Sprintf("<tr><td>Item %d<td>%[1]d<td>10.00<td>%[1]d0.00", i)
	}
	markup += "<tr><th colspan=3>Total<th>2100.00</table>"
	onBare := func(ctx context.Context, s side, ready func()) error {
		return withPage(ctx, s, func(h *held) error {
			_ = wait.Sleep(ctx, b.pause) // as a warm page has rested
			ready()
			if _, err := h.call(h.page, "Page.setDocumentContent", fields{FrameID: h.target, HTML: markup}); err != nil {
				return err
			}
			printed, err := h.call(h.page, "Page.printToPDF", fields{PaperWidth: 8.27, PaperHeight: 11.69, Tagged: true})
			return cmp.Or(err, isInvoice(printed.Data))
		})
	}
	posted := rendering("/pdf", fmt.Sprintf(`{"html":%q,"options":{"format":"A4"}}`, markup), isInvoice)
	all, err := b.without(freshSide).oneAtATime(ctx, posted.except(bareSide, onBare))
	if err == nil {
		b.Rows = append(b.Rows, row{Name: "invoice", Title: "One /pdf of an invoice", Unit: "ms", Values: quantiles(all.each(session.work), 0.5)})
	}
	return err
}

func isInvoice(pdf []byte) error {
	if !bytes.Contains(pdf, []byte("/Title (Invoice 1042)")) || !bytes.Contains(pdf, []byte("/FontDescriptor")) {
		return errors.New("the PDF lacks the invoice's title or has no text")
	}
	return hasSheets(pdf, 1)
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

// program is a visit by chromedp that loads a page, and fails unless what it takes from that passes check.
func program(address string, take func(tab context.Context) ([]byte, error), check func([]byte) error) visit {
	return func(ctx context.Context, s side, _ func()) error {
		return withTab(ctx, s, func(tab context.Context) error {
			if err := chromedp.Do(tab, chromedp.Navigate(address)); err != nil {
				return err
			}
			taken, err := take(tab)
			return cmp.Or(err, check(taken))
		})
	}
}

func pictureOf(tab context.Context) ([]byte, error) {
	return chromedp.Run(tab, chromedp.CaptureScreenshot())
}

func markupOf(tab context.Context) ([]byte, error) {
	markup, err := chromedp.Run(tab, chromedp.Evaluate[string]("document.documentElement.outerHTML"))
	return []byte(markup), err
}
