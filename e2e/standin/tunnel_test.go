package standin

import (
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func tunnelTo(t *testing.T, address string) launched {
	t.Helper()
	tunnel := harness.Start(t, exec.Command(harness.Binary(t), "tunnel", "--port=0", "--url="+address))
	socket, err := url.Parse(tunnel.ReadLine())
	if err != nil {
		t.Fatal(err)
	}
	return launched{tunnel, t, socket}
}

func TestTunnelHasChromesRoutesForPages(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t)
	harness.Connect(t, node.URL("session=held")).NewPage("about:blank")
	usePages := func(tunnel launched, browsersPages int) {
		kept := harness.Connect(t, harness.Decode[[]description](t, tunnel.ask("GET", "/json/list"))[0].Socket)
		made := harness.Decode[description](t, tunnel.ask("PUT", "/json/new?"+site.URL))
		page := harness.Connect(t, made.Socket)
		if got := evaluate(page, "document.title = 'made'"); got != "made" {
			t.Errorf("the new page answers %q", got)
		}
		if list := tunnel.ask("GET", "/json"); strings.Count(list, `"page"`) != 2 || !strings.Contains(list, made.Socket) {
			t.Errorf("the list is %s", list)
		}
		browser := harness.Connect(t, harness.Decode[description](t, tunnel.ask("GET", "/json/version")).Socket)
		if urls := browser.PageURLs(); len(urls) != browsersPages {
			t.Errorf("a browser socket has the pages %q, want %d", urls, browsersPages)
		}
		browser.Close()
		tunnel.ask("GET", "/json/activate/"+made.ID)
		tunnel.ask("GET", "/json/close/"+made.ID)
		_ = page.WaitClosed()
		kept.Close()
	}
	usePages(tunnelTo(t, node.URL("session=held", "join=true")), 2)

	tunnel := tunnelTo(t, node.URL())
	image := tunnel.request("GET", "/json/list")
	image.Header.Set("Sec-Fetch-Site", "cross-site")
	for request, want := range map[*http.Request]int{image: http.StatusForbidden, tunnel.request("GET", "/json/close/ABC"): http.StatusNotFound} {
		if got := harness.Do(t, request); got.Status != want {
			t.Errorf("%s: %d %s, want %d", request.URL.Path, got.Status, got.Body, want)
		}
	}
	usePages(tunnel, 1) // it has a session of its own
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
}

func TestSeleniumAttachesToTheTunnelWithOneSession(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t, "--max-sessions=1", "--max-queue=0")
	tunnel := tunnelTo(t, node.URL())
	for range 2 {
		script := harness.Start(t, harness.Script("selenium-attach.mjs", tunnel.socket.Host, site.URL, harness.Chromedriver(t)))
		script.ExpectLine(harness.SiteTitle + " 0")
		script.ExpectLine("browser " + harness.SiteTitle)
		script.ExpectLine("page " + harness.SiteTitle)
		script.Finish()
		node.WaitCounts(harness.Counts{})
	}
}

func TestSeleniumIsNotGivenAnotherDriversSession(t *testing.T) {
	t.Parallel()
	tunnel := tunnelTo(t, harness.StartNode(t).URL())
	for range 2 { // as chromedriver attaches
		tunnel.ask("GET", "/json/list")
		harness.Connect(t, harness.Decode[description](t, tunnel.ask("GET", "/json/version")).Socket).PageURLs()
	}
	for path, agent := range map[string]string{"/json": "selenium/4.46.0 (js linux)", "/json/version": "python-urllib3/2.5.0"} {
		request := tunnel.request("GET", path)
		request.Header.Set("User-Agent", agent)
		if got := harness.Do(t, request); got.Status != http.StatusConflict || !strings.Contains(got.Body, "a tunnel of its own") {
			t.Errorf("%s: %d %s", path, got.Status, got.Body)
		}
	}
}

func TestPlaywrightsFolderUploadFailsByNamingTheTunnel(t *testing.T) {
	t.Parallel()
	node, folder := harness.StartNode(t), t.TempDir()
	write(t, filepath.Join(folder, "a.txt"), "a")
	for address, want := range map[string]string{node.URL(): "browserpool tunnel", tunnelTo(t, node.URL()).socket.String(): "a.txt"} {
		script := harness.Start(t, harness.Script("playwright-folder.mjs", address, "", folder))
		if got := script.ReadLine(); !strings.Contains(got, want) {
			t.Errorf("the upload gave %q, want %q in it", got, want)
		}
		script.ExpectLine("a.txt")
		script.Finish()
	}
}
