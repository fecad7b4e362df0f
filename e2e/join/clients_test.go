package join

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var libraries = []string{"puppeteer", "playwright", "chromedp"}

// joinWith has a stock client greet its own name on the session's page, and make that the title. leave ends it in its library's usual way.
func joinWith(t *testing.T, library, endpoint string, site *harness.Site) (leave func()) {
	t.Helper()
	if library != "chromedp" {
		script := harness.Start(t, harness.Script("join.mjs", endpoint, site.URL, library, library))
		script.ExpectLine("joined")
		return script.Finish
	}
	ctx, disconnect := remote.NewAllocator(t.Context(), endpoint)
	browser, closeBrowser := chromedp.NewContext(ctx)
	targets, err := chromedp.Targets(browser)
	i := slices.IndexFunc(targets, func(info *target.Info) bool { return strings.HasPrefix(info.URL, site.URL) })
	if i < 0 {
		t.Fatalf("chromedp does not see the page among %d targets: %v", len(targets), err)
	}
	tab, closeTab := chromedp.NewContext(browser, chromedp.WithTargetID(targets[i].TargetID))
	run := func(script string) {
		if _, err := chromedp.Run(tab, chromedp.Evaluate[string](script)); err != nil {
			t.Fatal(err)
		}
	}
	run(`document.querySelector("#name").value = "chromedp"`)
	if err := chromedp.Do(tab, chromedp.Click("#greet")); err != nil {
		t.Fatal(err)
	}
	run(`document.title = document.querySelector("#greeting").textContent`)
	return func() { closeTab(); closeBrowser(); disconnect() }
}

func TestStockClientsJoinEachOthersSessions(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startFleet(t, "--capacity=1") // so a joiner that queued would wait for ever
	for _, client := range []harness.Client{harness.Puppeteer, harness.Playwright, harness.Chromedp} {
		holder := client.Visit(t, host.URL("session="+client.Name), site)
		for _, library := range libraries {
			joinWith(t, library, joinURL(gateway, client.Name), site)()
			waitConnections(t, host, 1)
			holder.SendLine("")
			holder.ExpectLine("Hello, " + library)
		}
		holder.Finish()
	}
	if joins := len(host.Logs("session joined")); joins != 9 {
		t.Errorf("the host logged %d joins, want 9", joins)
	}
}

const (
	observe = `[innerWidth, devicePixelRatio, navigator.maxTouchPoints, matchMedia("print").matches, matchMedia("(prefers-color-scheme: dark)").matches,
		navigator.onLine, navigator.userAgent, navigator.platform, new Date(0).getHours()].join()`
	holdersSettings = "1111,2,3,true,true,false,Holder,Amiga,9"
)

func emulate(holder *harness.Conn, page *harness.Page) {
	for _, step := range []struct {
		method string
		params harness.Params
	}{
		{"Emulation.setDeviceMetricsOverride", harness.Params{"width": 1111, "height": 777, "deviceScaleFactor": 2, "mobile": false}},
		{"Emulation.setTouchEmulationEnabled", harness.Params{"enabled": true, "maxTouchPoints": 3}},
		{"Emulation.setEmulatedMedia", harness.Params{"media": "print", "features": []harness.Params{{"name": "prefers-color-scheme", "value": "dark"}}}},
		{"Emulation.setUserAgentOverride", harness.Params{"userAgent": "Holder", "platform": "Amiga"}},
		{"Emulation.setTimezoneOverride", harness.Params{"timezoneId": "Asia/Tokyo"}},
		{"Network.enable", nil},
		{"Network.emulateNetworkConditions", harness.Params{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}},
	} {
		holder.Must(page.SessionID, step.method, step.params, nil)
	}
}

func TestStockClientsComeAndGoWithoutChangingTheHoldersSettings(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome)
		holder := harness.Connect(t, node.URL("session=job"))
		page := holder.NewPage(site.URL)
		holder.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": "/anywhere", "eventsEnabled": true}, nil)
		emulate(holder, page)
		const withFont = observe + ` + "," + getComputedStyle(document.body).fontFamily`
		before := page.Eval(withFont)
		if !strings.HasPrefix(before, holdersSettings) {
			t.Fatalf("the holder's settings are %s", before)
		}
		download := func(name string) {
			page.Eval(fmt.Sprintf(`Object.assign(document.createElement("a"), {href: "data:,figures", download: %q}).click()`, name))
			harness.Eventually(t, func() error {
				if answer := harness.Do(t, node.Request(http.MethodGet, "/sessions/job/files/"+name, nil)); answer.Body != "figures" {
					return fmt.Errorf("%s was not downloaded under its name: %s", name, answer.Body)
				}
				return nil
			})
		}
		for _, library := range libraries {
			leave := joinWith(t, library, joinURL(node, "job"), site)
			waitValue(t, page, withFont, before)
			download("with-" + library + ".txt")
			leave()
			waitConnections(t, node, 1)
			waitValue(t, page, withFont, before)
			download("after-" + library + ".txt")
		}
	})
}

func TestAJoinerSeesTheFirstPageWhetherItComesBeforeOrAfterPuppeteer(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for _, name := range []string{"before", "after"} {
		holder := harness.Connect(t, node.URL("session="+name))
		look := func() {
			holder.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true, "filter": []harness.Params{{}}}, nil)
		}
		if name == "after" {
			look()
		}
		joiner := harness.Connect(t, joinURL(node, name))
		joiner.Must("", "Target.setAutoAttach", harness.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}, nil)
		look()
		attached := harness.Decode[struct{ SessionID string }](t, string(joiner.WaitEvent("Target.attachedToTarget").Params))
		joiner.Must(attached.SessionID, "Runtime.evaluate", harness.Params{"expression": "1"}, nil)
		if pages := holder.PageURLs(); len(pages) != 1 {
			t.Errorf("with a joiner %s it, the holder has the pages %v", name, pages)
		}
	}
}
