package jars

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAFleetSharesItsJars(t *testing.T) {
	t.Parallel()
	site := startShop(t)
	redis, nodes := startFleet(t, nil, nil)
	one, two := nodes[0], nodes[1]

	t.Run("a login and a logout cross nodes", func(t *testing.T) {
		a := harness.Connect(t, one.URL("cookies=login")).NewPage(site.URL)
		b := harness.Connect(t, two.URL("cookies=login", "mode=dedicated")).NewPage(site.URL)
		strangers := []*harness.Conn{
			harness.Connect(t, asOther(two).URL("cookies=login")), harness.Connect(t, two.URL("cookies=another")), harness.Connect(t, two.URL()),
		}
		if len(one.Logs("session relayed"))+len(two.Logs("session relayed")) > 0 {
			t.Fatal("the sessions are not on their own nodes")
		}
		fetch(a, "/sign-in")
		waitUser(t, b, "s3cret")
		expectCookies(t, harness.Connect(t, two.URL("cookies=login")), "sid=s3cret")
		for _, stranger := range strangers {
			expectCookies(t, stranger, "")
		}
		call(t, asOther(one), http.MethodGet, "/jars/login", "", http.StatusNotFound)
		call(t, asOther(one), http.MethodGet, "/jars/login?tenant=acme", "", http.StatusForbidden)
		fetch(b, "/sign-out")
		waitUser(t, a, "")
	})

	t.Run("a page that opens with the session has the login", func(t *testing.T) {
		call(t, one, http.MethodPut, "/jars/first", `[{"name": "sid", "value": "s3cret", "domain": "127.0.0.1"}]`, http.StatusOK)
		sent := make(chan string, 1)
		site.HandleFunc("/first", func(_ http.ResponseWriter, r *http.Request) { sent <- r.Header.Get("Cookie") })
		page := harness.Decode[struct{ WebSocketDebuggerURL string }](t, call(t, one, http.MethodPut, "/json/new?cookies=first&token="+token+"&"+site.URL+"/first", "", http.StatusOK))
		harness.Connect(t, page.WebSocketDebuggerURL)
		select {
		case got := <-sent:
			if got != "sid=s3cret" {
				t.Errorf("its first request had the cookies %q", got)
			}
		case <-time.After(harness.Patience):
			t.Error("the page did not load")
		}
	})

	t.Run("every kind of cookie arrives as it was and is published once", func(t *testing.T) {
		const published = `direction="published"`
		before := two.Metric("browserpool_jar_changes_total", published)
		a, b := harness.Connect(t, one.URL("cookies=kinds")), harness.Connect(t, two.URL("cookies=kinds"))
		a.NewPage(site.URL).Eval(`for (const c of ["a=script; max-age=3600; SameSite=Strict", "a=path; path=/x", "nameless", "b=", 'c="é €"',
			"d=secure; Secure", "__Host-e=chips; Secure; Path=/; SameSite=None; Partitioned"]) document.cookie = c`)
		a.Must("", "Storage.setCookies", harness.Params{"cookies": []harness.Params{
			{"name": "f", "value": "host", "domain": "shop.example", "httpOnly": true},
			{"name": "f", "value": "domain", "domain": ".shop.example"},
		}}, nil)
		sent := cookiesOf(a)
		if len(sent.Cookies) != 9 {
			t.Fatalf("Chrome took only %s", sent)
		}
		waitCookies(t, b, sent.String())
		got, want := cookiesOf(b).sorted(), sent.sorted()
		for i := range got {
			if math.Abs(got[i].Expires-want[i].Expires) < .001 {
				got[i].Expires = want[i].Expires
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
		a.Must("", "Storage.clearCookies", nil, nil)
		waitCookies(t, b, "")
		if after := two.Metric("browserpool_jar_changes_total", published); after != before {
			t.Errorf("the receiver published %v changes", after-before)
		}
	})

	t.Run("the last change is saved however the session ends", func(t *testing.T) {
		for i, mode := range []string{"shared", "dedicated"} {
			conn := harness.Connect(t, one.URL("cookies=last-"+mode, "mode="+mode))
			setCookie(conn, "id", "closed")
			conn.Must("", "Browser.close", nil, nil)
			waitJar(t, two, "last-"+mode, "id=closed")
			conn = harness.Connect(t, nodes[i].URL("cookies=last-"+mode))
			setCookie(conn, "id", "dropped")
			conn.Close()
			waitJar(t, two, "last-"+mode, "id=dropped")
		}
	})

	t.Run("a cookie expires everywhere", func(t *testing.T) {
		a, b := harness.Connect(t, one.URL("cookies=expiry")), harness.Connect(t, two.URL("cookies=expiry"))
		page := a.NewPage(site.URL)
		page.Eval(`document.cookie = "a=1"; document.cookie = "b=2"`)
		waitCookies(t, b, "a=1 b=2")
		page.Eval(`document.cookie = "a=1; max-age=1"`)
		waitCookies(t, b, "b=2")
		waitJar(t, one, "expiry", "b=2")
	})

	t.Run("a command wins over a value that its session had not seen", func(t *testing.T) {
		a, b := harness.Connect(t, one.URL("cookies=race")), harness.Connect(t, two.URL("cookies=race"))
		pageA, pageB := a.NewPage(site.URL), b.NewPage(site.URL)
		signal := func(signal syscall.Signal) {
			for _, browser := range two.Status().Browsers {
				if browser.Sessions > 0 {
					two.SignalBrowser(browser, signal)
				}
			}
		}
		for i, command := range []string{
			`"method": "Storage.setCookies", "params": {"cookies": [{"name": "id", "value": "0", "domain": "127.0.0.1"}]}`,
			fmt.Sprintf(`"method": "Network.setCookie", "sessionId": %q, "params": {"name": "id", "value": "1", "url": %q}`, pageB.SessionID, site.URL),
		} {
			signal(syscall.SIGSTOP)
			err := b.Send(fmt.Appendf(nil, `{"id": %d, %s}`, 1_000_000+i, command))
			pageA.Eval(`document.cookie = "id=page"`)
			waitJar(t, one, "race", "id=page")
			if signal(syscall.SIGCONT); err != nil {
				t.Fatal(err)
			}
			waitCookies(t, a, fmt.Sprint("id=", i))
			expectCookies(t, b, fmt.Sprint("id=", i))
		}
	})

	// With Redis away, both sessions change a cookie before either can look at the jar.
	t.Run("changes outlast Redis and its data", func(t *testing.T) {
		a, b := harness.Connect(t, one.URL("cookies=outage")), harness.Connect(t, two.URL("cookies=outage"))
		leaver := harness.Connect(t, one.URL("cookies=outage"))
		pageA, pageB := a.NewPage(site.URL), b.NewPage(site.URL)
		pageA.Eval(`document.cookie = "kept=1"; document.cookie = "id=1"`)
		waitCookies(t, b, "id=1 kept=1")
		waitCookies(t, leaver, "id=1 kept=1")
		redis.Stop()
		pageA.Eval(`document.cookie = "id=page"`)
		b.Must(pageB.SessionID, "Network.setCookie", harness.Params{"name": "id", "value": "command", "url": site.URL}, nil)
		setCookie(leaver, "last", "1")
		leaver.Close()
		call(t, one, http.MethodGet, "/jars/outage", "", http.StatusServiceUnavailable)
		two.WaitLog("cannot sync cookies; trying again")
		redis.Restart()
		two.WaitLog("cookies are in sync again")
		waitCookies(t, a, "id=command kept=1 last=1")
		waitCookies(t, b, "id=command kept=1 last=1")
	})

	for _, node := range nodes {
		if strings.Contains(node.Stderr()+node.Get("/metrics"), "s3cret") {
			t.Error("a cookie's value is in the log or the metrics")
		}
	}
}

func TestAProfilesSessionsJoinAJarTogether(t *testing.T) {
	t.Parallel()
	site := startShop(t)
	node := harness.StartNode(t, "--warm-pages=0")
	alone := harness.Connect(t, node.URL("profile=work"))
	setCookie(alone, "id", "profile")
	setCookie(alone, "gap", "profile")
	alone.Close()
	plain := harness.Connect(t, node.URL("cookies=shop"))
	setCookie(plain, "id", "jar")
	waitJar(t, node, "shop", "id=jar")

	first := harness.Connect(t, node.URL("profile=work", "cookies=shop"))
	expectCookies(t, first, "gap=profile id=jar")
	waitCookies(t, plain, "gap=profile id=jar")
	second := harness.Connect(t, node.URL("profile=work", "cookies=shop"))
	if refusal := harness.Do(t, node.Handshake("/?profile=work&cookies=another")); refusal.Status != http.StatusConflict {
		t.Errorf("a second jar got %d %s", refusal.Status, refusal.Body)
	}
	first.Close()
	node.WaitCounts(harness.Counts{Sessions: 2, Pages: 2})
	fetch(second.NewPage(site.URL), "/sign-in")
	waitCookies(t, plain, "gap=profile id=jar sid=s3cret")
	plain.Must("", "Storage.clearCookies", nil, nil)
	waitCookies(t, second, "")
}

func TestACrashLogsNobodyOut(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--chrome="+harness.FullChrome(t), "--max-browsers=1", "--warm-pages=0")
	conn := harness.Connect(t, node.URL("cookies=shop"))
	setCookie(conn, "id", "1")
	waitJar(t, node, "shop", "id=1")

	browser, killed := node.OnlyBrowser(), false
	for pid, command := range harness.ProcessesUnder(t, browser.PID) {
		if strings.Contains(command, "network.mojom.NetworkService") {
			killed = syscall.Kill(pid, syscall.SIGKILL) == nil
		}
	}
	if !killed {
		t.Fatal("Chrome has no network process")
	}
	harness.Eventually(t, func() error {
		if node.Metric("browserpool_jar_changes_total", `direction="received"`) == 0 {
			return fmt.Errorf("the cookie has not been put back; the jar is %s", node.Get("/jars/shop"))
		}
		return nil
	})
	expectCookies(t, conn, "id=1")

	if err := syscall.Kill(browser.PID, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	_ = conn.WaitClosed()
	node.WaitCounts(harness.Counts{})
	if err := same(harness.Decode[cookieList](t, node.Get("/jars/shop")), "id=1"); err != nil {
		t.Error(err)
	}
}

func TestALoginGoesFromPlaywrightThroughARestartAndBack(t *testing.T) {
	t.Parallel()
	site, dir := startShop(t), t.TempDir()
	node := harness.StartNode(t, "--warm-pages=0")
	jar := func(status int, want string, args ...string) {
		t.Helper()
		command := exec.Command(harness.Binary(t), append([]string{"jar", args[0], "--url=" + node.Addr}, args[1:]...)...)
		process := harness.Start(t, command)
		if got := process.Wait(); got != status || !strings.Contains(process.Stdout()+process.Stderr(), want) {
			t.Fatalf("jar %v: exit %d, %s%s", args, got, process.Stdout(), process.Stderr())
		}
	}
	saved, exported := filepath.Join(dir, "saved.json"), filepath.Join(dir, "exported.json")
	playwright := harness.Start(t, harness.Script("storage-state.mjs", node.URL(), site.URL, saved, exported))
	playwright.ExpectLine("saved")
	jar(0, "localStorage", "import", "me@shop.example", saved)
	conn := harness.Connect(t, node.URL("cookies=me@shop.example"))
	expectCookies(t, conn, "chips=1 sid=s3cret")
	setCookie(conn, "added", "1")
	waitJar(t, node, "me@shop.example", "added=1 chips=1 sid=s3cret")
	if err := os.WriteFile(exported, []byte("an earlier file that others may read"), 0o644); err != nil {
		t.Fatal(err)
	}
	jar(0, "", "export", "me@shop.example", exported)
	playwright.SendLine("")
	playwright.Finish()
	if info, err := os.Stat(exported); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the export is %v, %v", info, err)
	}

	conn.Close()
	node.Signal(syscall.SIGTERM)
	node.Wait()
	node = harness.StartNode(t, "--warm-pages=0", "--data-dir="+node.DataDir)
	conn = harness.Connect(t, node.URL("cookies=me@shop.example"))
	expectCookies(t, conn, "added=1 chips=1 sid=s3cret")
	jar(0, "me@shop.example  3", "list")
	jar(1, "not valid JSON", "import", "--replace", "me@shop.example", harness.Path("go.mod"))
	jar(0, "imported 2 into me@shop.example, which now has 2", "import", "--replace", "me@shop.example", saved)
	waitCookies(t, conn, "chips=1 sid=s3cret")
	jar(1, "no such file", "import", "me@shop.example", filepath.Join(dir, "missing"))
	jar(1, "not a jar's name", "delete", "")
	jar(0, "deleted", "delete", "me@shop.example")
	waitCookies(t, conn, "")
	jar(1, "has no jar named", "export", "me@shop.example")
	if refusal := harness.Do(t, node.Handshake("/?cookies=../x")); refusal.Status != http.StatusBadRequest {
		t.Errorf("a bad name got %d %s", refusal.Status, refusal.Body)
	}
}

// BenchmarkLoginCrossesNodes times a login or a logout on one node until a page on another has it.
func BenchmarkLoginCrossesNodes(b *testing.B) {
	site := startShop(b)
	_, nodes := startFleet(b, nil, nil)
	from := harness.Connect(b, nodes[0].URL("cookies=shop")).NewPage(site.URL)
	to := harness.Connect(b, nodes[1].URL("cookies=shop")).NewPage(site.URL)
	var slowest time.Duration
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		time.Sleep(time.Second + rand.N(time.Second)) // so that the change falls anywhere between two polls
		b.StartTimer()
		began := time.Now()
		fetch(from, []string{"/sign-in", "/sign-out"}[i%2])
		waitUser(b, to, []string{"s3cret", ""}[i%2])
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(slowest.Seconds(), "slowest-s")
}
