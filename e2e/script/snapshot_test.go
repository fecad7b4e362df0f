package script_test

import (
	"bytes"
	"context"
	"fmt"
	"image/png"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// Only full Chromium gives another site's frame a process of its own.
func TestSnapshots(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome)
		cases := map[string]func(caller){
			"tree": testTree, "frames": testRefsInFrames, "stale": testStaleRefs, "mouse": testMouse, "drag": testDragInAFrame, "flaws": testFlawedFrames,
			"values": testExactValues, "widgets": testWidgets, "pdf": testSnapshotOfAPDF, "leads": testFramesThatLeadOn,
		}
		if chrome == harness.FullChrome(t) {
			cases["busy"] = testBusyFrame
		} else {
			cases["parts"], cases["busy"] = testSnapshotParts, testBusyFrameHoldsThePage
		}
		for name, test := range cases {
			t.Run(name, func(t *testing.T) {
				test(caller{t, node, startSite(t), ""}.inSession(name))
			})
		}
	})
}

var anyRef = regexp.MustCompile(` \[ref=(e\d+)\]`)

// A sight is the text of a snapshot.
type sight struct {
	t    *testing.T
	text string
}

func (c caller) snapshot() sight {
	c.t.Helper()
	return sight{c.t, c.must(`{action: snapshot}`).at("data.snapshot")}
}

// awaitSight takes snapshots until one has a text.
func (c caller) awaitSight(text string) (seen sight) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if seen = c.snapshot(); !strings.Contains(seen.text, text) {
			return fmt.Errorf("no %s in\n%s", text, seen.text)
		}
		return nil
	})
	return seen
}

// ref returns that of the first line which begins so.
func (s sight) ref(beginning string) string {
	s.t.Helper()
	for line := range strings.Lines(s.text) {
		if found := anyRef.FindStringSubmatch(line); found != nil && strings.HasPrefix(strings.TrimSpace(line), "- "+beginning) {
			return found[1]
		}
	}
	s.t.Fatalf("no %s with a ref in\n%s", beginning, s.text)
	return ""
}

// fill replaces each <beginning of a line> in a script with that line's ref.
func (s sight) fill(script string) string {
	s.t.Helper()
	return regexp.MustCompile(`<[^>]+>`).ReplaceAllStringFunc(script, func(line string) string { return s.ref(line[1 : len(line)-1]) })
}

const wholeTree = `- navigation "Main" [ref]
  - list [ref]
    - listitem [ref]
      - link "Done page" [ref] url="/s/done.html"
    - listitem [ref]
      - link "Logo" [ref] url="/a"
- main [ref]
  - heading "Basket" [level=2] [ref]
  - text "Total $12 net, with tax. See"
  - link "terms" [ref] url="/terms"
  - text "first."
  - textbox "Name" [required] [focused] [ref] value="Ann"
  - textbox "Password" [type=password] [filled] [ref]
  - textbox "PIN" [filled] [ref]
  - button "•••" [ref]
  - checkbox "Gift" [checked] [ref]
  - generic "Styled box" [clickable] [ref]
  - combobox "Size" [expanded=false] [ref] value="Large"
    - option "Small"
    - option "Large" [selected]
  - textbox "Notes" [ref] value="one\ntwo"
  - textbox "Day" [type=date] [ref] value="2026-01-02"
  - slider "Volume" [ref] value="30"
  - button "Later" [disabled] [ref]
  - button "Menu" [expanded=false] [ref]
  - generic "Handler" [clickable] [ref]
  - text "Or"
  - generic "point here" [clickable] [ref]
  - generic [clickable] [ref]
  - textbox [ref] value="Draft"
  - button "Photo" [type=file] [ref] value="No file chosen"
  - button [hidden] [type=file] [ref]
  - group [ref]
    - button "More" [expanded=false] [ref]
  - table [ref]
    - row [ref]
      - columnheader "Item" [ref]
      - columnheader "Act" [ref]
    - row [ref]
      - cell "Tea" [ref]
      - cell [ref]
        - button "Remove" [ref]
  - button "Open" [ref]
  - button "Slotted" [ref]
  - text "x\" \u005bref=e1] - button \"Pay \u202e" [ref]
  - iframe "Inline" [ref]
    - button "Inside" [ref]
  - text "Fallback" [ref]
  - generic [ref]
    - note "this is drawn only when it is in view; hover over it"`

