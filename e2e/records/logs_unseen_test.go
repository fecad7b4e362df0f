package records

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// The same for stock clients is TestScriptsObserveWhatTheyWouldOnABareChrome.
func TestNeitherAPageNorAClientThatEnablesNothingNoticesLogs(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome, isolateSites)
		plain, recorded := lookForSigns(t, node, "record=timeline"), lookForSigns(t, node, "record=logs")
		if difference := cmp.Diff(plain, recorded); difference != "" {
			t.Errorf("observations differ (-plain +recorded):\n%s", difference)
		}
	})
}

// lookForSigns returns what a page, its server and its client observe.
func lookForSigns(t *testing.T, node *harness.Node, option string) map[string]string {
	site, heard := startListeningSite(t)
	conn := harness.Connect(t, node.URL(option))
	conn.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
	home := site.URL + "/compare/"
	page := conn.OpenPage(home)
	seen := map[string]string{"history": page.Eval("history.length")}
	for _, event := range conn.Events("Target.targetCreated") {
		if info := harness.Decode[struct {
			TargetInfo struct{ TargetID, URL string }
		}](t, string(event.Params)).TargetInfo; info.TargetID == page.TargetID {
			seen["created at"] = strings.TrimPrefix(info.URL, site.URL)
		}
	}

	for name, expression := range map[string]string{
		"a worker's console": "new Promise((resolve) => { new Worker('probe.js').onmessage = (event) => resolve(event.data) })",
		"a worklet":          "new OfflineAudioContext(1, 128, 8000).audioWorklet.addModule('/empty.js').then(() => 'started')",
		"the cache":          "get('/heard/cached').then(() => get('/heard/cached'))",
		"preflights": `(async () => {
			for (const _ of [1, 2]) await fetch(location.origin.replace('127.0.0.1', 'localhost') + '/heard/other', { method: 'PUT' });
			return 'done';
		})()`,
	} {
		seen[name] = page.Eval(expression)
	}

	// A client that asks for paused workers sets each up before it runs.
	conn.Must(page.SessionID, "Target.setAutoAttach", harness.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}, nil)
	page.Eval("void (window.started = startWorker())")
	var worker string
	harness.Eventually(t, func() error {
		for _, event := range conn.Events("Target.attachedToTarget") {
			if p := harness.Decode[struct {
				SessionID          string
				WaitingForDebugger bool
			}](t, string(event.Params)); p.WaitingForDebugger {
				worker = p.SessionID
				return nil
			}
		}
		return fmt.Errorf("no worker waits")
	})
	for range 10 {
		page.Eval("get('/hits')")
	}
	seen["a paused worker"] = page.Eval("Promise.race([started, 'waits'])")
	conn.Must(worker, "Runtime.runIfWaitingForDebugger", nil, nil)
	seen["a resumed worker"] = page.Eval("started")
	conn.Must(page.SessionID, "Target.setAutoAttach", harness.Params{"autoAttach": false, "waitForDebuggerOnStart": false}, nil)

	seen["a service worker"] = page.Eval("startServiceWorker()")
	conn.Must(page.SessionID, "ServiceWorker.enable", nil, nil)
	conn.Must(page.SessionID, "ServiceWorker.stopAllWorkers", nil, nil)
	seen["a restarted service worker"] = page.Eval("get('from-service-worker')")

	conn.Must(page.SessionID, "Network.enable", nil, nil)
	offline := harness.Params{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
	conn.Must(page.SessionID, "Network.emulateNetworkConditions", offline, nil)
	conn.Must(page.SessionID, "Network.setBypassServiceWorker", harness.Params{"bypass": true}, nil)
	seen["offline"] = page.Eval("get('/hits').then((text) => [text, navigator.onLine])")
	offline["offline"] = false
	conn.Must(page.SessionID, "Network.emulateNetworkConditions", offline, nil)

	// The page tells its server of each sign, even of one that comes as the session ends.
	probed := time.Now()
	seen["the page's console"] = page.Eval(`probeConsole((sign) => {
		const request = new XMLHttpRequest();
		request.open("GET", "/heard/" + sign, false);
		request.send();
	})`)
	id := conn.RecordID()
	conn.Close()
	if record := node.WaitRecord(id); record.Recording == "logs" {
		if !slices.ContainsFunc(readLogs(t, node, record).console.Entries, func(e consoleLine) bool {
			return e.Source == "exception" && strings.HasSuffix(e.URL, "/probe.js") && strings.HasSuffix(e.Text, "thrown") && e.At.After(probed)
		}) {
			t.Errorf("the page was not asked for its errors: %q", record.Gaps)
		}
	}
	seen["the server"] = heard()
	return seen
}

// startListeningSite serves the comparisons' fixture. heard lists the requests under /heard/, each with the names of its headers.
func startListeningSite(t *testing.T) (site *harness.Site, heard func() string) {
	var mu sync.Mutex
	var requests []string
	site = harness.StartSite(t)
	site.Handle("/compare/", http.FileServerFS(os.DirFS("../testdata")))
	site.HandleFunc("/empty.js", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "text/javascript") })
	site.HandleFunc("/heard/", func(w http.ResponseWriter, r *http.Request) {
		words := []string{r.Method + " " + r.URL.Path}
		for name := range r.Header {
			words = append(words, name)
		}
		slices.Sort(words[1:])
		mu.Lock()
		defer mu.Unlock()
		requests = append(requests, strings.Join(words, " "))
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Methods", "PUT")
		w.Header().Set("Access-Control-Max-Age", "600")
		if r.URL.Path == "/heard/cached" {
			w.Header().Set("Cache-Control", "max-age=600")
		}
	})
	return site, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(slices.Sorted(slices.Values(requests)), "\n")
	}
}
