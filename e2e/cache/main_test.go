// Package cache tests the cache that sessions share.
package cache

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/image/font/gofont/goregular"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const shared = "cache=shared"

func startNode(t *testing.T, flags ...string) *harness.Node {
	t.Helper()
	return harness.StartNode(t, append([]string{"--max-sessions=8", "--max-pages=16", "--max-browsers=1"}, flags...)...)
}

// An origin serves an empty page at any path that ends in a slash, and a file at any other. A script sets
// self.got to the number of the request that fetched it. The query is the answer's headers.
type origin struct {
	*http.ServeMux
	*httptest.Server

	mu       sync.Mutex
	requests map[string][]http.Header // by path
}

func newOrigin(t *testing.T) *origin {
	o := &origin{ServeMux: http.NewServeMux(), requests: map[string][]http.Header{}}
	o.HandleFunc("/", o.serveFile)
	o.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		o.requests[r.URL.Path] = append(o.requests[r.URL.Path], r.Header)
		o.mu.Unlock()
		o.ServeHTTP(w, r)
	}))
	o.Config.ErrorLog = log.New(io.Discard, "", 0) // Refused handshakes are expected.
	t.Cleanup(o.Close)
	return o
}

func startOrigin(t *testing.T) *origin {
	o := newOrigin(t)
	o.Start()
	return o
}

func (o *origin) seen(path string) []http.Header {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.requests[path]
}

func (o *origin) expectRequests(t *testing.T, path string, want int) {
	t.Helper()
	if got := len(o.seen(path)); got != want {
		t.Errorf("%s was asked for %d times, want %d", path, got, want)
	}
}

// otherSite is the origin's address by another name.
func (o *origin) otherSite() string { return strings.Replace(o.URL, "127.0.0.1", "localhost", 1) }

func (o *origin) serveFile(w http.ResponseWriter, r *http.Request) {
	kind, body := "text/html", "<!doctype html><link rel=icon href=data:,><body>"
	switch path.Ext(r.URL.Path) {
	case ".js":
		kind, body = "text/javascript", fmt.Sprintf("self.got = %d // \xff", len(o.seen(r.URL.Path)))
	case ".css":
		kind, body = "text/css", "body { order: 7 }"
	case ".svg":
		kind, body = "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>`
	case ".wasm":
		kind, body = "application/wasm", "\x00asm\x01\x00\x00\x00"
	case ".ttf":
		kind, body = "font/ttf", string(goregular.TTF)
	}
	w.Header().Set("Content-Type", kind)
	if kind != "text/html" {
		w.Header().Set("Cache-Control", "max-age=600")
	}
	for name, values := range r.URL.Query() {
		w.Header()[name] = values
	}
	switch tag := w.Header().Get("Etag"); {
	case tag != "" && tag == r.Header.Get("If-None-Match"):
		w.WriteHeader(http.StatusNotModified)
	case w.Header().Get("Content-Encoding") == "gzip":
		writePacked(w, body)
	default:
		fmt.Fprint(w, body)
	}
}

func writePacked(w http.ResponseWriter, body string) {
	w.Header().Set("Content-Encoding", "gzip")
	packed := gzip.NewWriter(w)
	fmt.Fprint(packed, body)
	packed.Close()
}

// with returns the address of a file that is served with these headers, given as names and values.
func with(file string, headers ...string) string {
	query := url.Values{}
	for i := 0; i < len(headers); i += 2 {
		query.Add(headers[i], headers[i+1])
	}
	return file + "?" + query.Encode()
}

// A tab is a page of a session of its own.
type tab struct {
	*harness.Page
	t    *testing.T
	conn *harness.Conn
}

func open(t *testing.T, address, page string) tab {
	t.Helper()
	conn := harness.Connect(t, address)
	return tab{conn.NewPage(page), t, conn}
}

func (b tab) must(method string, params harness.Params) {
	b.t.Helper()
	b.conn.Must(b.SessionID, method, params, nil)
}

// loading is an expression that adds a script, and gives what that sets, or "failed".
func loading(address string, properties ...string) string {
	return fmt.Sprintf(`new Promise(done => document.body.append(Object.assign(document.createElement("script"),
		{src: %q, onload: () => done(self.got), onerror: () => done("failed"), %s})))`, address, strings.Join(properties, ", "))
}

func (b tab) expect(address, want string, properties ...string) {
	b.t.Helper()
	if got := b.Eval(loading(address, properties...)); got != want {
		b.t.Errorf("%s gave %s, want %s", address, got, want)
	}
}

// leave ends the session, and waits until the cache has heard all that it did.
func (b tab) leave(node *harness.Node) {
	b.t.Helper()
	before := node.Status().Sessions.Active
	b.conn.Close()
	harness.Eventually(b.t, func() error {
		if node.Status().Sessions.Active >= before {
			return fmt.Errorf("there are still %d sessions", before)
		}
		return nil
	})
}

// visit expects a script to give want in a new session.
func visit(t *testing.T, node *harness.Node, page, script, want string, options ...string) {
	t.Helper()
	b := open(t, node.URL(options...), page)
	b.expect(script, want)
	b.leave(node)
}

type paused struct {
	RequestID          string
	ResponseStatusCode int
	Request            struct{ URL string }
}

// intercept evaluates an expression, and gives answer the requests that pause meanwhile.
func (b tab) intercept(on, expression string, answer func(paused) (string, harness.Params)) string {
	b.t.Helper()
	var got atomic.Pointer[string]
	before := len(b.conn.Events("Fetch.requestPaused"))
	go func() {
		value, err := b.TryEval(expression)
		got.Store(new(cmp.Or(value, fmt.Sprint(err))))
	}()
	harness.Eventually(b.t, func() error {
		for _, event := range b.conn.Events("Fetch.requestPaused")[before:] {
			before++
			var p paused
			if err := json.Unmarshal(event.Params, &p); err != nil {
				b.t.Fatal(err)
			}
			method, params := answer(p)
			params["requestId"] = p.RequestID
			b.conn.Must(on, method, params, nil)
		}
		if got.Load() == nil {
			return fmt.Errorf("%s has no value yet", expression)
		}
		return nil
	})
	return *got.Load()
}

func waitMetric(t *testing.T, node *harness.Node, want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := node.Metric("browserpool_cache_"+name, labels...); got != want {
			return fmt.Errorf("%s%v is %v, want %v", name, labels, got, want)
		}
		return nil
	})
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