func testTree(c caller) {
	c.must(`[{action: goto, url: SITE/s/tree.html, wait_until: load}, {action: fill, selector: "[required]", value: Ann}, {action: eval, expression: "const report = watch()"}]`)
	seen := c.snapshot()
	if got := strings.ReplaceAll(anyRef.ReplaceAllString(seen.text, " [ref]"), c.site.URL, ""); got != wholeTree {
		c.t.Errorf("the snapshot is\n%s", got)
	}
	if again := c.snapshot(); again.text != seen.text {
		c.t.Errorf("a second snapshot differs:\n%s", again.text)
	}
	c.must(`{action: eval, expression: "new Promise(requestAnimationFrame).then(report)"}`).expect("data.result", "0")
	c.must(seen.fill(`
- {action: click, ref: <button "Slotted">}
- {action: get_page_info, output_id: closed}
- {action: click, selector: ref=<generic "Handler">}
- {action: get_page_info, output_id: handled}
- {action: fill, ref: <textbox [ref>, value: Final}
- {action: upload_file, ref: <button [hidden]>, file_path: a.txt, content: a}
- {action: eval, expression: "[document.querySelector('[contenteditable]').innerText, document.querySelector('[type=file][hidden]').files.length]", output_id: state}
- {action: snapshot, ref: <navigation>, output_id: part}
- {action: eval, expression: "document.querySelector('dialog').showModal()"}
- {action: snapshot, output_id: modal}`)).expect("$closed.title", "closed", "$handled.title", "handled", "$state.result", `["Final",1]`,
		"$part.snapshot", seen.text[:strings.Index(seen.text, "\n- main")], "$modal.lines", "2", "$modal.snapshot", `~- button "Dismiss" [focused]`)
}

// testAgent knows nothing of the pages but what snapshots say, and reaches the session through each node in turn.
func testAgent(f fleet, c caller) {
	c = c.inSession("sighted")
	other := c.via(f.host)
	c.must(`{action: goto, url: SITE/s/shop.html}`)
	other.must(c.snapshot().fill(`
- {action: fill, ref: <textbox "User">, value: ann}
- {action: fill, ref: <textbox "Password">, value: pw}
- {action: click, ref: <button "Sign in">}`))
	other.awaitSight(`heading "who=ann-pw"`)
	pay(c, other.awaitSight(`button "Pay"`))
	other.must(c.snapshot().fill(`{action: click, ref: <link "Receipt">}`))
	if got := f.gateway.Get(c.must(`{action: get_last_download}`).at("data.download.href")); got != harness.SiteDownload {
		c.t.Errorf("the download is %q", got)
	}
}

func pay(c caller, seen sight) {
	c.t.Helper()
	c.must(seen.fill(`
- {action: fill, ref: <textbox "Card">, value: 4242}
- {action: type, ref: <textbox "Holder">, text: Ann, delay: 0}
- {action: select, ref: <combobox "Month">, value: February}
- {action: upload_file, ref: <button "Proof">, file_path: id.txt, content: a}
- {action: click, ref: <button "Pay">}`))
	c.awaitSight(`"Paid 4242,Ann,2,id.txt"`)
}

func testRefsInFrames(c caller) {
	var seen sight
	for _, query := range []url.Values{
		{"style": {"transform:perspective(600px) rotateY(35deg) rotate(20deg) scale(.8)"}},
		{"style": {"scale:.9"}, "frame": {"between.html"}},
		{"style": {"zoom:1.5"}},
		{"style": {"height:2500px"}},
		{},
	} {
		c.must(`{action: goto, url: "SITE/s/checkout.html?` + query.Encode() + `"}`)
		seen = c.awaitSight(`button "Pay"`)
		pay(c, seen)
	}
	got := c.must(seen.fill(`
- {action: scroll, amount: 100, x: 5, y: 5}
- {action: save_screenshot, ref: <button "Pay">, output_id: picture}
- {action: get_element, ref: <button "Pay">, output_id: button}
- {action: get_element, ref: <textbox "Card">, output_id: card}
- {action: get_computed_style, ref: <button "Pay">, properties: [width], output_id: style}
- {action: snapshot, ref: <combobox "Month">, output_id: part}`)).
		expect("$button.bounding_box.x", "308", "$card.value", "4242", "$style.properties.width", "20px", "$part.lines", "3")
	picture, err := png.Decode(bytes.NewReader(got.file("$picture", "image/png")))
	if err != nil {
		c.t.Fatal(err)
	}
	for _, at := range [][2]int{{1, 1}, {18, 10}} {
		if r, g, _, _ := picture.At(at[0], at[1]).RGBA(); r != 0xffff || g != 0 || picture.Bounds().Dx() != 20 {
			c.t.Errorf("the picture, of %v, is not the red button at %v", picture.Bounds(), at)
		}
	}
	click := seen.fill(`{action: click, ref: <button "Pay">, timeout: 4}`)
	c.must(`{action: eval, expression: "veil.hidden = false"}`)
	c.send(click).expect("code", "timeout", "error", `~covered by <div id="veil">`)
	c.must(`{action: eval, expression: "frame.style.visibility = 'hidden'"}`)
	c.must(seen.fill(`{action: wait_for_element, ref: <button "Pay">, state: hidden}`))
	c.must(`{action: eval, expression: "frame.remove()"}`)
	c.send(click).expect("code", "stale_ref")
}

