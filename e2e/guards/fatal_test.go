package guards

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// Each of these ends Chrome 156, or its GPU process, if nothing stops it.
func TestWhatIsKnownToKillChromeCostsOnlyItsSender(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		n := neighbours{node: startShared(t, chrome), site: startSite(t)}
		n.b = newClient(t, n.node.URL(), n.site, "bravo")
		for name, try := range map[string]func(*testing.T){
			"values": n.tryValues, "captures": n.tryCaptures, "crashed page": n.tryCrashedPage, "dialogs": n.tryDialogs, "helpers": n.tryHelpers,
			"recordings": n.tryRecordings, "workers": n.tryWorkers, "downloads": n.tryDownloads,
		} {
			t.Run(name, try)
			n.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
			n.b.page.ExpectTitle("guards")
		}
	})
}

func viewport(width, height int, density float64) params {
	return params{"width": width, "height": height, "deviceScaleFactor": density, "mobile": false}
}

func clip(width, height, scale float64) params {
	return params{"clip": params{"x": 0, "y": 0, "width": width, "height": height, "scale": scale}}
}

func (c *client) expectRefusal(method string, p params, words string) {
	c.t.Helper()
	expectError(c.t, fmt.Sprint(method, p), c.Call(c.page.SessionID, method, p, nil), words)
}

func (n neighbours) tryValues(t *testing.T) {
	a, flat := newClient(t, n.node.URL(), n.site, "alpha"), viewport(500, 500, 1)
	flat["devicePosture"] = params{"type": "flat"}
	a.expectRefusal("Emulation.setDeviceMetricsOverride", flat, `devicePosture.type must be one of continuous, folded, not "flat"`)
	a.expectRefusal("Storage.overrideQuotaForOrigin", params{"origin": a.site, "quotaSize": -1}, "quotaSize must be from 0")
	a.expectRefusal("Page.printToPDF", params{"paperWidth": 1e-9}, "paperWidth must be 0 or from 0.01")
	a.expectRefusal("Page.captureScreenshot", clip(-1, 1, 1), "clip.width must be")
	a.expectRefusal("Page.captureScreenshot", clip(1, 1, 0), "clip.scale must be")

	// What is at a bound, or has a meaning below zero, gets through.
	a.readIDs()
	a.Must(a.page.SessionID, "IO.read", params{"handle": a.ids["handle"], "size": 1<<31 - 1}, nil)
	a.Must(a.page.SessionID, "Page.printToPDF", params{"paperWidth": 0.01, "marginLeft": 0, "marginRight": 0}, nil)
	a.Must(a.page.SessionID, "Network.emulateNetworkConditions", params{"offline": false, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}, nil)
	a.Must(a.page.SessionID, "Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": -5, "y": 1e-14}, nil)
}

func (n neighbours) tryCaptures(t *testing.T) {
	a := newClient(t, n.node.URL(), n.site, "alpha")
	a.page.Eval("document.body.style = 'margin: 0; padding-top: 1px; height: 99999px'; 0")
	a.Must(a.page.SessionID, "Emulation.setDeviceMetricsOverride", viewport(1920, 200, 2), nil)
	a.expectRefusal("Page.captureScreenshot", params{"captureBeyondViewport": true}, "3840 by 200000 pixels")
	a.expectRefusal("Page.captureScreenshot", clip(1920, 100_000, 1), "3840 by 200000 pixels")
	a.expectRefusal("Page.captureScreenshot", clip(1_000_000, 1, 1), "on a side")

	// A viewport that Chrome turns down leaves the last one in force.
	a.expectRefusal("Emulation.setDeviceMetricsOverride", params{"width": 1, "height": 1}, "Invalid parameters")
	a.expectRefusal("Page.captureScreenshot", clip(1920, 100_000, 1), "3840 by 200000 pixels")

	a.Must(a.page.SessionID, "Emulation.setDeviceMetricsOverride", viewport(0, 0, 100), nil)
	a.expectRefusal("Page.captureScreenshot", nil, "the picture would be")
	a.Must(a.page.SessionID, "Emulation.clearDeviceMetricsOverride", nil, nil)
	a.page.Eval("document.body.style.height = '1000px'")
	a.Must(a.page.SessionID, "Page.captureScreenshot", params{"captureBeyondViewport": true}, nil)

	a.post(a.page.SessionID, "Page.waitForDebugger", nil)
	a.expectRefusal("Page.captureScreenshot", nil, "waiting for a debugger")
	a.Must(a.page.SessionID, "Runtime.runIfWaitingForDebugger", nil, nil)
	a.Must(a.page.SessionID, "Page.captureScreenshot", nil, nil)

	a.openDialog(a.page.SessionID)
	a.expectRefusal("Page.captureScreenshot", clip(200, 200, 1), "has a dialog open")
	a.Must(a.page.SessionID, "Page.handleJavaScriptDialog", params{"accept": true}, nil)

	a.post(a.page.SessionID, "Runtime.evaluate", params{"expression": "for (;;);"})
	a.post(a.page.SessionID, "Page.captureScreenshot", params{"captureBeyondViewport": true})
	a.expectRefusal("Page.waitForDebugger", nil, "a screenshot of the page is under way")
}

