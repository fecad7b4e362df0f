package script_test

import (
	"bytes"
	"fmt"
	"image/png"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// The cases in which the two kinds of Chrome may differ run on both.
func TestActions(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome)
		cases := map[string]func(caller){"input": testInput, "tabs": testTabs, "files": testFiles}
		if chrome == harness.HeadlessShell(t) {
			cases["reading"], cases["eval"], cases["waits"], cases["storage"] = testReading, testEval, testWaits, testStorage
			cases["logs"], cases["control"], cases["failures"], cases["text"] = testLogsAndDialogs, testControl, testFailures, testTextStaysText
			cases["page size"], cases["idle"] = testPageSize, testIdleAfterEachClick
		}
		for name, test := range cases {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(caller{t, node, startSite(t), "/script"})
			})
		}
	})
}

func testInput(c caller) {
	got := c.must(`
- {action: goto, url: SITE/s/form.html, output_id: arrived}
- {action: click, selector: "#far"}
- {action: get_element, selector: "#far", output_id: far}
- {action: click, selector: .inner}
- {action: fill, selector: "#rich", value: final}
- {action: eval, expression: "[document.title, rich.textContent]", output_id: state}
- {action: scroll, amount: 100}
- {action: scroll, amount: -2}
- {action: get_page_info, output_id: scrolled}
- {action: scroll_to_bottom, delay: 0, output_id: bottom}
- {action: eval, expression: "Math.ceil(scrollY + innerHeight) >= document.body.scrollHeight", output_id: atBottom}
- {action: fill, selector: "#name", value: ""}
- {action: type, selector: "#name", text: gone, delay: 0}
- {action: send_key, key: Ctrl+A}
- {action: send_key, key: shift+z}
- {action: type, selector: "#name", text: "ą 😀", delay: 0}
- {action: eval, expression: "keys.join()", output_id: keys}
- {action: type, selector: "#city", text: b.c, delay: 0}
- {action: fill, selector: select, value: Large}
- {action: fill, selector: "xpath=//input[@type='date']", value: 2026-01-02}
- {action: fill, selector: textarea, value: 007}
- {action: click, selector: "[name=agree]"}
- {action: click, selector: "#send", output_id: clicked}
- {action: get_page_info, output_id: after}
- {action: goto, url: SITE/s/form.html}
- {action: fill, selector: "#city", value: ""}
- {action: send_key, key: enter}
- {action: get_text, output_id: entered}
- {action: eval, expression: "location.href = '/s/form.html'"}
- {action: get_page_info, output_id: sent}
`).expect(
		"$arrived.title", "Form", "$arrived.status", "200", "$far.text", "Reached", "$state.result", `["Shadow","final"]`,
		"$scrolled.scroll.y", "200", "$bottom.scrolled", "bottom", "$atBottom.result", "true",
		"$keys.result", "Delete,g,o,n,e,^Control,^a,Shift,Z,ą, ,😀", "$clicked.clicked", "#send", "$after.title", "Done", "$entered.text", "Thank you",
		"$sent.title", "Form",
	)
	want := c.site.URL + "/s/done.html?name=" + url.QueryEscape("Zą 😀") + "&city=a%40b.c&size=l&day=2026-01-02&agree=on&notes=007"
	got.expect("$after.url", want)
}