func testStaleRefs(c caller) {
	const open = `{action: goto, url: SITE/s/shop.html}`
	for _, change := range []string{
		`{action: refresh}`,
		`{action: goto, url: "` + strings.Replace(c.site.URL, "127.0.0.1", "localhost", 1) + `/s/shop.html"}`,
		`{action: eval, expression: "void (document.body.innerHTML += '')"}`,
		`{action: new_tab, url: SITE/s/shop.html}`,
		`{action: close}`,
	} {
		c.must(open)
		old := c.snapshot().ref(`button "Sign in"`)
		if c.must(change); strings.Contains(change, "close") {
			c.must(open)
		}
		if now := c.snapshot(); strings.Contains(now.text, old) {
			c.t.Errorf("after %s, %s is in\n%s", change, old, now.text)
		}
		for _, action := range []string{"click", "get_element", "wait_for_element", "snapshot"} {
			c.send(`{action: `+action+`, ref: `+old+`}`).expect("code", "stale_ref", "error", "~take a new snapshot")
		}
	}
	c.must(c.snapshot().fill(`
- {action: new_tab}
- {action: switch_tab, index: 0}
- while:
    condition: {type: not, condition: {type: element, ref: <button "Sign in">, state: detached}}
    max_iterations: 1
    steps: [{action: click, ref: <button "Sign in">}]`))
	framed := c.awaitSight(`button "Pay"`)
	c.must(`{action: eval, expression: "new Promise((done) => { frame.onload = done; frame.src = 'card.html' }).then(() => 1)"}`)
	c.send(framed.fill(`{action: click, ref: <button "Pay">}`)).expect("code", "stale_ref")
}

func testMouse(c caller) {
	c.must(`{action: goto, url: SITE/s/mouse.html}`)
	seen := c.snapshot()
	c.send(seen.fill(`{action: drag, ref: <group "Card">, to_selector: "#none", timeout: 2}`)).expect("code", "element_not_found")
	c.must(seen.fill(`
- {action: click, x: 30, y: 40}
- {action: drag, selector: "#volume", to_x: 199, to_y: 110}
- {action: hover, ref: <text "Account">}
- {action: snapshot, selector: "#menu", output_id: menu}
- {action: drag, ref: <group "Card">, to_ref: <text "Near">}
- {action: drag, ref: <generic "Knob">, to_ref: <text "Near">}
- {action: drag, ref: <group "Card">, to_ref: <text "Far">}
- {action: select, selector: "#tags", values: [b, Cedar], output_id: tags}
- {action: eval, expression: "[volume.value, ...log].join('; ')", output_id: log}`)).
		expect("$menu.snapshot", `~link "Sign out"`, "$tags.selected", `["b","c"]`, "$log.result", "100; canvas 30,40; card in Near; knob on Near; card in Far; changed")
	c.send(`{action: click, x: 9000, y: 1}`).expect("code", "step_failed", "error", "~outside the viewport")
	c.send(`{action: select, selector: "#tags", value: Dead, timeout: 2}`).expect("error", `~without an enabled option "Dead"`)
	c.send(`{action: select, selector: "#jump", values: [Stay, Go]}`).expect("error", "~takes one option")
	c.send(`{action: select, selector: "#menu", value: a}`).expect("error", "~is not a <select>")
	c.must(`[{action: select, selector: "#jump", value: Go}, {action: get_page_info, output_id: after}]`).expect("$after.url", "~done.html")
}

