package parking

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var (
	forkCount   = flag.Int("forks", 6, "how many forks of one session to ask for at once")
	parkedCount = flag.Int("parked", 8, "how many sessions to park")
)

func TestForksDisturbNeitherEachOtherNorTheirSource(t *testing.T) {
	t.Parallel()
	site, left := startSite(t), startSite(t)
	_, a, b := startFleet(t, "--max-sessions=60", "--max-pages=60", "--capacity=30", "--queue-timeout=5m")
	source := harness.Connect(t, a.URL("session=login", "mode=dedicated", "locale=de-DE"))
	page := source.NewPage(left.URL + "/app")
	page.Eval(`localStorage.user = "left"`)
	if err := page.Navigate(site.URL + "/app"); err != nil {
		t.Fatal(err)
	}
	page.Eval(`login("ann")`)
	source.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
	source.Must(page.SessionID, "Emulation.setDeviceMetricsOverride", harness.Params{"width": 333, "height": 444, "deviceScaleFactor": 1, "mobile": false}, nil)
	targets := len(source.Events("Target.targetCreated"))

	forks := make([]*harness.Conn, *forkCount)
	var dialling errgroup.Group
	for i := range forks {
		dialling.Go(func() (err error) {
			forks[i], err = harness.Dial(t, []*harness.Node{a, b}[i%2].URL("from=login"))
			return err
		})
	}
	if err := dialling.Wait(); err != nil {
		t.Fatal(err)
	}
	t.Logf("%d forks took %d readings of their source", len(forks), len(a.Logs("session read"))+len(b.Logs("session read")))
	for i, fork := range forks {
		tab := expectLogin(t, fork, "ann")
		expect(t, "the language", tab.Eval("navigator.language"), "de-DE")
		expect(t, "the report", fmt.Sprint(restored(fork)), fmt.Sprint(report{true, "login", nil}))
		tab.Eval(fmt.Sprintf(`login("fork%d")`, i))
	}
	for i, fork := range forks {
		tab := fork.Pages()[0]
		if err := tab.Navigate(site.URL + "/app?again"); err != nil {
			t.Fatal(err)
		}
		expect(t, "what a fork finds", found(t, tab), fmt.Sprintf("fork%d,fork%[1]d,fork%[1]d", i))
	}
	expect(t, "what a fork finds at the origin that was left", found(t, forks[0].NewPage(left.URL+"/app")), "fork0,left,")
	expect(t, "the source", page.Eval(`[localStorage.user, sessionStorage.user, innerWidth, document.visibilityState].join()`), "ann,ann,333,visible")
	expect(t, "the targets that the source has heard of", len(source.Events("Target.targetCreated")), targets)

	page.Eval(`login("bob")`)
	named := b.URL("from=login", "session=attempt", "park=1h")
	attempt := harness.Connect(t, named)
	expectLogin(t, attempt, "bob").Eval(`login("own")`)
	attempt.Close()
	waitParked(t, a, "attempt")
	call(t, b, "DELETE", "/sessions/login", "", http.StatusNoContent)
	expectLogin(t, harness.Connect(t, named), "own")
}

func TestQueuedForksShareOneReading(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t, "--max-sessions=2", "--log-level=debug")
	login(t, node.URL("session=login"), site, "ann")
	blocker := harness.Connect(t, node.URL())
	expectRefusal(t, node.URL("from=nobody"), "404", `no running or parked session named \"nobody\"`)

	const count = 4
	forks := make(chan *harness.Conn, count)
	for range count {
		go func() {
			fork, _ := harness.Dial(t, node.URL("from=login")) // nil fails below
			forks <- fork
		}()
	}
	node.WaitCounts(harness.Counts{Sessions: 2, Pages: 2, Waiting: count})
	blocker.Close()
	for range count {
		fork := <-forks
		expect(t, "that the fork was refused", fork == nil, false)
		expectLogin(t, fork, "ann")
		fork.Close()
	}
	node.WaitLog("session read")
	expect(t, "the readings", len(node.Logs("session read")), 1)
}

func TestRenderFromAForkNeedsNoTokenForItsFirstTab(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t, "--max-sessions=2", "--max-pages=2", "--new-page-timeout=2s")
	login(t, node.URL("session=login"), site, "ann")
	expectIn(t, "a render", call(t, node, "POST", "/content?from=login", fmt.Sprintf(`{"url": "%s/app"}`, site.URL), http.StatusOK), "Signed in as ann")
}

