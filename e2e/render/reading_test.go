package render

import (
	"fmt"
	"image/png"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestReading(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		f := fixture{t, harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0"), nil}
		f.run("EveryReaderGivesWhatThePageShows", testEveryReaderGivesWhatThePageShows)
		f.run("MarkdownKeepsEveryCellApart", testMarkdownKeepsEveryCellApart)
		f.run("FramesAreReadInPlace", testFramesAreReadInPlace)
		f.run("AFrameThatCannotBeReadIsNamed", testAFrameThatCannotBeReadIsNamed)
		f.run("WhatIsPutOffIsInThePicture", testWhatIsPutOffIsInThePicture)
		f.run("SelectorsTakePuppeteersForms", testSelectorsTakePuppeteersForms)
		f.run("HalfAnAnswerIsNoAnswer", testHalfAnAnswerIsNoAnswer)
		f.run("APDFIsRead", testAPDFIsRead)
		f.run("AFileComesBackAsItself", testAFileComesBackAsItself)
		f.run("HTMLDeclaresItsEncoding", testHTMLDeclaresItsEncoding)
	})
}

type part struct{ URL, Reason string }

type scraped struct {
	Data []struct {
		Error   string
		Results []struct {
			Text, Frame string
			Top, Left   float64
		}
	}
	Missing []part
}

func (f fixture) scrape(fields body, selectors ...string) scraped {
	f.Helper()
	var elements []body
	for _, selector := range selectors {
		elements = append(elements, body{"selector": selector})
	}
	fields["elements"] = elements
	return harness.Decode[scraped](f, f.must("/scrape", fields).Body)
}

// texts joins those of one selector's matches.
func (s scraped) texts(selector int) string {
	var texts []string
	for _, result := range s.Data[selector].Results {
		texts = append(texts, result.Text)
	}
	return strings.Join(texts, "|")
}

type stepData struct {
	Text, HTML string
	Missing    []part
}

// script opens a page and returns the data of the steps that follow.
func (f fixture) script(address string, steps ...body) (data []stepData) {
	f.Helper()
	answer := f.must("/script", body{"steps": append([]body{{"action": "goto", "url": address, "wait_until": "load"}}, steps...)}).Body
	report := harness.Decode[struct {
		Data struct {
			Success bool
			Results []struct{ Data stepData } `json:"step_results"`
		}
	}](f, answer).Data
	if !report.Success || len(report.Results) != len(steps)+1 {
		f.Fatalf("the script gave %s", answer)
	}
	for _, result := range report.Results[1:] {
		data = append(data, result.Data)
	}
	return data
}

func (f fixture) markdown(fields body) string {
	f.Helper()
	fields["format"] = "markdown"
	return f.must("/content", fields).Body
}

// elsewhere is the same URL on another site.
func elsewhere(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }

// skipped is six screens that Chrome lays out only near the viewport.
var skipped = strings.Repeat(`<section style="content-visibility:auto;contain-intrinsic-size:auto 100px"><div style="height:900px;background:#00f">part</div></section>`, 6)

