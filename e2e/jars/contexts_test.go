package jars

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const (
	allContexts = "cookieContexts=all"
	outsideJar  = "a context that the client created is outside the jar; add cookieContexts=all to have it join"
)

// A created is a context that a client has created.
type created struct {
	conn *harness.Conn
	ID   string `json:"browserContextId"`
}

func create(conn *harness.Conn) created {
	c := created{conn: conn}
	conn.Must("", "Target.createBrowserContext", harness.Params{"disposeOnDetach": true}, &c)
	return c
}

func (c created) String() string {
	var list cookieList
	c.conn.Must("", "Storage.getCookies", harness.Params{"browserContextId": c.ID}, &list)
	return list.String()
}

func (c created) set(name, value string) {
	cookies := []harness.Params{{"name": name, "value": value, "domain": "shop.example"}}
	c.conn.Must("", "Storage.setCookies", harness.Params{"browserContextId": c.ID, "cookies": cookies}, nil)
}

func (c created) dispose() {
	c.conn.Must("", "Target.disposeBrowserContext", harness.Params{"browserContextId": c.ID}, nil)
}

func expect(t *testing.T, got fmt.Stringer, want string) {
	t.Helper()
	if err := same(got, want); err != nil {
		t.Fatal(err)
	}
}

func TestStockClientsContextsJoinTheJar(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(harness.Path("docs/cookies.md"))
	if err != nil {
		t.Fatal(err)
	}
	snippet := string(regexp.MustCompile("(?s)```js\n(.*?)```").FindSubmatch(manual)[1])
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := startShop(t)
		site.HandleFunc("/account", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "<title>%s</title><p id=greet>", r.Header.Get("Cookie"))
		})
		node := harness.StartNode(t, "--chrome="+chrome, "--warm-pages=1")
		harness.Start(t, harness.Script("jar-contexts.mjs", node.URL("cookies=shop", allContexts), site.URL)).Finish()
		waitJar(t, node, "shop", "saved=1 sid=last")

		command := exec.Command("node", "--input-type=module", "--eval", strings.NewReplacer("127.0.0.1:9222", node.Addr, "https://shop.example", site.URL).Replace(snippet))
		command.Dir = harness.Path("e2e/clients")
		script := harness.Start(t, command)
		script.ExpectLine("sid=last")
		script.Finish()

		if chrome != harness.HeadlessShell(t) {
			return // the stand-in passes the option on alike to either
		}
		command = harness.Script("launch.mjs", harness.Build(t, "cmd/browserpool-chrome"), site.URL+"/account")
		command.Env = append(os.Environ(), "BROWSERPOOL_URL="+node.URL("cookies=shop", allContexts))
		script = harness.Start(t, command)
		script.ExpectLine("sid=last 1")
		script.ExpectLine("sid=last")
		script.Finish()
	})
}

func TestCreatedContextsJoinOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	redis, nodes := startFleet(t, nil, []string{"--capacity=0"})
	host, gateway := nodes[0], nodes[1]
	stored := func(jar string) cookieList { return harness.Decode[cookieList](t, host.Get("/jars/"+jar)) }

	t.Run("otherwise they stay apart, and the log says so once", func(t *testing.T) {
		conn := harness.Connect(t, host.URL("cookies=apart"))
		setCookie(conn, "id", "1")
		waitJar(t, host, "apart", "id=1")
		for range 2 {
			c := create(conn)
			expect(t, c, "")
			c.set("own", "1")
			c.dispose()
		}
		expect(t, stored("apart"), "id=1")
		conn.Close()
		host.WaitLog("session ended")
		if warnings := host.Logs(outsideJar); len(warnings) != 1 {
			t.Errorf("the warnings are %v", warnings)
		}
		command := exec.Command("node", harness.Path("e2e/clients/examples/playwright.mjs"), gateway.URL("cookies=apart"), "about:blank")
		command.Env = append(os.Environ(), "DEBUG=pw:browser")
		playwright := harness.Start(t, command)
		if playwright.Wait() != 0 || !strings.Contains(playwright.Stderr(), "add "+allContexts) {
			t.Errorf("Playwright's log is %s", playwright.Stderr())
		}
		for _, query := range []string{allContexts, "cookies=apart&cookieContexts=some"} {
			if refusal := harness.Do(t, host.Handshake("/?"+query)); refusal.Status != http.StatusBadRequest || !strings.Contains(refusal.Body, "cookieContexts") {
				t.Errorf("%s got %d %s", query, refusal.Status, refusal.Body)
			}
		}
	})

	for jar, option := range map[string]string{"shared": "mode=shared", "exclusive": "mode=exclusive", "dedicated": "mode=dedicated", "profile": "profile=work", "kept": "session=kept&keepAlive=1m"} {
		t.Run("relayed, with "+option, func(t *testing.T) {
			conn := harness.Connect(t, gateway.URL("cookies="+jar, allContexts, option))
			setCookie(conn, "id", "default")
			first, second := create(conn), create(conn)
			expect(t, first, "id=default")
			first.set("id", "first")
			first.dispose()
			expect(t, stored(jar), "id=first")
			waitCookies(t, conn, "id=first")
			harness.Eventually(t, func() error { return same(second, "id=first") })
			second.set("id", "dropped")
			conn.Close()
			if waitJar(t, host, jar, "id=dropped"); jar == "kept" {
				call(t, host, http.MethodDelete, "/sessions/kept", "", http.StatusNoContent)
			}
		})
	}

	t.Run("creating one fails at the limit, and while the store is away", func(t *testing.T) {
		conn := harness.Connect(t, host.URL("cookies=many", allContexts))
		refused := func(why string) {
			t.Helper()
			if err := conn.Call("", "Target.createBrowserContext", nil, nil); err == nil || !strings.Contains(err.Error(), why) {
				t.Fatalf("got %v, want %q", err, why)
			}
		}
		var all []created
		for range 32 {
			all = append(all, create(conn))
		}
		refused("32 browser contexts in its jar")
		for _, c := range all[1:] {
			c.dispose()
		}
		redis.Stop()
		refused(`the jar "many" is not available`)
		all[0].set("id", "late")
		all[0].dispose()
		var left struct{ BrowserContextIDs []string }
		if conn.Must("", "Target.getBrowserContexts", nil, &left); len(left.BrowserContextIDs) > 0 {
			t.Errorf("contexts are left: %v", left)
		}
		redis.Restart()
		waitCookies(t, conn, "id=late")
	})
}
