package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// An upstreamProxy is an HTTP proxy that leads only to the sites that it was given.
type upstreamProxy struct {
	address string

	mu   sync.Mutex
	seen []string // "METHOD target"
}

func startUpstreamProxy(t *testing.T, password string, sites ...string) *upstreamProxy {
	p := &upstreamProxy{}
	relay := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: &http.Transport{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credentials := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		if _, given, _ := credentials.BasicAuth(); given != password {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if !slices.ContainsFunc(sites, func(site string) bool { return hostPortOf(site) == r.URL.Host }) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		p.mu.Lock()
		p.seen = append(p.seen, r.Method+" "+r.RequestURI)
		p.mu.Unlock()
		if r.Method != http.MethodConnect {
			relay.ServeHTTP(w, r)
			return
		}
		site, err := net.Dial("tcp", r.URL.Host)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer site.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, site) }()
		_, _ = io.Copy(site, client)
	}))
	t.Cleanup(server.Close)
	p.address = server.Listener.Addr().String()
	return p
}

func (p *upstreamProxy) saw(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.seen, func(request string) bool { return strings.Contains(request, text) })
}

func hostPortOf(site string) string {
	_, address, _ := strings.Cut(site, "://")
	return address
}

// startGreeter serves a websocket that says hello, and an empty page to any other request.
func startGreeter(t *testing.T, start func(http.Handler) *httptest.Server) string {
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !websocket.IsWebSocketUpgrade(r) {
			return
		}
		if socket, err := upgrader.Upgrade(w, r, nil); err == nil {
			defer socket.Close()
			_ = socket.WriteMessage(websocket.TextMessage, []byte("hello"))
			_, _, _ = socket.ReadMessage()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func hearGreeter(page *harness.Page, greeter string) string {
	return page.Eval(fmt.Sprintf(`new Promise(done => {
		const socket = new WebSocket(%q);
		socket.onmessage = event => done(event.data);
		socket.onerror = () => done("failed");
	})`, "ws"+strings.TrimPrefix(greeter, "http")))
}

func TestUpstreamProxySeesOnlyItsOwnSession(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--chrome-arg=--ignore-certificate-errors", "--log-level=debug")
		bystander := harness.Connect(t, node.URL())
		for _, password := range []string{"", "hunter2/@"} {
			plain, secure, secureSocket := startGreeter(t, httptest.NewServer), startGreeter(t, httptest.NewTLSServer), startGreeter(t, httptest.NewTLSServer)
			upstream := startUpstreamProxy(t, password, site.URL, plain, secure, secureSocket)
			address := url.URL{Scheme: "http", Host: upstream.address}
			if password != "" {
				address.User = url.UserPassword("ada", password)
			}
			conn := harness.Connect(t, node.URL("proxy="+url.QueryEscape(address.String())))
			page := conn.NewPage(site.URL + "/?proxied")
			page.ExpectTitle(harness.SiteTitle)
			bystander.NewPage(site.URL + "/?direct").ExpectTitle(harness.SiteTitle)
			if got := hearGreeter(page, plain) + " " + hearGreeter(page, secureSocket); got != "hello hello" {
				t.Errorf("ws and wss gave %q", got)
			}
			conn.NewPage(secure + "/")
			for _, want := range []string{"GET " + site.URL + "/?proxied", hostPortOf(plain), hostPortOf(secure), hostPortOf(secureSocket)} {
				if !upstream.saw(want) {
					t.Errorf("the upstream proxy did not see %s", want)
				}
			}
			if upstream.saw("?direct") {
				t.Error("the upstream proxy saw another session's request")
			}
			if strings.Contains(node.Stderr()+node.Get("/status")+node.Get("/metrics"), "hunter2") {
				t.Error("the password is in the log, the status or the metrics")
			}
		}
	})
}

func TestEgressPolicyHoldsInEveryContextAndMode(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, hidden, greeter := harness.StartSite(t), harness.StartSite(t), startGreeter(t, httptest.NewServer)
		site.Handle("/away", http.RedirectHandler(hidden.URL+"/", http.StatusFound))
		upstream := startUpstreamProxy(t, "", hidden.URL)
		node := harness.StartNode(t, "--chrome="+chrome, "--egress=public", "--egress-allow="+hostPortOf(site.URL))
		for _, mode := range []string{"shared", "dedicated"} {
			conn := harness.Connect(t, node.URL("mode="+mode))
			wantRefusal := func(page *harness.Page) {
				t.Helper()
				if got := page.Eval("document.body.innerText"); !strings.Contains(got, "refused by the egress policy") {
					t.Errorf("%s: the page says %q", mode, got)
				}
			}
			wantRefusal(conn.NewPage(hidden.URL + "/"))
			page := conn.NewPage(site.URL + "/")
			page.ExpectTitle(harness.SiteTitle)
			page.Eval(`fetch("/away", {mode: "no-cors"}).catch(() => {})`)
			if got := hearGreeter(page, greeter); got != "failed" {
				t.Errorf("%s: a forbidden websocket gave %q", mode, got)
			}

			err := conn.Call("", "Target.createBrowserContext", harness.Params{"proxyServer": upstream.address}, nil)
			if err == nil || !strings.Contains(err.Error(), "?proxy=") {
				t.Errorf("%s: a context's own proxy gave %v", mode, err)
			}
			var made struct{ BrowserContextID string }
			conn.Must("", "Target.createBrowserContext", harness.Params{"proxyBypassList": "*"}, &made)
			conn.Must("", "Target.createTarget", harness.Params{"url": "about:blank", "browserContextId": made.BrowserContextID}, page)
			conn.Must("", "Target.attachToTarget", harness.Params{"targetId": page.TargetID, "flatten": true}, page)
			if err := page.Navigate(hidden.URL + "/"); err != nil {
				t.Fatal(err)
			}
			wantRefusal(page)
			conn.Close()
		}
		if site.Hits("/away") != 2 || hidden.Hits("/") != 0 {
			t.Errorf("%d redirects were served, and the forbidden site had %d requests", site.Hits("/away"), hidden.Hits("/"))
		}
		node.WaitLog("egress refused")

		refusal := harness.Do(t, node.Handshake("/?proxy="+url.QueryEscape("http://ada:hunter2@"+upstream.address)))
		if refusal.Status != http.StatusForbidden || !strings.Contains(refusal.Body, "egress policy") || strings.Contains(refusal.Body, "hunter2") {
			t.Errorf("an upstream proxy at a forbidden address gave %d %s", refusal.Status, refusal.Body)
		}
	})
}

func TestDeniedHostIsRefusedToAStockClient(t *testing.T) {
	t.Parallel()
	site, hidden := harness.StartSite(t), harness.StartSite(t)
	node := harness.StartNode(t, "--egress-deny="+hostPortOf(hidden.URL))
	harness.ExpectConnected(harness.Playwright.Visit(t, node.URL(), site))
	page := harness.Connect(t, node.URL()).NewPage(hidden.URL + "/")
	if got := page.Eval("document.body.innerText"); !strings.Contains(got, "egress-deny") || hidden.Hits("/") != 0 {
		t.Errorf("the denied site had %d requests, and the page says %q", hidden.Hits("/"), got)
	}
}