func TestParkedSessionsHoldNoTokenAndNoChromeMemory(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t, "--max-sessions=4", "--warm-pages=0")
	renderers := func() (count int) {
		for _, command := range harness.ProcessesUnder(t, node.PID()) {
			count += strings.Count(command, "--type=renderer")
		}
		return count
	}
	var logins errgroup.Group
	logins.SetLimit(4)
	for i := range *parkedCount {
		logins.Go(func() error {
			conn, err := harness.Dial(t, node.URL(fmt.Sprintf("session=s%d", i), "park=24h"))
			if err != nil {
				return err
			}
			defer conn.Close()
			page, err := conn.TryNewPage(site.URL + "/app")
			if err == nil {
				_, err = page.TryEval(fmt.Sprintf(`login("user%d")`, i))
			}
			if err == nil && i == 0 && renderers() == 0 {
				err = errors.New("a running session has no renderer")
			}
			return err
		})
	}
	if err := logins.Wait(); err != nil {
		t.Fatal(err)
	}
	node.WaitCounts(harness.Counts{})
	harness.Eventually(t, func() error {
		if left := renderers(); left > 0 {
			return fmt.Errorf("%d renderers are left", left)
		}
		return nil
	})
	expect(t, "the number that are parked", len(strings.Fields(parkedNames(t, node))), *parkedCount)
	t.Logf("%d sessions are parked: %+v, and no renderer", *parkedCount, node.Status())
	for _, i := range []int{0, *parkedCount / 2, *parkedCount - 1} {
		conn := harness.Connect(t, node.URL(fmt.Sprintf("session=s%d", i)))
		expectLogin(t, conn, fmt.Sprint("user", i))
		conn.Close()
	}
}

// BenchmarkFork takes turns between a fork and a new session that loads the same pages, all at once. Either is ready when
// all its pages have loaded. The site answers at once with next to nothing, which is the hardest case for the ratio.
func BenchmarkFork(b *testing.B) {
	for _, source := range []string{"parked", "running"} {
		for _, tabs := range []int{1, 3} {
			b.Run(fmt.Sprintf("%s/tabs=%d", source, tabs), func(b *testing.B) { benchmarkFork(b, source == "parked", tabs) })
		}
	}
}

func benchmarkFork(b *testing.B, parked bool, tabs int) {
	site := startSite(b)
	url := site.URL + "/app"
	node := harness.StartNode(b, "--warm-pages=0")
	source, _ := login(b, node.URL("session=login", "park=1h"), site, "ann")
	for range tabs - 1 {
		source.NewPage(url).Eval(`sessionStorage.user = "ann"`)
	}
	rest := harness.Counts{Sessions: 1, Pages: tabs}
	if parked {
		source.Close()
		rest = harness.Counts{}
	}
	timed := func(work func() *harness.Conn) time.Duration {
		node.WaitCounts(rest)
		began := time.Now()
		defer work().Close()
		return time.Since(began)
	}
	const loaded = `document.readyState === "complete" || new Promise((done) => addEventListener("load", () => done(true)))`
	var forking, loading time.Duration
	for b.Loop() {
		forking += timed(func() *harness.Conn {
			conn := harness.Connect(b, node.URL("from=login"))
			for _, page := range conn.Pages() {
				expect(b, "what a tab found", page.Eval("document.readyState + found"), "completeann,ann,ann")
			}
			return conn
		})
		loading += timed(func() *harness.Conn {
			conn := harness.Connect(b, node.URL("initialPage=false"))
			for range tabs {
				conn.Must("", "Target.createTarget", harness.Params{"url": "about:blank"}, nil)
			}
			var loads errgroup.Group
			for _, page := range conn.Pages() {
				loads.Go(func() (err error) {
					if err = conn.Call(page.SessionID, "Page.navigate", harness.Params{"url": url}, nil); err == nil {
						_, err = page.TryEval(loaded)
					}
					return err
				})
			}
			if err := loads.Wait(); err != nil {
				b.Fatal(err)
			}
			return conn
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(forking.Milliseconds())/float64(b.N), "fork-ms")
	b.ReportMetric(float64(loading.Milliseconds())/float64(b.N), "load-ms")
	b.ReportMetric(forking.Seconds()/loading.Seconds(), "fork/load")
}
