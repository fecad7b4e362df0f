package standin

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/go-rod/rod/lib/launcher"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestFlagThatChangesPagesGetsItsOwnChromeOrIsNamed(t *testing.T) {
	t.Parallel()
	web, site, other := startFarm(t).as("web"), harness.StartSite(t), harness.StartSite(t)
	for name, test := range map[string]struct {
		args         []string
		reads, mode  string
		labels, said []string
	}{
		"go-rod's defaults": {rodsFlags(), "false", "shared", nil, nil},
		"allowed":           {[]string{"--disable-web-security"}, "true", "dedicated", nil, nil},
		"not allowed":       {[]string{"--api-key=hunter2", "--no-sandbox"}, "false", "shared", []string{"ignored:--api-key"}, []string{"no effect: --api-key (", "--allow-chrome-arg"}},
	} {
		t.Run(name, func(t *testing.T) {
			chrome := launch(t, web.URL(), test.args...)
			conn := harness.Connect(t, chrome.socket.String())
			if got := conn.NewPage(site.URL).Eval(fmt.Sprintf("fetch(%q).then(() => 'true', () => 'false')", other.URL)); got != test.reads {
				t.Errorf("the page reads another origin: %s, want %s", got, test.reads)
			}
			id := conn.RecordID()
			chrome.Signal(syscall.SIGTERM)
			chrome.Wait()
			if record := web.WaitRecord(id); record.Mode != test.mode || !slices.Equal(record.Labels, test.labels) {
				t.Errorf("the record has mode %s and labels %q, want %s and %q", record.Mode, record.Labels, test.mode, test.labels)
			}
			said := chrome.Stderr()
			lacks := func(part string) bool { return !strings.Contains(said, part) }
			if slices.ContainsFunc(test.said, lacks) || lacks("no effect") != (test.said == nil) || !lacks("hunter2") {
				t.Errorf("it said %q, want %q and no value", said, test.said)
			}
		})
	}
}

func TestDamagedPreferencesAreNamedAndDoNotStopALaunch(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "Preferences"), "{")
	chrome := launch(t, harness.StartNode(t).URL(), "--user-data-dir="+dir, "--profile-directory=.")
	harness.Connect(t, chrome.socket.String()).NewPage("data:text/html,<title>up</title>").ExpectTitle("up")
	if said := chrome.Stderr(); !strings.Contains(said, "the preferences in --user-data-dir have no effect") {
		t.Errorf("it said %q", said)
	}
}

// rodsFlags leaves out the port, and what is for go-rod itself.
func rodsFlags() []string {
	return slices.DeleteFunc(launcher.New().Delete("user-data-dir").FormatArgs(), func(flag string) bool { return strings.Contains(flag, "remote-debugging") })
}

func TestRunnersProxyNeedsTheOperatorsLeaveAndKeepsToThePolicy(t *testing.T) {
	t.Parallel()
	allowed, denied := harness.StartSite(t), harness.StartSite(t)
	var tunnels atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || "http://"+r.Host != allowed.URL {
			t.Errorf("the proxy is asked to %s %s", r.Method, r.Host)
			return
		}
		site, err := net.Dial("tcp", r.Host)
		if err != nil {
			return
		}
		defer site.Close()
		tunnels.Add(1)
		if node, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer node.Close()
			_, _ = io.WriteString(node, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(site, node); site.Close() }()
			_, _ = io.Copy(node, site)
		}
	}))
	defer proxy.Close()

	guarded := harness.StartNode(t, "--allow-client-localhost", "--egress=public", "--egress-allow="+strings.TrimPrefix(allowed.URL, "http://"))
	conn := harness.Connect(t, launch(t, guarded.URL(), "--proxy-server="+proxy.URL).socket.String())
	if conn.NewPage(allowed.URL).ExpectTitle(harness.SiteTitle); tunnels.Load() == 0 {
		t.Error("the page went round the proxy")
	}
	for _, address := range []string{denied.URL, proxy.URL} {
		if got := conn.NewPage(address).Eval("String(performance.getEntriesByType('navigation')[0].responseStatus)"); got != "403" {
			t.Errorf("%s gets %s, want 403", address, got)
		}
	}

	closed := harness.Connect(t, launch(t, harness.StartNode(t).URL()).socket.String())
	err := closed.Call("", "Target.createBrowserContext", harness.Params{"proxyServer": proxy.URL}, nil)
	if err == nil || !strings.Contains(err.Error(), "--allow-client-localhost") {
		t.Errorf("a context's proxy on a server that does not allow it: %v", err)
	}
}

func TestProxysChallengeIsNoPageForARender(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Proxy-Authenticate", "Basic")
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer proxy.Close()
	request := harness.StartNode(t).Request("POST", "/content", strings.NewReader(fmt.Sprintf(`{"url":%q,"proxy":%[1]q}`, proxy.URL)))
	request.Header.Set("Content-Type", "application/json")
	if got := harness.Do(t, request); got.Status != http.StatusBadGateway || !strings.Contains(got.Body, "wants a user and a password") {
		t.Errorf("got %d %s", got.Status, got.Body)
	}
}
