package compat

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// turnStep begins the name of each step in which the nodes themselves speak on a session's connection.
const turnStep = "turn"

// placeholder is an id such as /json/list gives, for a page-level client.
const placeholder = "B9001000AAAAAAAAAAAAAAAAAAAAAAAA"

// A conversation makes a gateway use every route under /fleet/v1 of a host, and checks what its callers get.
//
// Each release's fleet.json was recorded from it, so its requests must stay as they are.
type conversation struct {
	*testing.T
	gateway, host *harness.Node
	tap           *wiretap
	site          *harness.Site
}

func converse(t *testing.T, startGateway, startHost harness.Starter, listen listener) {
	c := conversation{T: t, tap: startWiretap(t, listen), site: harness.StartSite(t)}
	flags := []string{
		"--redis=" + testenv.StartRedis(t).URL(), "--token=sesame", "--lease=1m", "--warm-pages=0", "--max-jobs=0",
		"--allow-chrome-arg=--force-dark-mode", "--allow-chrome-arg=--disable-webgl", "--allow-client-localhost", "--capture-egress=shop.example",
	}
	c.host = startHost(t, append([]string{"--capacity=4", "--advertise=" + c.tap.addr}, flags...)...)
	c.gateway = startGateway(t, append([]string{"--capacity=0", "--chrome=/absent", "--max-keep-alive=1h"}, flags...)...)

	c.discover()
	c.passOptions()
	c.takeTurns()
	conn := c.stick()
	c.moveFiles()
	c.handOff()
	c.watch()
	c.operate(conn)
	c.keepProfile()
}

// step waits for the host to have so many sessions, so that the last step's goodbyes have been said.
func (c conversation) step(name string, sessions int) {
	c.Helper()
	harness.Eventually(c, func() error {
		if active := c.host.Status().Sessions.Active; active != sessions {
			return fmt.Errorf("before %q there are %d sessions, want %d", name, active, sessions)
		}
		return nil
	})
	c.tap.begin(c.host, name)
}

func (c conversation) call(route, body string, status int, parts ...string) string {
	c.Helper()
	return call(c.T, c.gateway, route, body, status, parts...)
}

func (c conversation) expectEnding(conn *harness.Conn, reason string) {
	c.Helper()
	if err := conn.WaitClosed(); !strings.Contains(err.Error(), reason+": ") {
		c.Fatalf("the connection ended with %v, want %s", err, reason)
	}
}

func (c conversation) discover() {
	c.step("discovery", 0)
	c.call("GET /json/version", "", http.StatusOK, "Chrome/")
	c.call("GET /json/protocol", "", http.StatusOK, `"domains"`)

	c.step("page-level client", 0)
	page := harness.Connect(c, "ws://"+c.gateway.Addr+"/devtools/page/"+placeholder+"?token=sesame&session=page")
	page.Must("", "Page.enable", nil, nil)
	page.Close()
}

func (c conversation) passOptions() {
	c.step("every option", 0)
	c.call("PUT /jars/shop", oneCookie, http.StatusOK)
	conn := harness.Connect(c, c.gateway.URL(
		"session=full", "pages=2", "initialPage=false", "timeout=10m", "mode=dedicated", "chromeArg=--force-dark-mode", "--disable-webgl",
		"userAgent=Tester", "timezone=Asia/Tokyo", "locale=de-DE", "windowSize=900x700", "ignoreCertificateErrors=true",
		"cookies=shop", "localhost=3000", "proxy="+url.QueryEscape(strings.Replace(c.site.URL, "//", "//ann:secret@", 1)),
	))
	const persona = `[navigator.userAgent, Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.language, outerWidth].join()`
	if got := conn.NewPage("about:blank").Eval(persona); got != "Tester,Asia/Tokyo,de-DE,900" {
		c.Fatalf("the page has %s", got)
	}
	conn.Close()

	c.step("render", 0)
	c.call("POST /content?session=render", `{"html": "<p>Rendered</p>"}`, http.StatusOK, "Rendered")
}

func (c conversation) takeTurns() {
	const script = "POST /script?session=turns&keepAlive=5m"
	c.step(turnStep+" that begins a session", 0)
	c.call(script, `[{"action": "eval", "expression": "window.mark = 6 * 7", "output_id": "mark"}]`, http.StatusOK, `"result":42`)
	c.step(turnStep+" of one action", 1)
	c.call(script, `{"action": "eval", "expression": "mark + 1"}`, http.StatusOK, `"result":43`)
	c.step(turnStep+" that fails", 1)
	c.call(script, `[{"action": "eval", "expression": "absent()"}]`, http.StatusOK, `"success":false`, `"code":`)
	c.step("kill all", 1)
	c.call("GET /kill/all", "", http.StatusNoContent)
}

// stick returns a client of the session "cart".
func (c conversation) stick() *harness.Conn {
	c.step("sticky session", 0)
	first := harness.Connect(c, c.gateway.URL("session=cart", "keepAlive=5m", "initialPage=false"))
	first.NewPage(c.site.URL).ExpectTitle(harness.SiteTitle)

	c.step("refusal", 1)
	expect(c.T, c.gateway.Handshake("/devtools/page/"+placeholder+"?session=cart"), http.StatusConflict, `"name_in_use"`)

	c.step("takeover", 1)
	second := harness.Connect(c, c.gateway.URL("session=cart"))
	c.expectEnding(first, "taken_over")
	if urls := second.PageURLs(); len(urls) != 1 || urls[0] != c.site.URL+"/" {
		c.Fatalf("the resumed session has %q", urls)
	}
	return second
}

