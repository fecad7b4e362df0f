package cache

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// startProxy starts a forward proxy for plain HTTP to the origin, which wants any login if it is to challenge.
func startProxy(t *testing.T, o *origin, challenges bool) string {
	to, _ := url.Parse(o.URL)
	forward := httputil.NewSingleHostReverseProxy(to)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if challenges && r.Header.Get("Proxy-Authorization") == "" {
			w.Header().Set("Proxy-Authenticate", `Basic realm="proxy"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestProxiesAndLaunchFlagsKeepSessionsApart(t *testing.T) {
	t.Parallel()
	node, o := startNode(t, "--allow-chrome-arg=--host-resolver-rules"), startOrigin(t)
	one, other := startProxy(t, o, false), startProxy(t, o, false)
	flag := "chromeArg=" + url.QueryEscape("--host-resolver-rules=MAP * 127.0.0.1")
	for i, options := range [][]string{{}, {"proxy=" + one}, {"proxy=" + other}, {"proxy=de:secret@" + one}, {"mode=dedicated", flag}} {
		for range 2 {
			visit(t, node, o.URL+"/", "/a.js", fmt.Sprint(i+1), append(options, shared)...)
		}
	}

	inContext := func(conn *harness.Conn, proxy, page string) tab {
		var made struct{ BrowserContextID string }
		conn.Must("", "Target.createBrowserContext", harness.Params{"proxyServer": proxy, "proxyBypassList": "<-loopback>"}, &made)
		return tab{conn.NewPageIn(made.BrowserContextID, page), t, conn}
	}
	conn := harness.Connect(t, node.URL(shared))
	inContext(conn, one, o.URL+"/").expect("/a.js", "6")
	inContext(conn, other, o.URL+"/").expect("/a.js", "7")
	inContext(conn, one, o.URL+"/").expect("/a.js", "6")

	// A proxy's user name often chooses its country.
	guarded := startProxy(t, o, true)
	for _, c := range [][2]string{{"de", "8"}, {"fr", "9"}, {"de", "8"}} {
		b := inContext(harness.Connect(t, node.URL(shared)), guarded, "about:blank")
		b.must("Fetch.enable", harness.Params{"handleAuthRequests": true})
		b.Eval(fmt.Sprintf("location = %q; 0", o.URL+"/"))
		b.must("Fetch.continueRequest", harness.Params{"requestId": harness.Decode[paused](t, string(b.conn.WaitEvent("Fetch.requestPaused").Params)).RequestID})
		b.must("Fetch.continueWithAuth", harness.Params{
			"requestId":             harness.Decode[paused](t, string(b.conn.WaitEvent("Fetch.authRequired").Params)).RequestID,
			"authChallengeResponse": harness.Params{"response": "ProvideCredentials", "username": c[0], "password": "secret"},
		})
		if err := b.AwaitLoad(o.URL + "/"); err != nil {
			t.Fatal(err)
		}
		b.must("Fetch.disable", nil)
		b.expect("/a.js", c[1])
		b.leave(node)
	}
}

func TestOnlyWhatCameWithAGoodCertificateEnters(t *testing.T) {
	t.Parallel()
	o := newOrigin(t)
	o.StartTLS()
	node := startNode(t, "--allow-chrome-arg=--ignore-certificate-errors")
	visit(t, node, o.URL+"/", "/a.js", "1", shared, "ignoreCertificateErrors=true")
	visit(t, node, o.URL+"/", "/a.js", "2", shared, "mode=dedicated", "chromeArg=--ignore-certificate-errors")
	b := open(t, node.URL(shared), startOrigin(t).URL+"/")
	b.must("Security.setIgnoreCertificateErrors", harness.Params{"ignore": true})
	b.expect(o.URL+"/a.js", "3")
	b.leave(node)
	waitMetric(t, node, 0, "entries")

	key := sha256.Sum256(o.Certificate().RawSubjectPublicKeyInfo)
	trusting := startNode(t, "--chrome="+harness.FullChrome(t), "--chrome-arg=--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(key[:]))
	visit(t, trusting, o.URL+"/", "/a.js", "4", shared, "ignoreCertificateErrors=true")
	visit(t, trusting, o.URL+"/", "/a.js", "4", shared)
}

func TestAClientsLocalhostNeitherEntersNorIsAnswered(t *testing.T) {
	t.Parallel()
	node, o, other := startNode(t, "--allow-client-localhost"), startOrigin(t), startOrigin(t)
	visit(t, node, o.URL+"/", "/nodes.js", "1", shared)
	port := o.URL[strings.LastIndex(o.URL, ":")+1:]
	tunnel := harness.Start(t, exec.Command(harness.Binary(t), "tunnel", "--port=0", "--url="+node.URL(shared, "localhost="+port)))
	address := tunnel.ReadLine()
	for _, want := range []string{"1", "2"} {
		b := open(t, address, o.URL+"/")
		b.expect("/clients.js", want)
		b.expect(other.URL+"/others.js", "1")
		b.expect("/nodes.js", fmt.Sprint(len(o.seen("/nodes.js"))+1))
		b.leave(node)
	}
	visit(t, node, o.URL+"/", "/clients.js", "3", shared)

	throughClient := address + "?proxyServer=" + startProxy(t, other, false)
	for _, want := range []string{"1", "2"} {
		b := open(t, throughClient, other.URL+"/")
		b.expect("/proxied.js", want)
		b.leave(node)
	}
}

func TestTenantsHaveTheirOwnPartsDefaultsAndPolicies(t *testing.T) {
	t.Parallel()
	o, config, redis := startOrigin(t), filepath.Join(t.TempDir(), "pool.yaml"), testenv.StartRedis(t)
	const tenants = "tenants:\n- {name: root, token: root-token, role: admin}\n- {name: b, token: b-token, cache: shared}\n- {name: a, token: a-token, cache: shared%s}\n"
	writeFile(t, config, fmt.Sprintf(tenants, ""))
	host := startNode(t, "--config="+config, "--redis="+redis.URL())
	gateway := harness.StartNode(t, "--config="+config, "--redis="+redis.URL(), "--capacity=0")
	host.Token, gateway.Token = "root-token", "root-token"
	as := func(tenant string) *harness.Node {
		view := *gateway
		view.Token = tenant + "-token"
		return &view
	}
	expect := func(tenant, want string, options ...string) {
		t.Helper()
		b := open(t, as(tenant).URL(options...), o.URL+"/")
		b.expect(o.otherSite()+"/a.js", want)
		b.leave(host)
	}
	expect("a", "1")
	expect("a", "1")
	expect("b", "2")
	expect("a", "3", "cache=private")
	expect("root", "4")
	expect("root", "5", shared)
	expect("root", "5", shared)

	if refused := harness.Do(t, as("b").Request(http.MethodDelete, "/cache?tenant=a", nil)); refused.Status != http.StatusForbidden {
		t.Errorf("emptying another's part gave %d", refused.Status)
	}
	if emptied := harness.Do(t, as("b").Request(http.MethodDelete, "/cache", nil)); harness.Decode[struct{ Entries int }](t, emptied.Body).Entries != 1 {
		t.Errorf("emptying gave %d %s", emptied.Status, emptied.Body)
	}
	expect("b", "6")
	expect("a", "1")

	writeFile(t, config, fmt.Sprintf(tenants, ", egress-deny: [localhost]"))
	host.Signal(syscall.SIGHUP)
	host.WaitLog("tenants reloaded")
	expect("a", "failed")
}

func TestRendersScriptsJobsAndParkedSessionsTakeTheOption(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("/app/", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<script src=/a.js></script><script>document.write("number " + got)</script>`)
	})
	post := func(path, body string) string {
		t.Helper()
		request := node.Request(http.MethodPost, path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		response := harness.Do(t, request)
		if response.Status >= 300 {
			t.Fatalf("%s: %d %s", path, response.Status, response.Body)
		}
		return response.Body
	}
	page := fmt.Sprintf(`{"url": %q}`, o.URL+"/app/")
	for _, route := range []string{"/screenshot", "/pdf", "/content"} {
		if body := post(route+"?"+shared, page); route == "/content" && !strings.Contains(body, "number 1") {
			t.Errorf("the content is %s", body)
		}
	}
	post("/script?"+shared, fmt.Sprintf(`{"steps": [{"action": "goto", "url": %q}]}`, o.URL+"/app/"))
	post("/jobs?"+shared, page)
	waitMetric(t, node, 4, "requests_total", `outcome="hit"`)
	o.expectRequests(t, "/a.js", 1)

	const capabilities = `{"capabilities": {"alwaysMatch": {"browserpool:options": {"cache": "shared"}}}}`
	driven := harness.Decode[struct{ Value struct{ SessionID string } }](t, post("/session", capabilities)).Value.SessionID
	post("/session/"+driven+"/url", page)
	harness.Do(t, node.Request(http.MethodDelete, "/session/"+driven, nil))
	node.WaitCounts(harness.Counts{})

	visit(t, node, o.URL+"/", "/b.js", "1", shared)
	visit(t, node, o.URL+"/", "/a.js", "2", shared, "session=parked", "park=1m") // a render has an egress policy of its own
	visit(t, node, o.URL+"/", "/b.js", "1", "session=parked")
}

func TestWhereItCannotWorkItSaysSo(t *testing.T) {
	t.Parallel()
	node := startNode(t, "--chrome="+harness.FullChrome(t), "--extension=probe="+harness.Path("e2e/extensions/testdata/probe"))
	without := startNode(t, "--cache-size=0")
	for _, c := range []struct {
		node        *harness.Node
		query, says string
	}{
		{node, "cache=yes", "shared or private"},
		{node, "cache=shared&profile=work", "a profile has a lasting cache"},
		{node, "cache=shared&extension=probe", "an extension can change requests"},
		{without, "cache=shared", "--cache-size"},
	} {
		if response := harness.Do(t, c.node.Handshake("/?"+c.query)); response.Status/100 != 4 || !strings.Contains(response.Body, c.says) {
			t.Errorf("%s gave %d %s", c.query, response.Status, response.Body)
		}
	}
}
