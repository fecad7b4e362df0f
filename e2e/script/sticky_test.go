package script_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// A fleet has a node with every browser, and one that must relay.
type fleet struct{ host, gateway *harness.Node }

func (f fleet) node(i int) *harness.Node { return []*harness.Node{f.gateway, f.host}[i%2] }

func TestFleet(t *testing.T) {
	t.Parallel()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	f := fleet{harness.StartNode(t, redis), harness.StartNode(t, redis, "--capacity=0")}
	for name, test := range map[string]func(fleet, caller){
		"state": testStateLasts, "turns": testOneAtATime, "cookie": testCookie, "leaving": testLeaving, "egress": testSessionEgress,
		"folder": testFolder, "recording": testRecording, "handoff": testHandoff, "mcp": testMCPOverHTTP, "stdio": testMCPThroughANode,
		"agent": testAgent, "values": testPageValues, "arguments": testOddMCPArguments, "snapshots": testSDKWorksFromSnapshots,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(f, caller{t, f.gateway, startSite(t), "/script"})
		})
	}
}

func testStateLasts(f fleet, c caller) {
	c = c.inSession("state")
	other := c.via(f.host)
	between := make(chan struct{})
	c.site.HandleFunc("GET /between", func(http.ResponseWriter, *http.Request) { <-between })
	c.must(`[{action: goto, url: SITE/s/form.html}, {action: new_tab, url: SITE/s/done.html}, {action: new_tab}, {action: switch_tab, index: 1}]`)
	other.must(`{"action":"enable_console_log"}`)
	c.must(`{"action":"handle_dialog","text":"later"}`)
	other.must(`{"action":"eval","expression":"void fetch('/between').then(() => { console.log(prompt('Anyone?')); fetch('/answered') })"}`)
	close(between)
	awaitHit(c.t, c.site, "/answered") // with no request running
	c.must(`{"action":"get_console_log"}`).expect("data.log.0.text", "later")
	other.must(`{"action":"get_last_dialog"}`).expect("data.dialog.message", "Anyone?")
	c.must(`{"action":"list_tabs"}`).expect("data.count", "3", "data.tabs.1.active", "true")
	other.send(`{"action":"get_element","selector":"#nothing"}`).expect("success", "false", "code", "element_not_found")
	c.must(`{"action":"save_screenshot"}`).file("content", "image/png")

	// A CDP client of the same name gets the same pages, and a request waits for it to leave.
	client := harness.Connect(c.t, f.host.URL("session=state"))
	if pages := client.PageURLs(); len(pages) != 3 {
		c.t.Errorf("the client sees %v", pages)
	}
	waiting := c.sendLater(`{"action":"list_tabs"}`)
	client.NewPage(c.site.URL).ExpectTitle(harness.SiteTitle)
	client.Close()
	waiting().expect("data.count", "4", "data.tabs.1.active", "true")

	c.must(`{"action":"close"}`)
	other.must(`{"action":"list_tabs"}`).expect("data.count", "1", "data.tabs.0.url", "about:blank")
}

// The requests race to start the session, too. Each would lose an update if another ran between its steps.
func testOneAtATime(f fleet, c caller) {
	c = c.inSession("turns")
	var replies []func() reply
	for i := range 12 {
		replies = append(replies, c.via(f.node(i)).sendLater(`[
			{action: eval, expression: "window.seen = window.count ?? 0"},
			{action: sleep, duration: 0.02},
			{action: eval, expression: "window.count = seen + 1", output_id: count}]`))
	}
	var counts []int
	for _, await := range replies {
		n, _ := strconv.Atoi(await().expect("data.success", "true").at("$count.result"))
		counts = append(counts, n)
	}
	if slices.Sort(counts); !slices.Equal(counts, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}) {
		c.t.Errorf("the requests counted %v", counts)
	}
}

func testCookie(f fleet, c caller) {
	c.route = "/?keepAlive=7m"
	cookie, err := http.ParseSetCookie(c.must(`{"action":"goto","url":"SITE/s/done.html"}`).Header.Get("Set-Cookie"))
	if err != nil || cookie.Name != "INSTANCEID" {
		c.t.Fatalf("the cookie is %v: %v", cookie, err)
	}
	c.route = "/"
	with := func(node *harness.Node, value, body string) reply {
		request := c.via(node).request(body)
		request.AddCookie(&http.Cookie{Name: "INSTANCEID", Value: value})
		return reply{c.t, harness.Do(c.t, request)}
	}
	with(f.host, cookie.Value, `{"action":"get_text"}`).expect("data.text", "Thank you")
	if list := f.host.Get("/sessions"); !strings.Contains(list, `"keepAliveSeconds":420`) {
		c.t.Errorf("a request with no keepAlive changed the session's: %s", list)
	}
	with(f.host, "browser1", `{"action":"get_text"}`).expect("error", "~run_script") // a load balancer's
	if gone := with(f.gateway, cookie.Value, `{"action":"close"}`).expect("success", "true").Header.Get("Set-Cookie"); !strings.Contains(gone, "Max-Age=0") {
		c.t.Errorf("after close, Set-Cookie is %q", gone)
	}
}

