// Package jars tests shared cookies and handoffs.
package jars

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestMain(m *testing.M) { harness.MainWithRaceDetector(m) }

const (
	token      = "acme-token"
	otherToken = "other-token"
)

// startFleet starts a node for each list of flags. They have two tenants.
func startFleet(t testing.TB, flags ...[]string) (*testenv.Redis, []*harness.Node) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	tenants := "tenants:\n- {name: acme, token: " + token + ", role: admin}\n- {name: other, token: " + otherToken + "}\n"
	if err := os.WriteFile(config, []byte(tenants), 0o600); err != nil {
		t.Fatal(err)
	}
	redis := testenv.StartRedis(t)
	var nodes []*harness.Node
	for _, own := range flags {
		node := harness.StartNode(t, append(own, "--redis="+redis.URL(), "--config="+config, "--log-level=debug", "--warm-pages=0")...)
		node.Token = token
		nodes = append(nodes, node)
	}
	return redis, nodes
}

func asOther(node *harness.Node) *harness.Node {
	view := *node
	view.Token = otherToken
	return &view
}

// call makes a request that must get the status, and returns the answer.
func call(t *testing.T, node *harness.Node, method, path, body string, status int) string {
	t.Helper()
	response := harness.Do(t, node.Request(method, path, strings.NewReader(body)))
	if response.Status != status {
		t.Fatalf("%s %s: %d %s, want %d", method, path, response.Status, response.Body, status)
	}
	return response.Body
}

type cookie struct {
	Name, Value, Domain, Path, SameSite string
	Expires                             float64
	HTTPOnly, Secure                    bool
	PartitionKey                        json.RawMessage
}

type cookieList struct{ Cookies []cookie }

func (l cookieList) sorted() []cookie {
	return slices.SortedFunc(slices.Values(l.Cookies), func(a, b cookie) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value))
	})
}

func (l cookieList) String() string {
	var pairs []string
	for _, c := range l.sorted() {
		pairs = append(pairs, c.Name+"="+c.Value)
	}
	return strings.Join(pairs, " ")
}

func cookiesOf(conn *harness.Conn) (list cookieList) {
	conn.Must("", "Storage.getCookies", nil, &list)
	return list
}

func same(got fmt.Stringer, want string) error {
	if got.String() != want {
		return fmt.Errorf("the cookies are %q, want %q", got, want)
	}
	return nil
}

func expectCookies(t *testing.T, conn *harness.Conn, want string) {
	t.Helper()
	if err := same(cookiesOf(conn), want); err != nil {
		t.Fatal(err)
	}
}

func waitCookies(t *testing.T, conn *harness.Conn, want string) {
	t.Helper()
	harness.Eventually(t, func() error { return same(cookiesOf(conn), want) })
}

func waitJar(t *testing.T, node *harness.Node, name, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		return same(harness.Decode[cookieList](t, harness.Do(t, node.Request(http.MethodGet, "/jars/"+name, nil)).Body), want)
	})
}

func setCookie(conn *harness.Conn, name, value string) {
	conn.Must("", "Storage.setCookies", harness.Params{"cookies": []harness.Params{{"name": name, "value": value, "domain": "shop.example"}}}, nil)
}

// startShop starts a site whose /sign-in and /sign-out set and delete an HttpOnly cookie, and whose /who tells it.
func startShop(t testing.TB) *harness.Site {
	site := harness.StartSite(t)
	site.HandleFunc("/sign-in", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", Value: cmp.Or(r.FormValue("as"), "s3cret"), HttpOnly: true})
		fmt.Fprint(w, "welcome")
	})
	site.HandleFunc("/sign-out", func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "sid", MaxAge: -1})
	})
	site.HandleFunc("/who", func(w http.ResponseWriter, r *http.Request) {
		if c, err := r.Cookie("sid"); err == nil {
			fmt.Fprint(w, c.Value)
		}
	})
	return site
}

func fetch(page *harness.Page, path string) string {
	return page.Eval(fmt.Sprintf("fetch(%q, {cache: 'no-store'}).then(r => r.text())", path))
}

func waitUser(t testing.TB, page *harness.Page, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := fetch(page, "/who"); got != want {
			return fmt.Errorf("the site knows %q, want %q", got, want)
		}
		return nil
	})
}
