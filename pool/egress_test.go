package pool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

func TestParseProxy(t *testing.T) {
	for text, want := range map[string]string{
		" proxy.test:3128\n":               "http://proxy.test:3128",
		"HTTPS://proxy.test:443/":          "https://proxy.test:443",
		"socks5://u:p%40ss@[::1]:1080":     "socks5://u:p%40ss@[::1]:1080",
		"u:p@ss@proxy.test:80":             "http://u:p%40ss@proxy.test:80",
		"":                                 "",
		"http://u:hunter2@proxy.test":      "",
		"http://u:hunter2@proxy.test:0":    "",
		"ftp://u:hunter2@proxy.test:21":    "",
		"http://u:hunter2%@proxy.test:80":  "",
		"http://u:hunter2/@proxy.test:80":  "",
		"http://u:1#hunter2@proxy.test:80": "",
		"proxy.test:80:u:hunter2":          "",
		"proxy.test:80:hunter2:1234":       "",
		"hunter2://@proxy.test:80":         "",
	} {
		u, err := ParseProxy(text)
		if want == "" && (err == nil || strings.Contains(err.Error(), "hunter2")) || want != "" && (err != nil || u.String() != want) {
			t.Errorf("%q: got %v, %v", text, u, err)
		}
	}
}

func TestEgressDialsOnlyWhatItAllows(t *testing.T) {
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	address := site.Listener.Addr().String()
	if _, err := (Egress{PublicOnly: true}).DialContext(t.Context(), "tcp", address); !errors.Is(err, ErrEgressRefused) {
		t.Errorf("got %v", err)
	}
	conn, err := Egress{}.NeverLinkLocal().DialContext(t.Context(), "tcp", address)
	must(t, err)
	must(t, conn.Close())
}

func TestForwardProxyLastsAsLongAsALeaseThatNeedsIt(t *testing.T) {
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	address, err := url.Parse(site.URL)
	must(t, err)
	eachChrome(t, Config{}, func(ctx context.Context, t *testing.T, p *Pool) {
		request := shared(1)
		free := lease(ctx, t, p, request)
		request.Egress.PublicOnly = true
		guarded := lease(ctx, t, p, request)
		if proxy, err := free.route(""); free.forward != nil || proxy != "" || err != nil {
			t.Errorf("a session with neither option has the proxy %q, %v", proxy, err)
		}
		if _, err := free.route(guarded.forward.URL()); err == nil {
			t.Error("a session may name another's forward proxy")
		}

		evaluate(ctx, t, guarded, fmt.Sprintf("location.href = %q", site.URL))
		eventually(ctx, t, "the refusal", func() bool { return errors.Is(guarded.EgressError(address), ErrEgressRefused) })
		must(t, free.EgressError(address))

		guarded.Release()
		if conn, err := net.Dial("tcp", strings.TrimPrefix(guarded.forward.URL(), "http://")); err == nil {
			_ = conn.Close()
			t.Error("the forward proxy outlived its lease")
		}
	})
}

func TestLaunchFlagsCannotGoRoundTheForwardProxy(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		for _, flag := range []string{"--no-proxy-server", "--proxy-bypass-list=*", "--host-resolver-rules=MAP * a.test",
			"--host-rules=MAP * a.test", "--force-webrtc-ip-handling-policy=default"} {
			request := dedicated(flag)
			request.Egress.PublicOnly = true
			if _, err := r.Acquire(t.Context(), request); !errors.Is(err, ErrEgressRefused) {
				t.Errorf("%s: got %v", flag, err)
			}
		}
		r.acquire(dedicated("--no-proxy-server"), "b2").Release()
	})
}

func TestDownloadWithNoBehaviourStaysOutOfTheHomeFolder(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename="+r.URL.Path[1:])
		fmt.Fprint(w, "figures")
	}))
	defer site.Close()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	cfg := Config{Capacity: 1, DataDir: t.TempDir()}
	if runtime.GOOS == "linux" {
		cfg.Chrome = "chromium" // the headless shell has no download folder, and never finishes such a download
	}
	p, err := New(cfg, nil, nil)
	must(t, err)
	defer run(t, p)()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for i, behaviour := range []string{`"method":"Page.enable"`, `"method":"Browser.setDownloadBehavior","params":{"behavior":"default"}`} {
		l, name := lease(ctx, t, p, dedicated()), fmt.Sprintf("report%d.txt", i)
		conn, err := l.Session().ConnectPage(ctx, "")
		must(t, err)
		must(t, conn.Send(ctx, []byte(`{"id":1,"method":"Page.enable"}`)))
		must(t, conn.Send(ctx, []byte(`{"id":2,`+behaviour+`}`)))
		receiveUntil(ctx, t, conn, `"id":2,"result"`)
		must(t, conn.Send(ctx, fmt.Appendf(nil, `{"id":3,"method":"Page.navigate","params":{"url":"%s/%s"}}`, site.URL, name)))
		end := receiveUntil(ctx, t, conn, `"state":"completed"`, `"state":"canceled"`)
		if holds(t, home, name) || !holds(t, p.source.dir(), name) {
			t.Errorf("after %s the file is in the home folder, or not in the node's: %s", behaviour, end)
		}
		l.Release()
	}
}

func receiveUntil(ctx context.Context, t *testing.T, conn *cdp.Conn, texts ...string) string {
	t.Helper()
	for {
		messages, err := conn.Receive(ctx)
		must(t, err)
		for _, message := range messages {
			for _, text := range texts {
				if strings.Contains(string(message), text) {
					return string(message)
				}
			}
		}
	}
}

// holds reports whether there is a file of this name below dir, where Chrome may be at work.
func holds(t *testing.T, dir, name string) (found bool) {
	must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		found = found || filepath.Base(path) == name
		return nil
	}))
	return found
}
