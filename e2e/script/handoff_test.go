package script_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func testHandoff(f fleet, c caller) {
	c = c.inSession("handoff")
	handBack := func(link string) {
		c.t.Helper()
		secret, ok := strings.CutPrefix(link, "http://"+f.gateway.Addr+"/handoff#")
		if !ok {
			c.t.Fatalf("the link %q is not at the address that the script was sent to", link)
		}
		request := f.gateway.Request(http.MethodPost, "/handoff/back", nil)
		request.Header.Set("Authorization", "Bearer "+secret)
		if got := harness.Do(c.t, request); got.Status >= http.StatusMultipleChoices {
			c.t.Fatalf("handing back gave %d %s", got.Status, got.Body)
		}
	}
	c.send(`{"action":"end_handoff"}`).expect("code", "not_found")

	// In one request. Steps that only look go on; those that act wait for the person.
	running := c.sendLater(`[{action: goto, url: SITE/s/done.html}, {action: begin_handoff, note: Sign in}, {action: get_text},
		{action: goto, url: SITE/after}, {action: end_handoff, output_id: end}]`)
	var open reply
	harness.Eventually(c.t, func() error {
		if open = (reply{c.t, harness.Do(c.t, f.host.Request(http.MethodGet, "/sessions/handoff/handoff", nil))}); open.at("state") != "open" {
			return fmt.Errorf("the handoff is %s", open.Body)
		}
		return nil
	})
	reply{c.t, harness.Do(c.t, f.host.Request(http.MethodGet, "/sessions/handoff/handoff?wait=500ms", nil))}.expect("state", "open", "note", "Sign in")
	if c.site.Hits("/after") != 0 {
		c.t.Error("the script went on while a person had the browser")
	}
	handBack(open.at("url"))
	running().expect("data.success", "true", "$end.handed_back", "true")

	// In two. The time that a person takes is not the script's.
	link := c.must(`{"action":"begin_handoff"}`).at("data.url")
	hurried := c.via(f.host)
	hurried.route += "&timeout=500ms"
	waiting := hurried.sendLater(`{"action":"end_handoff"}`)
	reply{c.t, harness.Do(c.t, f.host.Request(http.MethodGet, "/sessions/handoff/handoff?wait=1s", nil))}.expect("state", "open")
	handBack(link)
	waiting().expect("data.handed_back", "true")

	c.must(`[{action: begin_handoff}, {action: end_handoff, wait: false, output_id: end}, {action: refresh}]`).expect("$end.handed_back", "false")
	c.send(`[{action: begin_handoff, timeout: 0.1}, {action: end_handoff}]`).expect("data.code", "handoff_timeout", "data.error", "~step 2 (end_handoff)")
}