var shown = []struct{ html, text, markdown string }{
	{html: skipped, text: "part\npart\npart\npart\npart\npart", markdown: "part\n\npart\n\npart\n\npart\n\npart\n\npart"},
	{html: `<div style="display:flex;gap:9px"><span>Qty</span><span>2</span><b>15.00</b></div>`, text: "Qty\n2\n15.00", markdown: "Qty 2 **15.00**"},
	{html: `<div style="display:grid"><span>Qty</span><span>2</span></div>`, text: "Qty\n2", markdown: "Qty  \n2"},
	{html: `19<sup>99</sup> 19<small>99</small> 19<span style="position:relative;top:-6px">99</span> word<sup>a</sup>`, text: "19 99 19 99 19 99 word a"},
	{html: `1<sup>st</sup> H<sub>2</sub>O 19.<sup>99</sup> un<span>broken</span> 1<span style="color:red">0</span>0`, text: "1st H2O 19.99 unbroken 100"},
	{html: `<span style="display:inline-block;width:90px">Qty</span><span style="margin-right:8px">2</span><span>$15</span>`, text: "Qty 2 $15"},
	{html: `<span style="display:inline-block">H</span><span style="display:inline-block">i</span> (<span style="padding:0 5px">x</span>).`, text: "Hi (x)."},
	{html: `<ol start=2><li>two</ol><a href="http://a.test/"><i></i></a>`, text: "two", markdown: "2. two\n\n[](http://a.test/)"},
	{html: `<ol reversed><li>c<li value=7>b<li>a</ol>`, text: "c\nb\na", markdown: "3\\. c\n\n7\\. b\n\n6\\. a"},
	{html: `<math><mn>3</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math><canvas><p>no</p></canvas>`, text: "3 1/2"},
	{html: `<svg><defs><text id=t y=20>used</text></defs><use href="#t"/></svg><iframe width=1 height=1 srcdoc=no></iframe>`, text: "used"},
	{html: `<form class=odd>Name<input name=firstChild><input name=matches><input name=closest><input name=children></form>`, text: "Name"},
	{html: `<button>Yes</button><button>No</button>`, text: "Yes No"},
	{html: `<svg width=200 height=40><defs><text>unused</text></defs><text y=15>1<tspan x=90>2</tspan></text></svg>`, text: "1 2"},
	{html: `<div style="display:table"><span style="display:table-cell">2</span><span style="display:table-cell">15</span></div>`, text: "2\t15", markdown: "2 15"},
	{html: `<div><template shadowrootmode=open>in <slot name=a></slot> <slot name=b>default</slot></template><span slot=a>slot</span>unslotted</div>`, text: "in slot default"},
	{html: `Price<input value=10.00><input type=password value=secret><input type=hidden value=no><select><option>S<option selected>M</select><textarea>note</textarea>`, text: "Price 10.00 M note"},
	{html: `<input type=checkbox checked>yes<input type=checkbox>no`, text: "[x] yes [ ] no", markdown: `\[x] yes \[ ] no`},
	{html: `<style>.p::before{content:"$" attr(data-n) / "alt"}.i::before{content:"\e001"}</style><span class=p data-n=4>.50</span><span class=i></span>`, text: "$4.50"},
	{html: `<details>shut<summary>More</summary></details><p hidden>no</p><div style="visibility:hidden">no</div><div hidden=until-found>no</div><video>no</video>`, text: "More"},
	{html: `<span style="text-transform:uppercase">loud</span> <span style="text-transform:capitalize">it's o<b>k</b></span>`, text: "LOUD It's Ok", markdown: "LOUD It's O**k**"},
	{html: "<div style='white-space:pre-line'>one\n  two</div>", text: "one\ntwo", markdown: "one  \ntwo"},
	{html: "<pre><code class=language-go>a &lt; b\n\n  <span style='display:block'>c</span>d</code></pre>", text: "a < b\n\n  \nc\nd", markdown: "```go\na < b\n\n  \nc\nd\n```"},
	{html: `<table><tr><td>a<td><td><p>c</p><tr><td><td>e</table>`, text: "a\t\tc\n\te", markdown: "| a |  | c |\n|---|---|---|\n|  | e |  |"},
}

func testEveryReaderGivesWhatThePageShows(f fixture) {
	var page, text, markdown []string
	for _, c := range shown {
		if c.markdown == "" {
			c.markdown = c.text
		}
		page, text, markdown = append(page, "<div class=case>"+c.html+"</div>"), append(text, c.text), append(markdown, c.markdown)
	}
	address := f.page("/cases", "<!doctype html>"+strings.Join(page, ""))
	found := f.scrape(body{"url": address}, "body", ".case", ".odd")
	f.equal(found.texts(2), "Name")
	for i, result := range found.Data[1].Results {
		f.equal(result.Text, shown[i].text)
	}
	whole := strings.Join(text, "\n")
	f.equal(found.texts(0), whole)
	f.equal(f.text(body{"url": address}), whole)
	f.equal(f.markdown(body{"url": address}), strings.Join(markdown, "\n\n"))
	steps := f.script(address, body{"action": "get_text"}, body{"action": "get_element", "selector": "body"}, body{"action": "wait_for_text", "text": "in slot default"})
	f.equal(steps[0].Text, whole)
	f.equal(steps[1].Text, whole)

	typed := f.must("/script", body{"steps": []body{{"action": "goto", "url": address}, {"action": "wait_for_text", "text": "10.00", "timeout": 0.5}}})
	f.contains(typed.Body, `"success":false`, "timed out")
}