func testReading(c caller) {
	got := c.must(`
name: reading
steps:
- {action: goto, url: SITE/s/form.html, wait_until: load}
- {action: get_text, limit: 4, output_id: text}
- {action: get_html, output_id: html}
- {action: get_elements, selector: .item, limit: 2, output_id: items}
- {action: get_computed_style, selector: .item, output_id: style}
- {action: get_interactive_elements, output_id: controls}
- {action: get_interactive_elements, visible_only: false, output_id: all}
- {action: save_screenshot, output_id: shot}
- {action: save_screenshot, width: 123, height: 45, output_id: exact}
- {action: save_screenshot, whLargest: 400, full_page: true}
- {action: ping, output_id: ping}
- {action: get_page_info, output_id: info}
`).expect(
		"data.name", "reading", "data.steps_executed", "12", "data.steps_total", "12", "data.step_results.1.step", "2",
		"data.step_results.1.action", "get_text", "data.step_results.1.success", "true", "data.step_results.1.data.text", "Name",
		"$html.html", "~<!DOCTYPE html><html><head>", "$items.count", "2", "$items.total", "3", "$items.elements.1.attributes.data-n", "2",
		"$style.properties.color", "rgb(1, 2, 3)", "$controls.count", "14", "$all.count", "15",
		"$controls.elements.0.selector", "#name", "$controls.elements.0.text", "Name", "$controls.elements.2.selector", `select[name="size"]`,
		"$ping.message", "pong", "$ping.url", c.site.URL+"/s/form.html", "data.step_results.7.content", absent,
	)
	size := func(path string) string {
		config, err := png.DecodeConfig(bytes.NewReader(got.file(path, "image/png")))
		if err != nil {
			c.t.Fatal(err)
		}
		return fmt.Sprint(config.Width, "x", config.Height)
	}
	if want := got.at("$info.viewport.width") + "x" + got.at("$info.viewport.height"); size("$shot") != want || size("$exact") != "123x45" {
		c.t.Errorf("the screenshots are %s and %s, want %s and 123x45", size("$shot"), size("$exact"), want)
	}
	if tall := size("data.step_results.9.content"); tall[len(tall)-4:] != "x400" {
		c.t.Errorf("the whole page is %s, want a height of 400", tall)
	}
	c.must(fmt.Sprintf(`[{action: goto, url: SITE/s/form.html}, {action: click, selector: %q}, {action: get_page_info, output_id: info}]`,
		got.at("$controls.elements.13.selector"))).expect("$info.title", "Shadow")
}

func testEval(c caller) {
	c.must(`
- {action: eval, expression: "const a = await Promise.resolve(1); a + 1", output_id: awaited}
- {action: eval, expression: "const a = 5; Promise.resolve({a, at: new Date(0)})", output_id: promised}
- {action: eval, expression: "async () => 'called'", output_id: called}
- {action: eval, expression: "undefined", output_id: nothing}
- {action: eval, expression: "2n ** 70n", output_id: big}
- {action: eval, expression: "'half \\ud83d'", output_id: half}
- {action: eval, expression: "['half \\ud83d']", output_id: halves}
`).expect("$awaited.result", "2", "$promised.result", `{"a":5,"at":"1970-01-01T00:00:00.000Z"}`, "$called.result", "called",
		"$nothing.result", "null", "$big.result", "1180591620717411303424", "$half.result", "half \ufffd", "$halves.result.0", "half \ufffd")
	c.send(`{on_error: continue, steps: [
		{action: eval, expression: "throw new Error('no good')"},
		{action: eval, expression: "Promise.reject(new Error('later'))"},
		{action: eval, expression: "while (true) {}", timeout: 0.2},
		{action: eval, expression: "6 * 7"}]}`).expect(
		"data.step_results.0.error", "~no good", "data.step_results.1.error", "~later",
		"data.step_results.2.code", "timeout", "data.step_results.3.data.result", "42")
}

func testWaits(c caller) {
	c.must(`
- {action: goto, url: SITE/s/more.html, referer: "http://127.0.0.1/"}
- {action: wait_for_text, text: Came late, output_id: text}
- {action: wait_for_url, url: "**/moved/*", output_id: url}
- {action: eval, expression: document.referrer, output_id: referrer}
- {action: goto, url: SITE/s/more.html}
- {action: wait_for_element, selector: "#late", output_id: element}
- {action: wait_for_element, selector: "#never", state: detached}
- {action: goto, url: SITE/s/more.html, wait_until: networkidle}
- {action: get_element, selector: "#late"}
- {action: eval, expression: "void fetch('/s/done.html').then(() => fetch('/s/form.html')).then(() => document.title = 'Fetched')"}
- {action: wait_for_network_idle, output_id: idle}
- {action: get_page_info, output_id: info}
- {action: goto, url: SITE/s/done.html}
- {action: eval, expression: "document.title = 'Changed'"}
- {action: refresh, output_id: refreshed}
- {action: sleep, duration: 0.01, output_id: sleep}
`).expect("$text.found", "true", "$url.url", c.site.URL+"/s/moved/on", "$referrer.result", "http://127.0.0.1/", "$element.state", "visible",
		"$idle.idle", "true", "$info.title", "Fetched", "$refreshed.title", "Done", "$sleep.slept", "0.01")
}