func (n neighbours) tryRecordings(t *testing.T) {
	for _, exit := range exits {
		a := newClient(t, n.node.URL(), n.site, "alpha")
		a.prepare(round{kind: "page", exit: exit})
		a.expectRefusal("Page.startScreenRecording", params{"audio": true}, "mode=dedicated")
		var recorded struct{ Stream, Data string }
		a.post(a.page.SessionID, "Page.startScreenRecording", nil)
		a.Must(a.page.SessionID, "Page.stopScreenRecording", nil, &recorded)
		if a.Must(a.page.SessionID, "IO.read", params{"handle": recorded.Stream}, &recorded); recorded.Data == "" {
			t.Error("the recording is empty")
		}
		a.post(a.page.SessionID, "Page.startScreenRecording", nil)
		exit.take(a)
		a.Close()
		n.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}
}

// A deep folder takes Chrome a while to make, and it does that as it names the first file.
func (n neighbours) tryDownloads(t *testing.T) {
	for _, exit := range []exit{exits[0], exits[len(exits)-1]} {
		a := newClient(t, n.node.URL(), n.site, "alpha")
		a.prepare(round{kind: "page", exit: exit})
		a.Must(a.page.SessionID, "Page.enable", nil, nil)
		a.download(a.page.SessionID, strings.Repeat("a/", 350))
		a.WaitEvent("Page.downloadProgress")
		exit.take(a)
		a.Close()
		n.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}
}

func (n neighbours) tryWorkers(t *testing.T) {
	disposal := exits[slices.IndexFunc(exits, func(e exit) bool { return e.name == exitByDisposal })]
	for _, kind := range []string{"shared_worker", "service_worker"} {
		a := newClient(t, n.node.URL(), n.site, "alpha")
		a.prepare(round{kind: kind, exit: disposal})
		for _, method := range []string{"Storage.trackIndexedDBForStorageKey", "Storage.trackCacheStorageForStorageKey"} {
			a.Must(a.sessions[kind], method, params{"storageKey": a.site + "/"}, nil)
		}
		disposal.take(a)
		a.Close()
		n.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}
}

func (n neighbours) tryCrashedPage(t *testing.T) {
	a := newClient(t, n.node.URL(), n.site, "alpha")
	point := params{"x": 1, "y": 1, "scaleFactor": 2}
	for _, method := range []string{"Page.printToPDF", "Input.synthesizeScrollGesture", "Input.synthesizeTapGesture", "Input.synthesizePinchGesture"} {
		a.post(a.page.SessionID, "Page.crash", nil)
		a.expectRefusal(method, point, "Target crashed") // sent before anyone has heard of the crash
		a.expectRefusal(method, point, "Target crashed")
		a.expectRefusal("Runtime.evaluate", params{"expression": "0"}, "Target crashed")
		if err := a.page.Navigate(a.url()); err != nil {
			t.Fatal(err)
		}
	}
	a.Must(a.page.SessionID, "Page.printToPDF", nil, nil)

	// A shared worker goes with its page's process.
	owner := newClient(t, n.node.URL(), n.site, "owner", "shared_worker")
	owner.crash(owner.page.SessionID)
	owner.ask(owner.sessions["shared_worker"], "Storage.deleteStorageBucket", params{"bucket": params{"storageKey": a.site + "/"}})

	// A page may come back while its client is not attached.
	popup := a.openPopup(otherSite(a.url()))
	a.post(popup.SessionID, "Page.crash", nil)
	expectError(t, "printing the popup", a.Call(popup.SessionID, "Page.printToPDF", nil, nil), "Target crashed")
	a.Must("", "Target.detachFromTarget", params{"sessionId": popup.SessionID}, nil)
	a.page.Eval("popup.location = location.href; new Promise(function look(done) { try { done(popup.document.title) } catch { setTimeout(look, 10, done) } })")
	a.Must("", "Target.attachToTarget", params{"targetId": popup.TargetID, "flatten": true}, popup)
	popup.Eval("0")
}

