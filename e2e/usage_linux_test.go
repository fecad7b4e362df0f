package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const (
	megabyte = 1 << 20

	// Each of these holds n megabytes. They pause, as a page must for Chrome to take its data.
	holdBuffers = `(async n => { for (self.held = []; n > 0; n -= 8) { held.push(new Uint8Array(8 << 20).fill(1)); await new Promise(r => setTimeout(r, 20)) } })(%d)`
	holdBlobs   = `(async n => { const bytes = new Uint8Array(8 << 20).fill(1);
		for (self.held = []; n > 0; n -= 8) { held.push(new Blob([bytes])); await new Promise(r => setTimeout(r, 20)) } })(%d)`
	holdFiles = `(async n => { const bytes = new Uint8Array(8 << 20).fill(1);
		for (; n > 0; n -= 8) { URL.createObjectURL(new File([bytes], "f")); await new Promise(r => setTimeout(r, 20)) } })(%d)`
	holdRecords = `(async n => {
		const db = await new Promise(r => { const q = indexedDB.open("d"); q.onupgradeneeded = () => q.result.createObjectStore("s"); q.onsuccess = () => r(q.result) });
		const bytes = new Uint8Array(8 << 20);
		for (let i = 0; i < bytes.length; i += 65536) crypto.getRandomValues(bytes.subarray(i, i + 65536));
		for (; n > 0; n -= 8) await new Promise(r => { const tx = db.transaction("s", "readwrite"); tx.objectStore("s").put(bytes, n); tx.oncomplete = r });
	})(%d)`
	// This one never yields, so its page can't be asked anything.
	holdAndSpin = `self.held = []; for (let n = %d; n > 0; n -= 8) held.push(new Uint8Array(8 << 20).fill(1)); for (;;);`
)

func TestEachSessionsUseIsShownAndNoneNotices(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		conns, pages := map[string]*harness.Conn{}, map[string]*harness.Page{}
		for _, name := range []string{"quiet", "buffers", "blobs", "records", "spinner", "heavy-spinner", "debugged"} {
			conns[name] = harness.Connect(t, node.URL("session="+name))
			pages[name] = conns[name].NewPage(site.URL + "/?of=" + name)
			if spin, ok := map[string]int{"spinner": 0, "heavy-spinner": 160}[name]; ok {
				start(t, conns[name], pages[name], fmt.Sprintf(holdAndSpin, spin))
			}
		}
		quiet, conn := pages["quiet"], conns["quiet"]
		conn.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
		conn.Must(quiet.SessionID, "Runtime.enable", nil, nil)
		conn.Must(quiet.SessionID, "Network.enable", nil, nil)
		conn.Must(quiet.SessionID, "Network.emulateNetworkConditions", harness.Params{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}, nil)
		quiet.Eval(`document.title = "Renamed"; self.noticed = 0; self.blob = new Blob(["x"]);
			Object.defineProperty(Blob.prototype, "size", {get() { noticed++; console.log("size"); return 1e12 }}); 0`)
		conns["debugged"].Must(pages["debugged"].SessionID, "Debugger.enable", nil, nil)
		conns["debugged"].Must(pages["debugged"].SessionID, "Debugger.pause", nil, nil) // at the next statement
		ownScripts := len(conns["debugged"].Events("Debugger.scriptParsed"))
		waitForUse(t, node, func(use map[string]sessionUse) bool { return use["debugged"].MemoryBytes > 0 })
		pages["buffers"].Eval(fmt.Sprintf(holdBuffers, 160))
		pages["blobs"].Eval(fmt.Sprintf(holdBlobs, 160))
		pages["records"].Eval(fmt.Sprintf(holdRecords, 160))

		use := waitForUse(t, node, func(use map[string]sessionUse) bool {
			return min(use["buffers"].MemoryBytes, use["blobs"].MemoryBytes, use["records"].MemoryBytes, use["heavy-spinner"].MemoryBytes) > 140*megabyte &&
				min(use["quiet"].MemoryBytes, use["spinner"].MemoryBytes) > 0 &&
				min(use["spinner"].CPUSeconds, use["heavy-spinner"].CPUSeconds) > use["quiet"].CPUSeconds+0.3
		})
		if light := max(use["quiet"].MemoryBytes, use["spinner"].MemoryBytes); light > 100*megabyte {
			t.Errorf("a session that holds nothing has %d MB: %+v", light/megabyte, use)
		}
		if got := use["quiet"]; got.URL != site.URL+"/?of=quiet" || got.Title != "Renamed" {
			t.Errorf("the current page is %q, %q", got.URL, got.Title)
		}
		if got := quiet.Eval("[noticed, navigator.onLine]"); got != "[0,false]" {
			t.Errorf("[times that the page noticed, whether it is online] = %s", got)
		}
		for _, method := range []string{"Target.attachedToTarget", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"} {
			if events := conn.Events(method); len(events) > map[string]int{"Target.attachedToTarget": 1}[method] {
				t.Errorf("the client heard %s %d times", method, len(events))
			}
		}
		if parsed, paused := conns["debugged"].Events("Debugger.scriptParsed")[ownScripts:], conns["debugged"].Events("Debugger.paused"); len(parsed)+len(paused) > 0 {
			t.Errorf("a debugger heard of %d scripts, and paused %d times", len(parsed), len(paused))
		}
		for name, least := range map[string]float64{
			"browserpool_tenant_cpu_seconds_total": 0.6, "browserpool_tenant_session_seconds_total": 6,
			"browserpool_tenant_message_bytes_total": 1000, "browserpool_tenant_memory_bytes": 4 * 140 * megabyte,
		} {
			if got := node.Metric(name, `tenant="default"`); got < least {
				t.Errorf("%s = %v, want at least %v", name, got, least)
			}
		}

		harness.Eventually(t, func() error {
			if yielding := yieldingRenderers(t, node); yielding < 2 {
				return fmt.Errorf("%d renderers yield, want the two that spin", yielding)
			}
			return nil
		})
	})
}