func testTabs(c caller) {
	c.must(`
- {action: goto, url: SITE/s/form.html}
- {action: click, selector: "#popup"}
- {action: switch_tab, index: 1}
- {action: wait_for_text, text: Thank you}
- {action: new_tab, url: SITE/s/more.html, output_id: opened}
- {action: list_tabs, output_id: three}
- {action: close_tab, output_id: closed}
- {action: get_page_info, output_id: last}
- {action: switch_tab, index: 0, output_id: first}
- {action: scroll, amount: -1}
- {action: save_screenshot}
- {action: close_tab, index: 1}
- {action: eval, expression: "open('/s/done.html').close()"}
- {action: eval, expression: "void open('/s/alert.html')"}
- {action: wait_for_text, text: Alerted}
- {action: close_tab, index: 1}
- {action: eval, expression: "open().alert('Before any step could take this tab up')"}
- {action: close_tab, index: 1}
- {action: close_tab, index: 0}
- {action: get_page_info, output_id: none}
`).expect("$opened.index", "2", "$three.count", "3", "$three.tabs.0.title", "Form", "$three.tabs.1.active", "false", "$three.tabs.2.active", "true",
		"$closed.closed", "2", "$closed.remaining", "2", "$last.title", "Done", "$first.url", c.site.URL+"/s/form.html", "$none.url", "about:blank")
}

func testStorage(c caller) {
	c.must(`
- {action: goto, url: SITE/login}
- {action: set_cookie, name: b, value: 1.10, url: SITE, httpOnly: true, sameSite: lax}
- {action: set_cookie, name: far, value: x, domain: example.test, expires: 4000000000}
- {action: get_cookies, output_id: all}
- {action: get_cookies, urls: ["http://example.test/"], output_id: far}
- {action: get_cookies, urls: [SITE], output_id: near}
- {action: delete_cookies}
- {action: get_cookies, output_id: none}
- {action: set_storage, key: length, value: no}
- {action: set_storage, type: session, key: s, value: "2"}
- {action: get_storage, output_id: local}
- {action: clear_storage}
- {action: get_storage, output_id: cleared}
- {action: get_storage, type: session, output_id: session}
`).expect("$all.count", "3", "$far.count", "1", "$far.cookies.0.name", "far", "$near.count", "2",
		"$near.cookies", `~"name":"b","value":"1.10","domain":"127.0.0.1","path":"/","expires":-1,"httpOnly":true,"secure":false,"sameSite":"Lax"`,
		"$none.cookies", "[]", "$local.items", `{"length":"no"}`, "$cleared.items", "{}", "$session.items", `{"s":"2"}`, "$session.type", "session")
}

