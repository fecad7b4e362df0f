package main

import (
	"bytes"
	"context"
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
		for _, s := range compared.servers {
			if _, err := run(ctx, s, 1, warmUp); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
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