func (c conversation) moveFiles() {
	c.step("files", 1)
	c.call("PUT /sessions/cart/files/in/a.txt?modified=1700000000000", "figures", http.StatusCreated, `"in/a.txt"`)
	c.call("GET /sessions/cart/files", "", http.StatusOK, `"in/a.txt"`)
	c.call("GET /sessions/cart/files/in/a.txt", "", http.StatusOK, "figures")
	c.call("DELETE /sessions/cart/files/in/a.txt", "", http.StatusNoContent)
	c.call("GET /sessions/cart/files/absent.txt", "", http.StatusNotFound, `"not_found"`)
}

func (c conversation) handOff() {
	const route = " /sessions/cart/handoff"
	c.step("handoff begins", 1)
	link := harness.Decode[struct{ URL string }](c.T, c.call("POST"+route, `{"timeout": "10m", "note": "Log in"}`, http.StatusCreated, `"open"`)).URL
	c.step("handoff is open already", 1)
	c.call("POST"+route, "", http.StatusConflict, `"handoff_open"`)

	c.step("person hands back", 1)
	person := *c.gateway
	_, person.Token, _ = strings.Cut(link, "#")
	call(c.T, &person, "GET /handoff/state", "", http.StatusOK, "Log in")
	expect(c.T, person.Handshake("/handoff/live"), http.StatusSwitchingProtocols)
	call(c.T, &person, "POST /handoff/back", "", http.StatusNoContent)
	c.call("GET"+route+"?wait=10s", "", http.StatusOK, `"handed_back"`)

	c.step("handoff begins again", 1)
	c.call("POST"+route, "", http.StatusCreated)
	c.step("handoff is withdrawn", 1)
	c.call("DELETE"+route, "", http.StatusOK, `"withdrawn"`)
}

func (c conversation) watch() {
	c.step("live view", 1)
	headers := http.Header{"Sec-WebSocket-Protocol": {"browserpool.token." + base64.RawURLEncoding.EncodeToString([]byte(c.gateway.Token))}}
	view, response, err := websocket.DefaultDialer.Dial("ws://"+c.gateway.Addr+"/dashboard/sessions/cart/live", headers)
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close()
	defer view.Close()
	_ = view.SetReadDeadline(time.Now().Add(harness.Patience)) // a closed socket is reported by the read
	for message := []byte{}; !strings.Contains(string(message), c.site.URL); {
		if _, message, err = view.ReadMessage(); err != nil {
			c.Fatalf("the live view has not named the page: %v", err)
		}
	}
}

func (c conversation) operate(cart *harness.Conn) {
	// The host takes a sample every few seconds.
	harness.Eventually(c, func() error {
		if !strings.Contains(c.host.Get("/dashboard/state"), `"arrivals"`) {
			return fmt.Errorf("the host has taken no sample")
		}
		return nil
	})
	c.step("operator", 1)
	host := nameOf(c.host)
	c.call("GET /sessions?tenant=default", "", http.StatusOK, `"name":"cart"`, `"via":"`+nameOf(c.gateway))
	c.call("GET /nodes", "", http.StatusOK, `"pid"`)
	c.call("GET /dashboard/state?since=1", "", http.StatusOK, `"name":"cart"`, `"reason":"deleted"`, `"problems":[]`)
	c.call("PUT /nodes/"+host+"/drain", "", http.StatusNoContent)
	c.call("DELETE /nodes/"+host+"/drain", "", http.StatusNoContent)
	browser := harness.Decode[struct{ Sessions []struct{ Browser string } }](c.T, c.host.Get("/sessions")).Sessions[0].Browser
	c.call("DELETE /nodes/"+host+"/browsers/"+browser, "", http.StatusAccepted)
	c.call("DELETE /sessions/cart", "", http.StatusNoContent)
	c.expectEnding(cart, "deleted")
}

func (c conversation) keepProfile() {
	c.step("profile in use", 0)
	conn := harness.Connect(c, c.gateway.URL("session=work", "profile=work"))
	c.call("GET /profiles", "", http.StatusOK, `"name":"work"`, `"sessions":1`)
	c.call("GET /profiles/work", "", http.StatusOK, `"open"`)
	conn.Must("", "Browser.close", nil, nil)
	c.expectEnding(conn, "browser_closed")

	c.step("profile at rest", 0)
	c.call("PUT /profiles/work/archive?replace=true", c.call("GET /profiles/work/archive", "", http.StatusOK), http.StatusNoContent)
	response, err := http.DefaultClient.Do(c.gateway.Request(http.MethodPost, "/profiles/work/reservation", nil))
	if err != nil {
		c.Fatal(err)
	}
	news := bufio.NewScanner(response.Body)
	for _, state := range []string{"waiting", "reserved"} {
		if !news.Scan() || !strings.Contains(news.Text(), `"state":"`+state+`"`) || !strings.Contains(news.Text(), `"dir":`) {
			c.Errorf("the reservation says %q, want it %s", news.Text(), state)
		}
	}
	response.Body.Close()
	c.call("DELETE /profiles/work", "", http.StatusNoContent)
}