// yieldingRenderers counts those whose main thread has less priority than their node.
func yieldingRenderers(t testing.TB, node *harness.Node) (count int) {
	niceOf := func(pid int) int {
		proc, _ := procfs.NewProc(pid)
		stat, _ := proc.Stat()
		return stat.Nice
	}
	for pid, command := range harness.ProcessesUnder(t, node.PID()) {
		if strings.Contains(command, "--type=renderer") && niceOf(pid) > niceOf(node.PID()) {
			count++
		}
	}
	return count
}

func TestALeakEndsOnlyTheSessionThatHasIt(t *testing.T) {
	t.Parallel()
	for limit, want := range map[string]string{"--max-browser-memory=550MiB": "--max-browser-memory", "--max-session-memory=160MiB": "max-session-memory of 160MiB"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			site := harness.StartSite(t)
			node := harness.StartNode(t, limit, "--max-browsers=1")
			// The neighbour is the heavier in all that can be seen at a glance.
			neighbour := harness.Connect(t, node.URL()).NewPage(site.URL)
			neighbour.Eval(fmt.Sprintf(holdBuffers, 64))
			leaks := []string{holdBuffers, holdAndSpin, holdBlobs, holdRecords}
			if strings.Contains(limit, "browser") {
				leaks = append(leaks, holdFiles) // which no session's figure has
			}
			for _, leak := range leaks {
				conn := harness.Connect(t, node.URL())
				start(t, conn, conn.NewPage(site.URL), fmt.Sprintf(leak, 1000))
				if closed := conn.WaitClosed().Error(); !strings.Contains(closed, "memory_limit: ") || !strings.Contains(closed, want) {
					t.Errorf("the leak %.60q ended with %s", leak, closed)
				}
				neighbour.ExpectTitle(harness.SiteTitle)
			}
			node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
			if ended, killed := node.Metric("browserpool_session_endings_total", `reason="memory_limit"`), node.Metric("browserpool_browser_crashes_total"); int(ended) != len(leaks) || killed != 0 {
				t.Errorf("%v sessions ended for their memory, and %v browsers", ended, killed)
			}
		})
	}
}

func TestAFrozenHelperWedgesItsBrowser(t *testing.T) {
	t.Parallel()
	for _, helper := range []string{"--type=gpu-process", "--utility-sub-type=network.mojom.NetworkService"} {
		t.Run(helper, func(t *testing.T) {
			t.Parallel()
			site := harness.StartSite(t)
			node := harness.StartNode(t, "--max-browsers=2")
			resident := harness.Connect(t, node.URL()).NewPage(site.URL)
			frozen := 0
			for pid, command := range harness.ProcessesUnder(t, node.OnlyBrowser().PID) {
				if strings.Contains(command, helper) {
					frozen = pid
				}
			}
			if frozen == 0 || syscall.Kill(frozen, syscall.SIGSTOP) != nil {
				t.Fatalf("cannot stop the process with %s", helper)
			}
			harness.Eventually(t, func() error {
				if health := harness.Do(t, node.Request(http.MethodGet, "/health", nil)); !strings.Contains(health.Body, "browser_wedged") {
					return fmt.Errorf("/health says %s", health.Body)
				}
				return nil
			})
			expectAnswer(t, node.Request(http.MethodPost, "/screenshot", strings.NewReader(`{"url":"`+site.URL+`"}`)), http.StatusOK, "PNG")

			if strings.Contains(helper, "network") { // the GPU process is replaced without our help
				_ = syscall.Kill(frozen, syscall.SIGCONT)
			}
			waitForBrowsers(t, node, "two that are well", func(list []browserDetail) bool { return len(list) == 2 && list[0].Health == "ok" })
			if err := resident.Navigate(site.URL + "/login"); err != nil {
				t.Error(err)
			}
		})
	}
}

// BenchmarkLoadBesideSpinningPages reports how many times longer a page takes to load beside eight that spin.
func BenchmarkLoadBesideSpinningPages(b *testing.B) {
	site := harness.StartSite(b)
	report := serveReport(site)
	node := harness.StartNode(b, "--max-browsers=1")
	load := func() (sum time.Duration) {
		for range 10 {
			time.Sleep(300 * time.Millisecond) // for the last one's disposal
			began, conn := time.Now(), harness.Connect(b, node.URL())
			conn.NewPage(report)
			sum += time.Since(began)
			conn.Close()
		}
		return sum / 10
	}
	load()
	var alone, beside time.Duration
	for b.Loop() {
		alone += load()
		var spinners []*harness.Conn
		for range 8 {
			spinners = append(spinners, harness.Connect(b, node.URL()))
		}
		for _, conn := range spinners {
			start(b, conn, conn.NewPage(site.URL), "for (;;);")
		}
		time.Sleep(3 * time.Second)
		beside += load()
		for _, conn := range spinners {
			conn.Close()
		}
		node.WaitCounts(harness.Counts{})
	}
	b.ReportMetric(float64(alone.Milliseconds())/float64(b.N), "ms-alone")
	b.ReportMetric(float64(beside)/float64(alone), "times-alone")
}
