// Package parking tests parked sessions and forks.
package parking

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The app's first script notes what it finds: the HttpOnly cookie that its request had, and its local and session storage.
const app = `<!doctype html><title>App</title><link rel="icon" href="data:,"><script>
window.found = [%q, localStorage.user, sessionStorage.user].join();
async function login(user) {
	await fetch("/enter?user=" + user);
	localStorage.user = sessionStorage.user = user;
}
addEventListener("message", ({data, source}) => source !== window && parent !== window && source.postMessage(String(eval(data)), "*"));
function inFrame(origin, code) {
	const frame = document.createElement("iframe");
	frame.src = origin + "/app";
	frame.onload = () => frame.contentWindow.postMessage(code, "*");
	document.body.append(frame);
	return new Promise((done) => addEventListener("message", ({data}) => done(data), {once: true}));
}
</script><body>Signed in as %[1]s.`

func startSite(t testing.TB) *harness.Site {
	site := harness.StartSite(t)
	site.HandleFunc("/app", serveApp)
	site.HandleFunc("/enter", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.FormValue("user"), HttpOnly: true})
	})
	return site
}

func serveApp(w http.ResponseWriter, r *http.Request) {
	var user string
	if cookie, err := r.Cookie("user"); err == nil {
		user = cookie.Value
	}
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprintf(w, app, user)
}

// otherSite is the site's address by a name that Chrome takes for another site's.
func otherSite(site *harness.Site) string {
	return strings.Replace(site.URL, "127.0.0.1", "localhost", 1)
}

// startFleet starts two nodes with two tenants.
func startFleet(t testing.TB, flags ...string) (_ *testenv.Redis, a, b *harness.Node) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	if err := os.WriteFile(config, []byte("tenants: [{name: acme, token: acme-token, role: admin}, {name: other, token: other-token}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	redis := testenv.StartRedis(t)
	flags = append(flags, "--redis="+redis.URL(), "--config="+config, "--log-level=debug", "--warm-pages=0")
	a, b = harness.StartNode(t, flags...), harness.StartNode(t, flags...)
	a.Token, b.Token = "acme-token", "acme-token"
	return redis, a, b
}

func login(t testing.TB, address string, site *harness.Site, user string) (*harness.Conn, *harness.Page) {
	t.Helper()
	conn := harness.Connect(t, address)
	page := conn.NewPage(site.URL + "/app")
	page.Eval(fmt.Sprintf("login(%q)", user))
	return conn, page
}

// expectLogin checks that a browser has one tab, which has found all of a login.
func expectLogin(t testing.TB, conn *harness.Conn, user string) *harness.Page {
	t.Helper()
	pages := conn.Pages()
	expect(t, "the number of tabs", len(pages), 1)
	expect(t, "what the tab found", found(t, pages[0]), user+","+user+","+user)
	return pages[0]
}

// found waits for the app's first script, since a restore waits only so long for a page.
func found(t testing.TB, page *harness.Page) (text string) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		text, err = page.TryEval("found")
		return err
	})
	return text
}

type report struct {
	Restored bool
	From     string
	Gaps     []string
}

func restored(conn *harness.Conn) (r report) {
	conn.Must("", "Browserpool.getRestored", nil, &r)
	return r
}

func parkedNames(t testing.TB, node *harness.Node) string {
	t.Helper()
	var names []string
	for _, one := range harness.Decode[struct{ Parked []struct{ Name string } }](t, node.Get("/parked")).Parked {
		names = append(names, one.Name)
	}
	return strings.Join(names, " ")
}

func waitParked(t testing.TB, node *harness.Node, names string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := parkedNames(t, node); got != names {
			return fmt.Errorf("the parked sessions are %q, want %q", got, names)
		}
		return nil
	})
}

func call(t testing.TB, node *harness.Node, method, path, body string, status int) string {
	t.Helper()
	var content io.Reader
	if body != "" {
		content = strings.NewReader(body)
	}
	request := node.Request(method, path, content)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	answer := harness.Do(t, request)
	if answer.Status != status {
		t.Fatalf("%s %s: %d %s, want %d", method, path, answer.Status, answer.Body, status)
	}
	return answer.Body
}

func expectRefusal(t testing.TB, address string, parts ...string) {
	t.Helper()
	_, err := harness.Dial(t, address)
	expectIn(t, "the refusal of "+address, fmt.Sprint(err), parts...)
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func expectIn(t testing.TB, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%s lacks %q: %s", what, part, text)
		}
	}
}