func (n neighbours) tryDialogs(t *testing.T) {
	for i, exit := range slices.Concat(exits[:1], exits) {
		a, kind := newClient(t, n.node.URL(), n.site, "alpha"), []string{"page", "iframe"}[i%2]
		a.prepare(round{kind: kind, exit: exit})
		if i == 0 {
			a.openDialog(a.page.SessionID)
			a.Must(a.page.SessionID, "Page.navigate", params{"url": otherSite(a.url())}, nil)
		} else {
			a.overtakeDialog(a.sessions[kind])
		}
		exit.take(a)
		a.Close()
		n.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}

	// An iframe may lose its renderer, or be removed, under its dialog. A popup shares the renderer, and has no dialog to be dismissed first.
	for _, crash := range []bool{true, false} {
		a := newClient(t, n.node.URL(), n.site, "alpha", "iframe")
		popup := a.openPopup(otherSite(a.url()) + "-popup")
		if a.openDialog(a.sessions["iframe"]); crash {
			a.crash(popup.SessionID)
		} else {
			a.page.Eval("document.querySelector('iframe').remove()")
			a.WaitEvent("Target.detachedFromTarget")
		}
		a.ask(a.page.SessionID, "Page.reload", nil)
		a.Close()
		n.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}

	// One that opens as its document loads is not taken for the last document's.
	a := newClient(t, n.node.URL(), n.site, "alpha")
	a.Must(a.page.SessionID, "Page.enable", nil, nil)
	for i, site := range []string{otherSite(a.site), a.site, a.site} {
		a.Must(a.page.SessionID, "Page.navigate", params{"url": site + "/guards/alert"}, nil)
		a.awaitEvent("Page.javascriptDialogOpening", i)
		a.Must(a.page.SessionID, "Page.handleJavaScriptDialog", params{"accept": true}, nil)
	}

	// A dialog stays for as long as someone is left to answer it.
	a = newClient(t, n.node.URL(), n.site, "alpha")
	onlooker := *a.page
	a.Must("", "Target.attachToTarget", params{"targetId": a.page.TargetID, "flatten": true}, &onlooker)
	a.Must(onlooker.SessionID, "Page.enable", nil, nil)
	a.openDialog(a.page.SessionID)
	a.Must("", "Target.detachFromTarget", params{"sessionId": onlooker.SessionID}, nil)
	if !strings.HasSuffix(t.Name(), "shell/dialogs") { // which dismisses it itself
		a.Must(a.page.SessionID, "Page.handleJavaScriptDialog", params{"accept": true}, nil)
	}
}

func (n neighbours) tryHelpers(t *testing.T) {
	killed := map[int]bool{}
	for helper, deaths := range map[string]int{"--type=gpu-process": 4, "network.mojom.NetworkService": 2} {
		for range deaths {
			harness.Eventually(t, func() error {
				for pid, command := range harness.ProcessesUnder(t, n.node.PID()) {
					if strings.Contains(command, helper) && !killed[pid] {
						killed[pid] = true
						return syscall.Kill(pid, syscall.SIGKILL)
					}
				}
				return fmt.Errorf("the node's Chrome has no %s", helper)
			})
			harness.Eventually(t, func() error {
				if err := n.b.page.Navigate(n.b.url()); err != nil {
					return err
				}
				return n.b.Call(n.b.page.SessionID, "Page.captureScreenshot", nil, nil)
			})
		}
	}
}