func testLogsAndDialogs(c caller) {
	c.site.Handle("GET /moved", http.RedirectHandler("/s/missing", http.StatusFound))
	c.must(`
- {action: goto, url: SITE/s/done.html}
- {action: eval, expression: "console.log('too early')"}
- {action: get_last_dialog, output_id: none}
- {action: enable_console_log}
- {action: enable_network_log}
- {action: eval, expression: "console.warn('a', 1, {b: 2}, [3], null); await fetch('/moved'); 0"}
- {action: eval, expression: "new Promise(done => setTimeout(() => { setTimeout(done); throw new Error('oops') }))"}
- {action: getclear_console_log, output_id: console}
- {action: get_console_log, output_id: emptied}
- {action: disable_network_log}
- {action: eval, expression: "for (let i = 0; i < 5002; i++) console.log(i); await fetch('/login'); 0"}
- {action: get_network_log, output_id: network}
- {action: clear_network_log}
- {action: getclear_network_log, output_id: cleared}
- {action: disable_console_log}
- {action: eval, expression: "console.log('too late')"}
- {action: get_console_log, output_id: full}
- {action: clear_console_log}
- {action: handle_dialog, accept: false}
- {action: eval, expression: "[confirm('first'), confirm('second')]", output_id: confirmed}
- {action: handle_dialog, text: Ada}
- {action: eval, expression: "prompt('Who?', 'nobody')", output_id: prompted}
- {action: get_last_dialog, output_id: last}
`).expect("$none.dialog", "null", "$console.count", "2", "$console.log.0.type", "warning", "$console.log.0.text", "a 1 {b: 2} [3] null",
		"$console.log.1.type", "pageerror", "$console.log.1.text", "~oops", "$emptied.log", "[]",
		"$network.count", "2", "$network.log.0.status", "302", "$network.log.1.status", "404", "$network.log.1.resource_type", "fetch", "$cleared.count", "0",
		"$full.count", "5000", "$full.dropped", "2", "$full.log.4999.text", "5001",
		"$confirmed.result", "[false,true]", "$prompted.result", "Ada", "$last.dialog.message", "Who?", "$last.dialog.default_value", "nobody")
}

func testFiles(c caller) {
	got := c.must(`
- {action: goto, url: SITE/s/form.html}
- {action: upload_file, selector: "#file", file_path: in/notes.txt, content_base64: aGVsbG8=, output_id: uploaded}
- {action: eval, expression: "file.files[0].name + ' ' + await file.files[0].text()", output_id: read}
- {action: click, selector: "#report"}
- {action: get_last_download, output_id: clicked}
- {action: goto, url: "SITE/report.txt?again"}
- {action: get_last_download, output_id: opened}
- {action: get_page_info, output_id: info}
`).expect("$uploaded.size", "5", "$read.result", "notes.txt hello", "$clicked.download.filename", "report.txt", "$clicked.download.href", absent,
		"$opened.download.url", c.site.URL+"/report.txt?again", "$info.title", "Form")
	if content := got.file("data.step_results.4.content", "application/octet-stream"); string(content) != harness.SiteDownload {
		c.t.Errorf("the download is %q", content)
	}
}

func testControl(c caller) {
	c.must(`
- {action: goto, url: SITE/s/more.html}
- if:
    condition: {type: element, selector: "#late", timeout: 60}
    then: [{action: ping, output_id: waited}]
- while:
    condition: {type: text, text: Load more}
    max_iterations: 3
    steps: [{action: click, selector: "#more"}]
- repeat: {count: 2, steps: [{action: eval, expression: "window.n = (window.n ?? 0) + 1; [{n}]", output_id: count}]}
- if:
    condition:
      type: all
      conditions:
      - {type: url, matches: "*moved*"}
      - {type: output, output_id: count, path: [result, 0], equals: {n: 2}}
      - {type: output, output_id: skipped, exists: false}
      - {type: not, condition: {type: javascript, expression: "n > 2"}}
      - {type: any, conditions: [{type: text, text: nowhere}, {type: element, selector: "#more", state: detached}]}
    then: [{action: ping, output_id: taken}]
    else: [{action: ping, output_id: skipped}]
- if: {condition: {type: output, output_id: count, path: [result, 1], exists: true}, then: [{action: close}]}
`).expect("data.steps_executed", "6", "$waited.message", "pong", "$taken.message", "pong", "$skipped", absent,
		"data.step_results.2.data.iterations.2.iteration", "3", "data.step_results.2.data.iterations.3", absent,
		"data.step_results.4.data.matched", "true", "data.step_results.5.data", `{"matched":false,"branch":"else","step_results":[]}`)

	c.send(`[{while: {condition: {type: javascript, expression: "true"}, max_iterations: 2, steps: [{action: ping}]}}]`).
		expect("data.code", "script_limit", "data.error", "~step 1 (while): the condition still holds after 2")
	c.send(`{on_error: continue, steps: [{repeat: {count: 100, steps: [
		{if: {condition: {type: output, output_id: x, exists: false}, then: [{repeat: {count: 20, steps: [{action: sleep, duration: 0}]}}]}}]}},
		{action: ping, output_id: x}]}`).expect("data.code", "script_limit", "data.steps_executed", "1")
	c.send(`[{if: {condition: {type: javascript, expression: "'yes'"}, then: []}}]`).expect("data.error", "~neither true nor false")
}

