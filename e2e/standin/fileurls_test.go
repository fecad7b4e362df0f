package standin

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// Serving files makes Puppeteer's first page real, which must not cover the one that it uses.
func TestFilesPageStaysVisible(t *testing.T) {
	t.Parallel()
	page := filepath.Join(t.TempDir(), "page.html")
	write(t, page, "<p>page")
	cmd := harness.Script("file-visibility.mjs", standIn(t), page)
	cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+harness.StartNode(t, "--chrome="+harness.FullChrome(t)).URL(), "BROWSERPOOL_FILE_FOLDERS="+filepath.Dir(page))
	script := harness.Start(t, cmd)
	script.ExpectLine("2 visible")
	script.Finish()
}

func TestGoClientsOpenAFileInEachChrome(t *testing.T) {
	t.Parallel()
	dir, name := t.TempDir(), "é 100% #1?.html"
	write(t, filepath.Join(dir, name), `<p>classic</p><script src=large.js></script><script type=module src=module.js></script><iframe src=frame.html></iframe>`)
	write(t, filepath.Join(dir, "large.js"), "//"+strings.Repeat("x", 2<<20)+"\nwindow.loaded = 'script'")
	write(t, filepath.Join(dir, "module.js"), "loaded += ' module'")
	write(t, filepath.Join(dir, "frame.html"), "<p>frame")
	address := (&url.URL{Scheme: "file", Path: filepath.Join(dir, name)}).String()

	harness.EachChrome(t, func(t *testing.T, chrome string) {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		env := []string{"BROWSERPOOL_URL=" + harness.StartNode(t, "--chrome="+chrome).URL(), "BROWSERPOOL_FILE_FOLDERS=" + dir}

		started := launcher.New().Bin(standIn(t)).Leakless(false).Env(env...).UserDataDir(t.TempDir())
		browser := rod.New().Context(ctx).ControlURL(started.MustLaunch()).MustConnect()
		defer started.Cleanup()
		defer browser.MustClose()
		router := browser.HijackRequests().MustAdd("*", func(h *rod.Hijack) { h.ContinueRequest(&proto.FetchContinueRequest{}) })
		go router.Run()
		defer router.MustStop()
		page := browser.MustPage(address).MustWaitLoad()
		if got := page.MustEval("() => loaded + ' ' + length").Str(); got != "script 1" {
			t.Errorf("go-rod's page has %q, want a script, no module and a frame", got)
		}

		ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(standIn(t)), chromedp.Env(env...))...)
		defer stop()
		tab, closeTab := chromedp.NewContext(ctx)
		defer closeTab()
		if err := chromedp.Do(tab, chromedp.Navigate(address)); err != nil {
			t.Fatal(err)
		}
		if got, err := chromedp.Run(tab, chromedp.Text("p")); got != "classic" {
			t.Errorf("chromedp's page has %q (%v)", got, err)
		}
	})
}