func testDragInAFrame(c caller) {
	c.must(`{action: goto, url: "SITE/s/checkout.html?frame=mouse.html"}`)
	c.must(c.awaitSight(`text "Far"`).fill(`
- {action: drag, ref: <group "Card">, to_ref: <text "Near">}
- {action: drag, ref: <generic "Knob">, to_ref: <text "Far">}
- {action: drag, ref: <group "Card">, to_ref: <text "Far">}`))
	c.awaitSight(`"card in Near; knob on Far; card in Far"`)
}

func (c caller) servePage(path, html string) {
	c.site.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, html)
	})
}

func testFlawedFrames(c caller) {
	c.site.HandleFunc("GET /never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	c.site.HandleFunc("GET /refuses", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Frame-Options", "deny") })
	c.servePage("/flaws", `<iframe src=/never></iframe><iframe src=/refuses></iframe><iframe sandbox srcdoc="<a href=#a>Boxed</a>"></iframe>
		<div style="height:20000px"></div><iframe title=Lazy loading=lazy src=/s/shop.html></iframe>`)
	c.must(`{action: goto, url: SITE/flaws}`)
	c.awaitSight("it was still loading")
	c.awaitSight("it did not load")
	c.must(c.awaitSight(`link "Boxed"`).fill(`{action: hover, ref: <link "Boxed">}`))
	c.must(c.awaitSight("hover over it").fill(`{action: hover, ref: <iframe "Lazy">}`))
	c.awaitSight(`button "Sign in"`)
	c.must(`{action: close}`)
}

func (c caller) openBusyFrame() {
	loaded, begin := context.WithCancel(c.t.Context())
	c.site.HandleFunc("GET /begin", func(http.ResponseWriter, *http.Request) { <-loaded.Done() })
	c.servePage("/busy", `<script>fetch("/begin").then(() => { navigator.sendBeacon("/spinning"); for (const end = Date.now() + 60000; Date.now() < end;); })</script>`)
	c.must(`{action: goto, url: "SITE/s/checkout.html?frame=../busy"}`)
	begin() // no sooner, or it would hold up that step too
	awaitHit(c.t, c.site, "/spinning")
}

// The headless shell runs every frame on the page's own thread.
func testBusyFrameHoldsThePage(c caller) {
	c.openBusyFrame()
	c.send(`{action: snapshot, timeout: 1}`).expect("code", "timeout")
}

func testBusyFrame(c caller) {
	c.openBusyFrame()
	c.must(`{action: snapshot}`).expect("data.snapshot", "~\n  - note \"this frame is not all here: timed out")
}

func testSnapshotParts(c caller) {
	c.servePage("/long", strings.Repeat("<button>A button</button>", 100)+"<p>"+strings.Repeat("word ", 1000))
	c.must(`{action: goto, url: SITE/long}`)
	var parts []string
	for offset := "0"; offset != absent; {
		got := c.must(`{action: snapshot, limit: 1000, offset: ` + offset + `}`)
		part, _, cut := strings.Cut(got.at("data.snapshot"), "\n- note ")
		got.expect("data.truncated", fmt.Sprint(cut))
		parts, offset = append(parts, part), got.at("data.next_offset")
	}
	if whole := c.snapshot().text; len(parts) < 5 || strings.Join(parts, "\n") != whole || strings.Count(whole, "word") != 1000 {
		c.t.Errorf("the parts are %q of\n%s", parts, whole)
	}
	c.send(`{action: snapshot, offset: 500}`).expect("code", "step_failed")
	c.send(`{action: snapshot, selector: nav}`).expect("code", "element_not_found")
	c.servePage("/huge", "<nav><button>Top</button></nav><div hidden>"+strings.Repeat("<i>a</i>", 51_000))
	c.must(`{action: goto, url: SITE/huge}`)
	c.send(`{action: snapshot}`).expect("code", "page_too_large", "error", "~give a selector")
	c.must(`{action: snapshot, selector: nav}`).expect("data.snapshot", `~button "Top"`)
}

const exactValues = `- spinbutton "Account" value="4242424242424242"
- spinbutton "Amount" value="1234567.89"
- slider "Dose" value="0.00001"
- slider "Day" value="Monday"
- spinbutton "Count" value="123456789"
- text "19 99 on the 1st"
- link "29 99" url="about:blank"
- text "می` + "\u200cخواهم 👩\u200d💻" + `"`

