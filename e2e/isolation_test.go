package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestNextClientFindsNoTraceOfTheLast(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")

		a := harness.Start(t, harness.Script("traces.mjs", node.URL(), site.URL, "login"))
		a.ExpectLine("traces: cookie localStorage indexedDB cacheStorage httpCache permission serviceWorker")
		a.Finish()
		first := node.OnlyBrowser()

		b := harness.Start(t, harness.Script("traces.mjs", node.URL(), site.URL))
		b.ExpectLine("traces:")
		b.Finish()
		if second := node.OnlyBrowser(); second.PID != first.PID {
			t.Errorf("the two did not share a Chrome: %+v, then %+v", first, second)
		}
	})
}

func TestNewClientListsNoneOfAnothersPages(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		a := harness.Connect(t, node.URL())
		page := a.NewPage(site.URL)

		b := harness.Start(t, harness.Script("list-pages.mjs", node.URL(), site.URL))
		b.ExpectLine("puppeteer: about:blank")
		b.ExpectLine("playwright: about:blank")
		b.Finish()

		if got := harness.Connect(t, node.URL()).PageURLs(); !slices.Equal(got, []string{"about:blank"}) {
			t.Errorf("a new client lists %q, want one blank page", got)
		}
		if got := a.PageURLs(); !slices.Equal(got, []string{site.URL + "/"}) {
			t.Errorf("the first client lists %q, want its own page alone", got)
		}
		page.ExpectTitle(harness.SiteTitle)
	})
}

// Playwright sends Browser.setDownloadBehavior with no context id as it connects.
func TestPlaywrightsDownloadSettingTouchesNobodyElse(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1", "--allow-host-files")
		folder := t.TempDir()
		other := harness.Connect(t, node.URL())
		page := other.NewPage(site.URL)
		other.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": folder, "eventsEnabled": true}, nil)

		playwright := harness.Start(t, harness.Script("playwright-download.mjs", node.URL(), site.URL))
		playwright.ExpectLine(harness.SiteDownload)

		page.Eval("document.querySelector('#download').click()")
		harness.Eventually(t, func() error {
			content, err := os.ReadFile(filepath.Join(folder, "report.txt"))
			if err == nil && string(content) != harness.SiteDownload {
				err = fmt.Errorf("the download holds %q", content)
			}
			return err
		})
		other.WaitEvent("Browser.downloadWillBegin")
		playwright.Finish()
		playwright.ExpectLine("downloads: 1")

		if begun := other.Events("Browser.downloadWillBegin"); len(begun) != 1 {
			t.Errorf("the other client was told of %d downloads, want only its own", len(begun))
		}
		if files, err := os.ReadDir(folder); err != nil || len(files) != 1 {
			t.Errorf("the other client's folder holds %v (%v), want only its own download", files, err)
		}
	})
}
