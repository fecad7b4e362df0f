package parking

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestNameWaitsOutAStoreThatIsAwayOrFull(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	server, a, b := startFleet(t)
	store := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer store.Close()
	must := func(command ...any) {
		t.Helper()
		if err := store.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}
	logged := func(message string, count int) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got := len(a.Logs(message)) + len(b.Logs(message)); got < count {
				return fmt.Errorf("%q has been logged %d times", message, got)
			}
			return nil
		})
	}

	conn, _ := login(t, a.URL("session=a", "park=1h"), site, "secret-ann")
	must("client", "pause", 3000)
	conn.Close()
	logged("session parked", 1)
	must("client", "pause", 3000)
	conn = harness.Connect(t, b.URL("session=a"))
	expectLogin(t, conn, "secret-ann").Eval(`login("secret-bob")`)

	must("config", "set", "maxmemory", 1)
	conn.Close()
	logged("cannot park a session; what was last saved of it stays", 1)
	must("config", "set", "maxmemory", 0)
	conn = harness.Connect(t, a.URL("session=a"))
	expectLogin(t, conn, "secret-ann")
	expectIn(t, "the gaps", strings.Join(restored(conn).Gaps, "\n"), "could not be saved at its end")
	conn.Close()
	waitParked(t, a, "a")
	expect(t, "the gaps after a good save", len(restored(harness.Connect(t, a.URL("session=a"))).Gaps), 0)
	for _, message := range []string{"session parked", "session restored", "session read", "cannot park a session; what was last saved of it stays"} {
		expect(t, "that a login is in the log", strings.Contains(fmt.Sprintf("%s%s", a.Logs(message), b.Logs(message)), "secret-"), false)
	}
}

func TestDeleteWinsOverASaveAndARestore(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	var hold atomic.Bool
	asked := make(chan struct{}, 1)
	site.HandleFunc("/held", func(w http.ResponseWriter, r *http.Request) {
		if hold.CompareAndSwap(true, false) {
			asked <- struct{}{}
			<-r.Context().Done()
		}
		serveApp(w, r)
	})
	_, a, b := startFleet(t)
	for _, node := range []*harness.Node{a, b} {
		conn, page := login(t, a.URL("session=a", "park=1h"), site, "ann")
		expect(t, "that a deleted session is restored", restored(conn).Restored, false)
		page.Eval(`setTimeout(() => { for (const end = Date.now() + 2000; Date.now() < end;); })`) // which holds up the save
		conn.Close()
		call(t, node, "DELETE", "/sessions/a", "", http.StatusNoContent)

		conn, _ = login(t, a.URL("session=a", "park=1h"), site, "ann")
		expect(t, "that one deleted in its save is restored", restored(conn).Restored, false)
		conn.NewPage(site.URL + "/held")
		conn.Close()
		waitParked(t, a, "a")
		hold.Store(true)
		dialled := make(chan *harness.Conn)
		go func() {
			conn, _ := harness.Dial(t, a.URL("session=a")) // it may be refused, or start anew
			dialled <- conn
		}()
		<-asked
		call(t, node, "DELETE", "/sessions/a", "", http.StatusNoContent)
		if conn := <-dialled; conn != nil {
			expect(t, "that one deleted in its restore is restored", restored(conn).Restored, false)
			conn.Must("", "Browser.close", nil, nil)
		}
		a.WaitCounts(harness.Counts{})
		expect(t, "the parked sessions", parkedNames(t, a), "")
	}
}

func TestMoreTabsThanPageTokens(t *testing.T) {
	t.Parallel()
	site, data := startSite(t), "--data-dir="+t.TempDir()
	node := harness.StartNode(t, data, "--drain-timeout=100ms")
	conn, _ := login(t, node.URL("session=a", "park=1h"), site, "ann")
	for range 3 {
		conn.NewPage(site.URL + "/app")
	}
	node = restart(t, node, data, "--max-pages=2")
	for _, query := range []string{"from=a", "session=a"} {
		expectRefusal(t, node.URL(query), "too_many_pages", "saved tabs")
	}
	node = restart(t, node, data, "--max-pages=3")
	expect(t, "the number of tabs", len(harness.Connect(t, node.URL("session=a")).PageURLs()), 4)
}

func TestFullStorageIsForkedAcrossNodesAndParked(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	_, a, b := startFleet(t)
	const big = `("x".repeat(997) + "\0\udc00é").repeat(5000)`
	conn, page := login(t, a.URL("session=a", "park=1h"), site, "ann")
	page.Eval(`void (localStorage.big = ` + big + `)`)
	check := func(address string) {
		t.Helper()
		conn := harness.Connect(t, address)
		defer conn.Close()
		expect(t, "the gaps", strings.Join(restored(conn).Gaps, "\n"), "")
		expect(t, "that it is whole", expectLogin(t, conn, "ann").Eval(`localStorage.big === `+big), "true")
	}
	check(b.URL("from=a"))
	conn.Close()
	waitParked(t, a, "a")
	check(b.URL("session=a"))
}