func testLeaving(f fleet, c caller) {
	c = c.inSession("leaving")
	ctx, leave := context.WithCancel(c.t.Context())
	stuck := doLater(c.t, c.request(`[{action: goto, url: SITE/s/done.html},
		{action: eval, expression: "fetch('/stuck'); new Promise(() => {})", timeout: 600}, {action: goto, url: SITE/never}]`).WithContext(ctx))
	awaitHit(c.t, c.site, "/stuck")
	next := c.via(f.host).sendLater(`{"action":"get_text"}`)
	leave()
	stuck()
	next().expect("data.text", "Thank you")

	// Neither a site that never answers nor a page that crashes spoils the session.
	c.site.HandleFunc("GET /hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	c.send(`{"action":"goto","url":"SITE/hang","timeout":0.3}`).expect("code", "timeout")
	c.must(`{"action":"get_text"}`).expect("data.text", "Thank you")
	c.must(`[{action: eval, expression: "document.body.innerHTML = '<a href=/hang>go</a>'"}]`)
	c.send(`{"action":"click","selector":"a","timeout":1}`).expect("code", "timeout")
	c.must(`{"action":"get_text"}`).expect("data.text", "go")

	client := harness.Connect(c.t, f.host.URL("session=leaving"))
	var targets struct{ TargetInfos []struct{ TargetID string } }
	client.Must("", "Target.getTargets", nil, &targets)
	var attached struct{ SessionID string }
	client.Must("", "Target.attachToTarget", harness.Params{"targetId": targets.TargetInfos[0].TargetID, "flatten": true}, &attached)
	client.Must(attached.SessionID, "Inspector.enable", nil, nil)
	if err := client.Send(fmt.Appendf(nil, `{"id":999,"sessionId":%q,"method":"Page.crash"}`, attached.SessionID)); err != nil {
		c.t.Fatal(err)
	}
	client.WaitEvent("Inspector.targetCrashed")
	client.Close()
	c.send(`{"action":"get_text"}`).expect("code", "browser_crashed")
	c.must(`[{action: goto, url: SITE/s/done.html}, {action: list_tabs, output_id: tabs}]`).expect("$tabs.count", "1")
}

// A name must not lend a request the reach of whoever began the session.
func testSessionEgress(_ fleet, c caller) {
	c = c.inSession("egress")
	c.must(`{"action":"goto","url":"SITE/s/done.html"}`)
	forwarded := c.request(`{"action":"goto","url":"SITE/private"}`)
	forwarded.Header.Set("X-Forwarded-For", "203.0.113.7")
	reply{c.t, harness.Do(c.t, forwarded)}.expect("success", "false", "code", "name_in_use")
	if c.site.Hits("/private") != 0 {
		c.t.Error("a forwarded request reached a private address")
	}
}

func testFolder(f fleet, c caller) {
	c = c.inSession("folder")
	c.must(`{"action":"goto","url":"SITE/s/form.html"}`)
	reply{c.t, harness.Do(c.t, f.gateway.Request(http.MethodPut, "/sessions/folder/files/a.csv", strings.NewReader("1,2")))}.expectStatus(http.StatusCreated)
	got := c.must(`
- {action: upload_file, selector: "#file", file_path: a.csv}
- {action: eval, expression: "file.files[0].text()", output_id: read}
- {action: click, selector: "#report"}
- {action: get_last_download, output_id: got}
- {action: save_screenshot, path: "my shot.png"}
`).expect("$read.result", "1,2", "data.step_results.3.content", absent, "data.step_results.4.content", absent)
	if content := f.gateway.Get(got.at("$got.download.href")); content != harness.SiteDownload {
		c.t.Errorf("the download is %q", content)
	}
	if !strings.HasPrefix(f.gateway.Get(got.at("data.step_results.4.data.href")), "\x89PNG") {
		c.t.Error("the stored screenshot is not a PNG")
	}
}