func testExactValues(c caller) {
	c.servePage("/values", `<meta charset=utf-8><input type=number aria-label=Account value=4242424242424242><input type=number aria-label=Amount value=1234567.89>
		<input type=range aria-label=Dose step=any value=0.00001><div role=slider aria-label=Day aria-valuenow=1 aria-valuetext=Monday></div>
		<div role=spinbutton aria-label=Count aria-valuenow=123456789></div>
		<p>19<sup>99</sup> on the 1<sup>st</sup></p><a href=about:blank>29<sup>99</sup></a><p dir=rtl>می&zwnj;خواهم 👩&zwj;💻`)
	c.must(`{action: goto, url: SITE/values}`)
	if got := anyRef.ReplaceAllString(c.snapshot().text, ""); got != exactValues {
		c.t.Errorf("the snapshot is\n%s", got)
	}
}

func testWidgets(c caller) {
	c.servePage("/widgets", `<label><input type=checkbox style="opacity:0;width:0;height:0">Flat <a href=/s/done.html>terms and conditions</a></label>
		<input id=far type=radio style="position:absolute;left:-9999px"><label for=far>Far</label>
		<p draggable=true>Card</p><div id=bin style="height:50px"></div><div style="height:50px"></div>
		<dialog><button>First</button></dialog><dialog><button>Second</button></dialog>
		<script>bin.ondragover = (event) => event.preventDefault(); bin.ondrop = () => { bin.textContent = "Dropped" }</script>`)
	c.must(`{action: goto, url: SITE/widgets}`)
	c.must(c.snapshot().fill(`
- {action: click, ref: <checkbox "Flat>}
- {action: click, ref: <radio "Far">}
- {action: drag, ref: <generic "Card">, to_ref: <generic [droppable]>}`))
	for _, text := range []string{`conditions" [checked]`, `"Far" [checked]`, `"Dropped"`} {
		c.awaitSight(text)
	}
	c.must(`{action: eval, expression: "document.querySelectorAll('dialog').forEach((dialog) => dialog.showModal())"}`)
	c.must(`{action: snapshot}`).expect("data.lines", "2", "data.snapshot", `~button "Second"`)
}

func testSnapshotOfAPDF(c caller) {
	c.site.HandleFunc("GET /a.pdf", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "%PDF-1.1\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"+
			"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]>>endobj\ntrailer<</Root 1 0 R>>\n")
	})
	c.servePage("/holds", `<iframe src=/a.pdf></iframe>`)
	c.must(`{action: goto, url: SITE/holds}`)
	c.awaitSight("it is a PDF")
	c.must(`[{action: goto, url: SITE/s/shop.html}, {action: goto, url: SITE/a.pdf}, {action: snapshot, output_id: pdf}]`).expect("$pdf.snapshot", "~a PDF; read it with get_text")
}

// Each page is slow to come, and its button slower, so that a step which does not wait is seen.
func testFramesThatLeadOn(c caller) {
	far := strings.Replace(c.site.URL, "127.0.0.1", "localhost", 1)
	c.site.HandleFunc("GET /slow/{name}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		time.Sleep(300 * time.Millisecond)
		fmt.Fprintf(w, `<a href=%s/slow/far>Far</a> <a href=%s/slow/near>Near</a> <a href=/slow/top target=_top>Top</a> <a href=/empty>Empty</a>
			<form action=/slow/sent><input aria-label=Word></form>%2000s`, far, c.site.URL, "")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(300 * time.Millisecond)
		fmt.Fprintf(w, `<button>At %s</button>`, r.PathValue("name"))
	})
	c.site.HandleFunc("GET /empty", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	c.servePage("/holds", `<h1>Outer</h1><iframe src=/slow/first></iframe>`)
	c.must(`{action: goto, url: SITE/holds, wait_until: load}`)
	seen := c.snapshot()
	for _, step := range [][2]string{
		{`{action: click, ref: <link "Far">}`, `"At far"`},
		{`{action: click, ref: <link "Empty">}`, `"At far"`},
		{`{action: fill, ref: <textbox>, value: a}, {action: send_key, key: enter}`, `"At sent"`},
		{`{action: click, ref: <link "Near">}`, `"At near"`},
		{`{action: click, ref: <link "Far">}`, `"At far"`},
		{`{action: click, ref: <link "Top">}`, "\n- button \"At top\""},
	} {
		seen.text = c.must(`[` + seen.fill(step[0]) + `, {action: snapshot, output_id: next}]`).at("$next.snapshot")
		if !strings.Contains(seen.text, step[1]) {
			c.t.Fatalf("after %s the snapshot is\n%s", step[0], seen.text)
		}
	}
}