func testMarkdownKeepsEveryCellApart(f fixture) {
	var pages, want []string
	for _, c := range [][2]string{
		{`<tr><th>Item<th>Qty<th>Note<tr><td>Bolt<td>2<td>zinc<br>boxed`, "| Item | Qty | Note |\n|---|---|---|\n| Bolt | 2 | zinc<br>boxed |"},
		{`<tr><th>A<th>B<tr><td><h3>x</h3><p>y</p><td><ul><li>1<li>2</ul>`, "| A | B |\n|---|---|\n| x<br>y | 1<br>2 |"},
		{`<tr><th>A<th>B<tr><td><table><tr><td>1<td>2<tr><td>3<td>4</table><td>a|b <code>c|d</code>`, "| A | B |\n|---|---|\n| 1 2<br>3 4 | a\\|b c\\|d |"},
		{`<tfoot><tr><th>Sum<td>3</tfoot><tr><td><td>N<tr><th>x<td>3`, "|  | N |\n|---|---|\n| x | 3 |\n| Sum | 3 |"},
		{`<tr><td><h1>Title</h1><td><table><tr><td>1<td>2<tr><td>3<td>4</table>`, "# Title\n\n| 1 | 2 |\n|---|---|\n| 3 | 4 |"},
		{`<tr><td><h3>Bolt</h3><td>2<tr><td><h3>Nut</h3><td>4`, "| Bolt | 2 |\n|---|---|\n| Nut | 4 |"},
		{`<tr><td><b><table><tr><td>1<td>2</table></b>`, "**1**\n\n**2**"},
		{`<tr><td><table role=presentation><tr><td>1<td>2</table>`, "1\n\n2"},
	} {
		pages, want = append(pages, "<table>"+c[0]+"</table>"), append(want, c[1])
	}
	f.equal(f.markdown(body{"html": strings.Join(pages, "")}), strings.Join(want, "\n\n"))
}

func testFramesAreReadInPlace(f fixture) {
	f.page("/data", "late")
	nested := f.page("/nested", `<p class=x>nested</p>`)
	other := f.page("/other", `<body style="margin:0"><p class=x style="margin:0">other</p><iframe src="`+nested+`"></iframe>
		<script>setTimeout(async () => document.body.append(await (await fetch("/data")).text()), 900)</script>`)
	address := f.page("/framed", `<body style="margin:0"><iframe src="`+elsewhere(other)+`" style="border:0;margin:10px 20px"></iframe><p class=x>top</p>
		<iframe sandbox srcdoc="<p class=x>inline"></iframe><iframe hidden srcdoc="hidden"></iframe><iframe></iframe>
		<div style="height:20000px">far</div><iframe loading=lazy src="`+f.page("/lazy", "<p class=x>lazy")+`"></iframe>`)
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	f.equal(words(f.text(body{"url": address})), "other nested late top inline far lazy")
	f.equal(f.markdown(body{"url": address}), "other\n\nnested\n\nlate\n\ntop\n\ninline\n\nfar\n\nlazy")
	f.equal(words(f.text(body{"url": address, "frames": "same-site"})), "top inline far lazy")
	f.equal(f.text(body{"url": address, "frames": "none"}), "top\n\nfar")
	f.contains(f.mcpRender(body{"url": address, "frames": "same-site"}), `"top\n\ninline\n\nfar\n\nlazy"`)

	found := f.scrape(body{"url": address}, ".x")
	f.equal(found.texts(0), "top|other|nested|inline|lazy")
	f.equal(fmt.Sprint(found.Data[0].Results[1]), "{other "+elsewhere(other)+" 10 20}")
	f.equal(len(found.Missing), 0)

	f.site.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Mark")) })
	asking := f.page("/asking", `<body><script>for (const path of ["/echo", "/data"]) fetch(path).then((r) => r.text(), () => " rejected ").then((t) => document.body.append(t))</script>`)
	f.contains(f.text(body{
		"html": `<iframe src="` + elsewhere(asking) + `"></iframe>`, "setExtraHTTPHeaders": body{"X-Mark": "marked"}, "rejectRequestPattern": []string{"/data"},
	}), "marked", "rejected")

	steps := f.script(address, body{"action": "wait_for_text", "text": "late"}, body{"action": "get_text"}, body{"action": "get_text", "frames": "none"}, body{"action": "get_html"})
	f.equal(words(steps[1].Text), "other nested late top inline far lazy")
	f.equal(steps[2].Text, "top\n\nfar")
	f.contains(steps[3].HTML, `loading="lazy"`)
}

func testAFrameThatCannotBeReadIsNamed(f fixture) {
	f.site.HandleFunc("/refusing", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Frame-Options", "deny")
		fmt.Fprint(w, "<p>never")
	})
	f.site.HandleFunc("/error", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "oops", http.StatusInternalServerError) })
	cut := elsewhere(f.cutShort("/cut", "text/html", "<p>half", true))
	address := f.page("/holes", `<p>top</p><iframe src=/refusing></iframe><iframe src=/error></iframe><iframe src="`+cut+`"></iframe><iframe src=/advert></iframe>`)
	found := f.scrape(body{"url": address, "rejectRequestPattern": []string{"advert"}}, "body")
	f.contains(found.Data[0].Results[0].Text, "top", "oops")
	f.lacks(found.Data[0].Results[0].Text, "never", "refused")
	if f.equal(len(found.Missing), 3); len(found.Missing) == 3 {
		f.equal(found.Missing[0].URL, f.site.URL+"/refusing")
		f.equal(found.Missing[1], part{f.site.URL + "/error", "its site answered 500"})
		f.equal(found.Missing[2], part{cut, "it did not load whole (net::ERR_CONTENT_LENGTH_MISMATCH)"})
	}
	f.equal(len(f.script(address, body{"action": "get_text", "frames": "same-site"})[0].Missing), 3) // the advert is a 404
}

