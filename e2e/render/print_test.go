package render

import (
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// end is the last thing on a page. A PDF says where its links are.
const end = `<a href="http://end.test/" style="display:block;height:20px">end</a>`

var endLink = regexp.MustCompile(`/Rect \[[\d.]+ ([\d.]+) [\d.]+ [\d.]+\]\n/A <</Type /Action\n/S /URI\n/URI \(http://end.test/\)`)

// oneSheet expects a sheet that is so many millimetres wide, with end so many pixels below its top, and so many more of margin.
func (f fixture) oneSheet(pdf string, width int, endsAt, margin float64) {
	f.Helper()
	var across, down int
	link := endLink.FindStringSubmatch(pdf)
	if _, err := fmt.Sscanf(sheets(pdf)+"\n", "%dx%d\n", &across, &down); err != nil || link == nil {
		f.Fatalf("the sheets are %s, and the end is at %q", sheets(pdf), link)
	}
	points, _ := strconv.ParseFloat(link[1], 64)
	height, below := float64(down)*96/25.4, points*96/72
	if across != width || math.Abs(height-below-endsAt) > 6 || below < margin-2 || below > margin+24 {
		f.Errorf("the sheet is %d mm wide and ends %.0f px below the content, at %.0f; want %d, %.0f and %.0f", across, below, height-below, width, margin, endsAt)
	}
}

func testFullPageIsOneSheet(f fixture) {
	const (
		start  = `<!doctype html><style>body{margin:0} .k{height:1000px}</style>`
		block  = `<div class=k></div>`
		letter = 1056 // pixels high
	)
	imported := harness.StartSite(f)
	rules := fixture{site: imported}.file("/a.css", "text/css", `@import "b.css";`)
	fixture{site: imported}.file("/b.css", "text/css", `@page{margin:100px} @page :first{margin-top:200px} .v{height:50vh}`)
	for name, test := range map[string]struct {
		html           string
		options        body
		width          int
		endsAt, margin float64
	}{
		"viewport units": {
			start + `<style>*{transition:1s} .p::before{content:"";display:block;height:50svh}</style><div style="height:100vh"></div>` +
				`<div style="min-height:100dvh"></div><div class=p style="padding-top:calc(25vh + 6px)"></div>` + end,
			body{}, 216, 2.75*letter + 26, 0,
		},
		"percentages, without a doctype": {`<body style="margin:0"><div style="height:100%"></div><div style="height:300px"></div>` + end, body{}, 216, letter + 320, 0},
		"a body that scrolls":            {start + `<style>html,body{height:100%;overflow-x:hidden}</style>` + block + block + end, body{}, 216, 2020, 0},
		"placed by the viewport":         {start + `<div style="position:absolute;top:100%;width:100%">` + block + end + `</div>`, body{}, 216, letter + 1020, 0},
		"a fixed box that scrolls":       {start + `<style>@page{margin:50px}</style><div style="position:fixed;inset:0;overflow:auto">` + block + block + end, body{}, 216, 2070, 50},
		"another origin's margins":       {start + `<link rel=stylesheet href=` + rules + `><body style="min-height:100vh"><div class=v></div>` + block + end, body{}, 216, 200 + letter/2 + 1020, 100},
		"the page's size":                {start + `<style>@page{size:A5;margin:2cm}</style>` + block + end, body{"preferCSSPageSize": true}, 148, 1096, 76},
		"breaks, and a size not asked for": {
			start + `<style>@page{size:A5!important} .k{break-after:page!important}</style>` + block + `<div class=k style="page:x"></div><div class=k style="content-visibility:auto"></div>` + end,
			body{}, 216, 3020, 0,
		},
		"scale, landscape and a footer": {
			start + `<div style="height:100vh"></div>` + block + end,
			body{"format": "A4", "landscape": true, "scale": 0.5, "displayHeaderFooter": true, "margin": body{"top": 50, "bottom": 50}}, 297, 50 + 694 + 510, 50,
		},
		"print only": {
			start + `<style>p{display:none;margin:0} @media print{p{display:block} nav{display:none}}</style><nav class=k></nav><p class=k></p>` + end +
				`<script>onbeforeprint = () => document.body.insertAdjacentHTML("afterbegin", "` + block + `");
				matchMedia("print").addListener((query) => query.matches && document.body.insertAdjacentHTML("afterbegin", "` + block + `"))</script>`,
			body{}, 216, 3020, 0,
		},
		"shrunk to fit": {start + `<div style="width:1020px;height:2480px"></div>` + end, body{}, 216, 2000, 0},
	} {
		f.run(name, func(f fixture) {
			test.options["fullPage"] = true
			f.oneSheet(f.must("/pdf", body{"html": test.html, "options": test.options}).Body, test.width, test.endsAt, test.margin)
		})
	}
	f.fails("/pdf", body{"html": `<p style="height:200000px">`, "options": body{"fullPage": true}}, 422, "page_too_large", "tallest sheet", "options.fullPage")
}

func testPrintingLoadsWhatItNeeds(f fixture) {
	f.file("/font", "font/ttf", font)
	f.file("/back", "image/png", picture(31))
	page := f.page("/page", `<style>@font-face{font-family:F;src:url(font)} @font-face{font-family:Gone;src:url(gone)}
		@media print{p{font-family:F;background:url(back) no-repeat} i{font-family:Gone}}</style><p>text <i>more</i>`)
	for _, fullPage := range []bool{false, true} {
		got := f.must("/pdf", body{"url": page, "failedResources": "list", "options": body{"printBackground": true, "fullPage": fullPage}})
		f.contains(got.Body, fontName, pictured(31))
		f.failed(got, "font /gone 404")
	}
}

func testTemplatesPrintWhatTheyReferTo(f fixture) {
	var unusedFaces string
	for weight := range 101 {
		unusedFaces += fmt.Sprintf("@font-face{font-family:F;font-weight:%d;src:url(font?%[1]d)}", 600+weight)
	}
	f.file("/in/font", "font/ttf", font)
	f.file("/in/back", "image/png", picture(32))
	f.file("/in/more.css", "text/css", `@import "sheet.css"; .unused{background:url(gone)} `+unusedFaces+`
		@font-face{font-family:F;src:url(gone.eot);src:url(gone.eot) format("embedded-opentype"),url(gone.woff2),url(font),url(gone.svg) format("svg")}
		@font-face{font-family:G;src:url(garbled?font)} i{font-family:G}`)
	f.file("/in/garbled", "image/png", "nothing")
	f.file("/in/sheet.css", "text/css", `@import "more.css"; p{font:12px F;background:url(back) no-repeat;print-color-adjust:exact}`)
	f.site.Handle("/sheet", http.RedirectHandler("/in/sheet.css", http.StatusFound))
	f.site.HandleFunc("/logo", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") == "k" && r.Method == http.MethodGet && strings.Count(fmt.Sprint(r.Header), "X-") == 1 {
			fmt.Fprint(w, picture(33))
		}
	})
	strict := harness.StartSite(f)
	strict.HandleFunc("/strict", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'")
		fmt.Fprint(w, "<title>bound</title><p>text<script>document.title = 1</script>")
	})
	for _, request := range []body{{"html": "<title>bound</title>text"}, {"url": strict.URL + "/strict"}} {
		request["failedResources"], request["setExtraHTTPHeaders"] = "list", body{"X-Key": "k"}
		request["requestInterceptors"] = []body{{"pattern": "/mock$", "response": body{"body": base64.StdEncoding.EncodeToString([]byte(picture(34)))}}}
		request["options"] = body{
			"displayHeaderFooter": true, "margin": body{"top": 90, "bottom": 90},
			"headerTemplate": `<link rel=preload as=font href=a><img src="` + f.site.URL + `/mock" loading=lazy><img src="` + f.site.URL + `/logo"><img src="` + f.refused("/in/back") + `">`,
			"footerTemplate": `<link rel=stylesheet href="` + f.site.URL + `/sheet"><link rel=stylesheet href="` + f.site.URL + `/gone"><p>footer <i>more</i>
				<img src="` + f.site.URL + `/in/garbled"><script src=a.js></script><script>/* from "./old.js" */</script><iframe src=a.html></iframe><svg><use href=a.svg#b /></svg>`,
		}
		got := f.must("/pdf", request)
		f.contains(got.Body, fontName, pictured(32), pictured(33), pictured(34), "/Title (bound)")
		f.failed(got, "image /in/back egress", "stylesheet /gone 404", "font /garbled?font font", "image /garbled image",
			"script a.js footer", "document a.html footer", "other a.svg footer")
	}
	// The last image comes only if it does not wait for those before it.
	stalled := "<img src=" + f.hang("/never")
	got := f.must("/pdf", body{"html": "x", "failedResources": "list", "options": body{
		"displayHeaderFooter": true, "margin": body{"bottom": 90}, "timeout": 8000,
		"footerTemplate": stalled + "?1>" + stalled + "?2><img src=" + f.site.URL + "/in/back>",
	}})
	f.contains(got.Body, pictured(32))
	f.failed(got, "image ?1 loading", "image ?2 loading")
	large := f.file("/large", "image/png", strings.Repeat("x", 8<<20+1))
	f.fails("/pdf", body{"html": "x", "options": body{"displayHeaderFooter": true, "footerTemplate": "<img src=" + large + ">"}}, 422, "page_too_large", "options.footerTemplate", "8 MiB")
}
