package jars

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type handoff struct{ State, URL, Note string }

func (h handoff) secret() string {
	_, secret, _ := strings.Cut(h.URL, "#")
	return secret
}

// holder is a node as seen by someone who has only the link.
func (h handoff) holder(node *harness.Node) *harness.Node {
	view := *node
	view.Token = h.secret()
	return &view
}

func TestHandoffsWorkThroughAnyNode(t *testing.T) {
	t.Parallel()
	site := startShop(t)
	_, nodes := startFleet(t, []string{"--capacity=0"}, nil)
	gateway, host := nodes[0], nodes[1]
	begin := func(t *testing.T, name, body string) handoff {
		t.Helper()
		return harness.Decode[handoff](t, call(t, gateway, http.MethodPost, "/sessions/"+name+"/handoff", body, http.StatusCreated))
	}
	expectEnd := func(t *testing.T, name string, h handoff, want string) {
		t.Helper()
		if got := harness.Decode[handoff](t, gateway.Get("/sessions/"+name+"/handoff?wait=1m")); got.State != want {
			t.Errorf("it ended as %q, want %q", got.State, want)
		}
		for _, node := range nodes {
			call(t, h.holder(node), http.MethodGet, "/handoff/state", "", http.StatusGone)
			call(t, h.holder(node), http.MethodPost, "/handoff/back", "", http.StatusGone)
			if response := harness.Do(t, h.holder(node).Handshake("/handoff/live")); response.Status != http.StatusGone {
				t.Errorf("the live view answered %d", response.Status)
			}
			if strings.Contains(node.Stderr(), h.secret()) {
				t.Error("the link's secret is in the log")
			}
		}
	}

	t.Run("a person logs in on a desktop and on a phone", func(t *testing.T) {
		front := httptest.NewServer(http.StripPrefix("/pool", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: gateway.Addr})
			r.SetXForwarded()
			r.Out.Header.Set("X-Forwarded-Prefix", "/pool")
		}}))
		t.Cleanup(front.Close)
		viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
		harness.Start(t, harness.Script("handoff.mjs", viewer, site.URL, front.URL+"/pool", token)).Finish()
		waitJar(t, gateway, "shop", "sid=phone")
	})

	t.Run("the link opens nothing else, and ends when it is used", func(t *testing.T) {
		harness.Connect(t, gateway.URL("session=a"))
		call(t, gateway, http.MethodGet, "/sessions/a/handoff", "", http.StatusNotFound)
		call(t, asOther(gateway), http.MethodPost, "/sessions/a/handoff", "", http.StatusNotFound)
		for _, bad := range []string{`{"timeout": "2h"}`, `{"timeout": -1}`, `{"timout": 1}`, `{"note": "` + strings.Repeat("é", 2001) + `"}`} {
			call(t, gateway, http.MethodPost, "/sessions/a/handoff", bad, http.StatusBadRequest)
		}
		h := begin(t, "a", `{"note": "`+strings.Repeat("é", 2000)+`"}`)
		if !strings.HasPrefix(h.URL, "http://"+gateway.Addr+"/handoff#") {
			t.Errorf("the link is %s", h.URL)
		}
		call(t, host, http.MethodPost, "/sessions/a/handoff", "", http.StatusConflict)
		call(t, h.holder(gateway), http.MethodGet, "/sessions", "", http.StatusUnauthorized)
		for _, wrong := range []string{"", h.secret()[:len(h.secret())-1], token} {
			call(t, handoff{URL: "#" + wrong}.holder(gateway), http.MethodPost, "/handoff/back", "", http.StatusGone)
		}
		if open := harness.Decode[handoff](t, gateway.Get("/sessions/a/handoff?wait=10ms")); open != h || h.State != "open" {
			t.Errorf("it began as %v and is %v", h, open)
		}
		call(t, h.holder(gateway), http.MethodPost, "/handoff/back", "", http.StatusNoContent)
		expectEnd(t, "a", h, "handed_back")

		h = begin(t, "a", `{"timeout": 50}`)
		expectEnd(t, "a", h, "timed_out")
		h = begin(t, "a", "")
		call(t, gateway, http.MethodDelete, "/sessions/a/handoff", "", http.StatusOK)
		expectEnd(t, "a", h, "withdrawn")
		h = begin(t, "a", "")
		call(t, gateway, http.MethodDelete, "/sessions/a", "", http.StatusNoContent)
		harness.Connect(t, gateway.URL("session=a"))
		call(t, h.holder(gateway), http.MethodGet, "/handoff/state", "", http.StatusGone)
	})
}

func TestASessionWaitsOutItsHandoff(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--idle-timeout=2s", "--warm-pages=0")
	for _, options := range [][]string{{"session=idle"}, {"session=kept", "keepAlive=100ms"}} {
		conn := harness.Connect(t, node.URL(options...))
		conn.Must("", "Browserpool.beginHandoff", harness.Params{"timeout": "3s"}, nil)
		if len(options) > 1 {
			conn.Close()
		}
	}
	node.WaitCounts(harness.Counts{})
	ended := node.Logs("handoff ended")
	for _, record := range ended {
		if record.Text("reason") != "timed_out" {
			t.Errorf("a handoff ended with %s", record)
		}
	}
	if len(ended) != 2 {
		t.Errorf("%d handoffs ended", len(ended))
	}
}