func testWhatIsPutOffIsInThePicture(f fixture) {
	f.serve("/dot.svg", "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><rect width="1" height="1" fill="#00f"/></svg>`)
	blue := f.page("/blue", `<body style="background:#00f">`)
	address := f.page("/long", `<!doctype html><style>body{margin:0}img,iframe{display:block;width:200px;height:200px;border:0}.tall{height:1600px}</style>
		<div style="position:fixed;top:0;left:100px;width:100px;height:40px;background:red;z-index:9"></div><div style="height:400px;background:#00f"></div>
		<iframe class=tall src="`+elsewhere(blue)+`"></iframe>`+skipped+
		`<div style="height:5400px;background:#00f"></div><img loading=lazy src=/dot.svg><iframe loading=lazy src="`+blue+`"></iframe><iframe class=tall src="`+elsewhere(blue)+`"></iframe>
		<iframe style="height:2700px" src="`+f.page("/skipping", `<body style="margin:0">`+skipped)+`"></iframe><form><input type=hidden name=matches></form>`)
	picture, err := png.Decode(strings.NewReader(f.must("/screenshot", body{"url": address, "options": body{"fullPage": true}}).Body))
	if err != nil {
		f.Fatal(err)
	}
	f.equal(picture.Bounds().Dy(), 400+2*1600+2*5400+2*200+2700)
	for y := 50; y < picture.Bounds().Dy(); y += 20 {
		if r, _, b, _ := picture.At(150, y).RGBA(); r != 0 || b != 0xffff {
			f.Errorf("the picture is blank at %d", y)
		}
	}
	f.lacks(f.script(address, body{"action": "save_screenshot", "full_page": true, "whLargest": 10}, body{"action": "get_html"})[1].HTML, "important", "eager", "popover", "canvas")
}

func testSelectorsTakePuppeteersForms(f fixture) {
	address := f.page("/forms", `<h1>Shop</h1><ul><li>It's (new), <b>tea</b></li><li class=last title="a >>> b">Milk</li></ul><button aria-label="Buy now">+</button>
		<div id=host><template shadowrootmode=open><p>outer</p><div><template shadowrootmode=open><p>inner</p></template></div></template></div>`)
	cases := [][2]string{
		{"::-p-text(Milk)", "Milk"}, {`ul ::-p-text("It's (new),")`, "It's (new), tea"}, {"li::-p-text(It's (new))", "It's (new), tea"},
		{"::-p-text(new) > b", "tea"}, {"::-p-text(new) + li", "Milk"}, {"::-p-text(Milk).other", ""}, {"text/inner", "inner"},
		{"xpath///h1", "Shop"}, {"xpath/.//li[2]", "Milk"}, {"::-p-xpath(//li[contains(., 'Milk')])", "Milk"}, {"//h1/text()", "Shop"},
		{"#host >>> p", "outer|inner"}, {"#host >>>> p", "outer"}, {"pierce/p", "outer|inner"}, {"p", "outer|inner"},
		{"h1, #host >>>> p", "Shop|outer"}, {`[title="a >>> b"]`, "Milk"},
		{"aria/Buy now", "+"}, {`::-p-aria([role="heading"])`, "Shop"}, {`body >>> ::-p-aria(Buy now[role="button"])`, "+"}, {`aria/Buy now[role="link"]`, ""},
	}
	selectors := []string{"::-p-nothing(x)", "::-p-text(open", "xpath/["}
	for _, c := range cases {
		selectors = append(selectors, c[0])
	}
	found := f.scrape(body{"url": address, "waitForSelector": body{"selector": "#host >>> ::-p-text(inner)", "visible": true}}, selectors...)
	for i := range 3 {
		f.contains(found.Data[i].Error, "not valid")
	}
	for i, c := range cases {
		if got := found.texts(3 + i); got != c[1] || strings.Contains(found.Data[3+i].Error, "valid") {
			f.Errorf("%s gives %q %s, not %q", c[0], got, found.Data[3+i].Error, c[1])
		}
	}
	f.must("/screenshot", body{"url": address, "waitForSelector": body{"selector": "aria/Buy now"}, "selector": "::-p-text(outer)"})
	f.equal(f.script(address, body{"action": "click", "selector": "aria/Buy now"}, body{"action": "get_element", "selector": "text/Milk"})[1].Text, "Milk")
}