func TestFramesServiceWorkerIsNotAskedForAStub(t *testing.T) {
	t.Parallel()
	site, framed := startSite(t), startSite(t)
	framed.HandleFunc("/worker.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, `onfetch = (event) => event.respondWith(new Response("the worker's"))`)
	})
	node := harness.StartNode(t)
	conn, page := login(t, node.URL("session=a"), site, "ann")
	conn.Must(page.SessionID, "Page.enable", nil, nil)
	page.Eval(fmt.Sprintf(`inFrame(%q, "navigator.serviceWorker.register('/worker.js').then(() => navigator.serviceWorker.ready).then(() => parent.postMessage('', '*')); localStorage.user = 'framed'")
		.then(() => new Promise((ready) => addEventListener("message", () => ready(0))))`, otherSite(framed)))
	page.Eval(`document.querySelector("iframe").remove()`)
	fork := harness.Connect(t, node.URL("from=a"))
	expect(t, "the gaps", strings.Join(restored(fork).Gaps, "\n"), "")
	expect(t, "what the frame finds", fork.Pages()[0].Eval(fmt.Sprintf(`inFrame(%q, "localStorage.user")`, otherSite(framed))), "framed")
}

func TestRefFromBeforeParkingIsStale(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t, "--capture-egress=any")
	site.HandleFunc("/button", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><button>Pay</button>") })
	seen := call(t, node, "POST", "/?session=a&keepAlive=1ms&park=1h", fmt.Sprintf(`[{"action": "goto", "url": "%s/button"}, {"action": "snapshot"}]`, site.URL), http.StatusOK)
	ref := regexp.MustCompile(`ref=(\w+)`).FindStringSubmatch(seen)
	if ref == nil {
		t.Fatalf("there is no ref in %s", seen)
	}
	waitParked(t, node, "a")
	answer := harness.Do(t, node.Request("POST", "/?session=a", strings.NewReader(fmt.Sprintf(`[{"action": "snapshot"}, {"action": "click", "ref": %q}]`, ref[1]))))
	expectIn(t, "the answer", answer.Body, "Pay", "stale_ref")
}

func TestPageLevelClientForksButDoesNotResume(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t)
	conn, _ := login(t, node.URL("session=a", "park=1h"), site, "ann")
	conn.Close()
	waitParked(t, node, "a")
	address := harness.Decode[[]struct{ WebSocketDebuggerURL string }](t, node.Get("/json/list"))[0].WebSocketDebuggerURL + "?"
	expectRefusal(t, address+"session=a", "409", "page-level")
	expectRefusal(t, address+"session=b&park=1h", "400", "browser-level")
	fork := harness.Connect(t, address+"from=a")
	fork.Must("", "Page.navigate", harness.Params{"url": site.URL + "/app"}, nil)
	harness.Eventually(t, func() error {
		var got struct{ Result struct{ Value string } }
		if err := fork.Call("", "Runtime.evaluate", harness.Params{"expression": "found"}, &got); err != nil || got.Result.Value != "ann,ann," {
			return fmt.Errorf("the page found %q (%w)", got.Result.Value, err)
		}
		return nil
	})
}

func TestWhatWasNotRestoredIsParkedAgain(t *testing.T) {
	t.Parallel()
	site, left := startSite(t), startSite(t)
	node := harness.StartNode(t, "--allow-chrome-arg=--disable-local-storage")
	conn, page := login(t, node.URL("session=a", "park=1h"), left, "left")
	if err := page.Navigate(site.URL + "/app"); err != nil {
		t.Fatal(err)
	}
	page.Eval(`login("ann")`)
	conn.Close()
	waitParked(t, node, "a")
	conn = harness.Connect(t, node.URL("session=a", "mode=dedicated", "chromeArg=--disable-local-storage"))
	expectIn(t, "the gaps", strings.Join(restored(conn).Gaps, "\n"), site.URL+" was not restored", left.URL+" was not restored")
	conn.Close()
	waitParked(t, node, "a")
	conn = harness.Connect(t, node.URL("session=a", "mode=shared"))
	expectLogin(t, conn, "ann")
	expect(t, "what the origin that was left finds", found(t, conn.NewPage(left.URL+"/app")), "ann,left,")
}

// The state goes from the store as it does when a DELETE found no session just before this one took the name.
func TestStateThatIsDiscardedDuringItsRestoreStaysAway(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	server, node, _ := startFleet(t)
	store := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer store.Close()
	site.HandleFunc("/discard", func(w http.ResponseWriter, r *http.Request) {
		store.Del(r.Context(), store.Keys(r.Context(), "*:parked:*").Val()...)
		serveApp(w, r)
	})
	conn, _ := login(t, node.URL("session=a", "park=1h"), site, "ann")
	conn.NewPage(site.URL + "/discard")
	conn.Close()
	waitParked(t, node, "a")
	expect(t, "that it is restored", restored(harness.Connect(t, node.URL("session=a"))).Restored, false)
}