func testFailures(c caller) {
	const steps = `
steps:
- {action: goto, url: SITE/s/form.html}
- repeat: {count: 1, steps: [{action: ping}, {action: click, selector: "#nothing", timeout: 1}]}
- {action: click, selector: "#under", timeout: 1}
- {action: click, selector: "#off", timeout: 1}
- {action: fill, selector: "[name=day]", value: 02/01/2026}
- {action: get_element, selector: "a["}
- {action: upload_file, selector: "#file", file_path: missing.txt}
- {action: stop_recording}
- {action: eval, expression: "open('about:blank'); 0"}
- {action: close}
- {action: ping}
- {action: ping}
`
	c.send(steps).expectStatus(http.StatusOK).expect("success", "true", "data.success", "false", "data.steps_executed", "2", "data.steps_total", "12",
		"data.code", "element_not_found", "data.error", `~step 2.2 (click): no element matched "#nothing"`, "data.outputs", absent)
	c.send("on_error: continue"+steps).expect("data.success", "false", "data.steps_executed", "11", "data.error", "~step 2.2",
		"data.step_results.2.error", `~covered by <span id="veil">`, "data.step_results.3.error", "~disabled",
		"data.step_results.4.error", "~does not take that value", "data.step_results.5.error", "~not a valid selector",
		"data.step_results.6.code", "not_found", "data.step_results.7.error", "~start_recording", "data.step_results.10.code", "session_ended")

	c.route += "?timeout=2s"
	c.send(`{on_error: continue, steps: [{action: sleep, duration: 600}, {action: ping}]}`).
		expect("data.code", "timeout", "data.error", "~step 1 (sleep): the script was not done within 2s", "data.steps_executed", "1")
}

func testTextStaysText(c caller) {
	const text = "'\"`); document.title = 'ran'; // ${env.HOME} </script> \\"
	c.must(fmt.Sprintf(`{"steps": [
		{"action": "goto", "url": "SITE/s/form.html"},
		{"action": "fill", "selector": "#rich", "value": %[1]q},
		{"action": "wait_for_text", "text": %[1]q},
		{"action": "set_storage", "key": %[1]q, "value": %[1]q},
		{"action": "eval", "expression": "localStorage[localStorage.key(0)]", "output_id": "stored"},
		{"action": "get_elements", "selector": "[title=\"'); document.title = 'ran'; //\"]", "output_id": "found"},
		{"action": "get_page_info", "output_id": "info"}]}`, text)).expect("$stored.result", text, "$found.count", "0", "$info.title", "Form")
}

func testPageSize(c caller) {
	c.send(`
on_error: continue
steps:
  - {action: goto, url: "`+c.site.Glutton()+`"}
  - {action: wait_for_text, text: full, timeout: 100}
  - {action: get_text}
  - {action: goto, url: "data:text/html,afresh"}
  - {action: get_text, output_id: text}
  - {action: list_tabs, output_id: tabs}
`).expect("data.code", "page_too_large", "data.error", "~512 MiB", "data.step_results.2.code", "page_too_large", "$text.text", "afresh", "$tabs.count", "1")
}

// The same request is polling if a page repeats it, but not if a script makes it do so.
func testIdleAfterEachClick(c caller) {
	c.site.HandleFunc("/next", func(w http.ResponseWriter, _ *http.Request) {
		if c.site.Hits("/next") == 3 {
			time.Sleep(time.Second) // longer than the silence that ends the wait
		}
		fmt.Fprint(w, "+")
	})
	c.site.HandleFunc("/list", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<body><button onclick="fetch('/next').then((r) => r.text()).then((text) => this.append(text))">more</button>`)
	})
	c.must(`
- {action: goto, url: SITE/list}
- repeat: {count: 3, steps: [{action: click, selector: button}, {action: wait_for_network_idle}]}
- {action: get_text, output_id: text}
`).expect("$text.text", "more+++")
}
