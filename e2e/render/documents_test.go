package render

import (
	"fmt"
	"image/color"
	"image/png"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
)

// serve answers a path with bytes, and returns its URL. headers are names and values.
func (f fixture) serve(path, contentType, content string, headers ...string) string {
	f.site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		fmt.Fprint(w, content)
	})
	return f.site.URL + path
}

// cutShort serves the start of an answer, in chunks unless it is counted, and drops the connection.
func (f fixture) cutShort(path, contentType, start string, counted bool) string {
	f.site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		if w.Header().Set("Content-Type", contentType); counted {
			w.Header().Set("Content-Length", strconv.Itoa(2*len(start)))
		}
		fmt.Fprint(w, start)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	return f.site.URL + path
}

func testHalfAnAnswerIsNoAnswer(f fixture) {
	counted, chunked := f.cutShort("/counted", "text/html", "<p>first half", true), f.cutShort("/chunked", "text/html", "<p>first half", false)
	f.fails("/content", body{"url": counted}, 502, "site_unreachable", "only a part")
	f.fails("/screenshot", body{"url": chunked, "gotoOptions": body{"waitUntil": "domcontentloaded"}}, 502, "site_unreachable", "only a part")
	f.fails("/content", body{"url": f.cutShort("/json", "application/json", `{"a":`, false)}, 502, "site_unreachable", "only a part")
	f.fails("/content", body{"url": f.page("/onward", `<script>setTimeout(() => location = "/counted", 50)</script>`)}, 502, "site_unreachable")
	for _, counted := range []bool{true, false} {
		f.fails("/content", body{"url": f.cutShort(fmt.Sprint("/pdf-", counted), "application/pdf", "%PDF-1.4\n1 0 obj", counted)}, 502, "site_unreachable", "only a part")
	}
	f.equal(f.must("/content", body{"url": counted, "bestAttempt": true}).Header.Get("X-Render-Incomplete"), "true")
	steps := []body{{"action": "goto", "url": counted}, {"action": "get_text"}}
	f.contains(f.must("/script", body{"steps": steps, "on_error": "continue"}).Body, `"success":false`, "only a part", `"reason":"it did not load whole`)
}

// filledForm has its only text in a field. It has no index, which readers rebuild.
const filledForm = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/AcroForm<</Fields[4 0 R]>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Annots[4 0 R]>> endobj
4 0 obj <</Type/Annot/Subtype/Widget/FT/Tx/T(name)/V(Filled in)/F 4/Rect[10 10 110 30]/AP<</N 5 0 R>>>> endobj
5 0 obj <</Subtype/Form/BBox[0 0 100 20]/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>/Length 36>> stream
BT /F 12 Tf 2 5 Td (Filled in) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
%%EOF`

func testAPDFIsRead(f fixture) {
	const picture = `<svg width=99 height=99><rect width=99 height=99 /></svg>`
	document := f.must("/pdf", body{"html": `<h1>Zürich office</h1><table><tr><td>Bolt<td width=50><td>2</table><p style="break-before:page">Price: 10</p><div style="break-before:page">` + picture}).Body
	const want = "Zürich office\nBolt 2\n\nPrice: 10"
	address := f.serve("/list.pdf", "application/pdf", document)
	got := f.must("/content", body{"url": address, "format": "text"})
	f.equal(got.Body, want)
	f.equal(got.Header.Get("X-Response-Code"), "200")
	f.equal(f.site.Hits("/list.pdf"), 1)
	f.serve("/get", "application/octet-stream", document, "Content-Disposition", "attachment")
	f.equal(f.markdown(body{"url": f.page("/landing", `<script>location = "/get"</script>`)}), want)
	f.contains(f.must("/content", body{"url": f.page("/onward", `<meta http-equiv=refresh content="0;url=/list.pdf">`)}).Body, "Price: 10</pre>")
	found := f.scrape(body{"url": address}, "::-p-text(Price)")
	f.equal(found.texts(0), "Price: 10")
	f.equal(fmt.Sprint(found.Missing), "[{"+address+" it has only pictures, as a scan does, on page 3}]")
	f.equal(got.Header.Get("X-Failed-Resources"), "1")
	f.equal(f.must("/pdf", body{"url": address}).Body, document)
	drawn, err := png.Decode(strings.NewReader(f.must("/screenshot", body{"url": address, "viewport": body{"width": 408, "height": 300}, "options": body{"fullPage": true}}).Body))
	if err != nil {
		f.Fatal(err)
	}
	const sheet, gap = 528, 8
	f.equal(drawn.Bounds().Dy(), 3*sheet+2*gap)
	f.equal(color.GrayModel.Convert(drawn.At(25, 2*(sheet+gap)+25)), color.Gray{})
	f.equal(f.script(address, body{"action": "get_text"})[0].Text, want)
	f.equal(f.text(body{"url": f.page("/framed", `before<iframe src=/list.pdf></iframe>after`)}), "before\n"+want+"\nafter")

	f.equal(f.text(body{"url": f.serve("/form.pdf", "Application/PDF, application/pdf", filledForm)}), "Filled in")

	f.fails("/content", body{"url": f.serve("/scan.pdf", "application/pdf", f.must("/pdf", body{"html": picture}).Body)}, 422, "page_error", "no text")
	f.fails("/content", body{"url": f.serve("/broken.pdf", "application/pdf", "%PDF-1.4\nrubbish\n%%EOF")}, 422, "page_error", "damaged")
	f.fails("/content", body{"url": f.serve("/zip", "application/octet-stream", strings.Repeat("PK\x03\x04", 999))}, 422, "page_error", "download")
}

func testAFileComesBackAsItself(f fixture) {
	const feed = `<?xml version="1.0" encoding="UTF-8"?>` + "\n<rss><title a='1'>Z&#252;rich Zürich</title></rss>\n"
	latin := strings.NewReplacer("UTF-8", "ISO-8859-1", "ü", "\xfc").Replace(feed)
	late := strings.Repeat("plain  words\r\n", 200) + "<b>Zürich</b> *€*"
	for i, c := range []struct{ media, sent, want string }{
		{"application/json", `{"a": "Zürich <b>"}`, `{"a": "Zürich <b>"}`},
		{"application/rss+xml", feed, feed},
		{"application/atom+xml", latin, feed},
		{"text/xml", latin, feed},
		{"text/plain", late, late},
		{"text/plain", "\xef\xbb\xbfZürich €", "Zürich €"},
		{"text/plain", "\xff\xfeZ\x00\xfc\x00", "Zü"},
		{"text/json", `"Zürich €"`, `"Zürich €"`},
		{"text/plain; charset=windows-1252", "Z\xfcrich;\x80\r\n", "Zürich;€\r\n"},
	} {
		address := f.serve(fmt.Sprint("/file-", i), c.media, c.sent)
		got := f.must("/content", body{"url": address})
		media, _, _ := strings.Cut(c.media, ";")
		f.equal(got.Body, c.want)
		f.equal(got.Header.Get("Content-Type"), media+"; charset=utf-8")
	}
	f.equal(f.markdown(body{"url": f.site.URL + "/file-4"}), late)
	f.equal(f.text(body{"url": f.site.URL + "/file-3"}), feed)
	f.equal(f.script(f.site.URL+"/file-1", body{"action": "get_text"})[0].Text, feed)
	f.equal(f.scrape(body{"url": f.site.URL + "/file-3"}, "rss > title").texts(0), "Zürich Zürich")
	f.contains(f.scrape(body{"url": f.site.URL + "/file-4"}, "pre").texts(0), "Zürich")
	f.contains(f.script(f.site.URL+"/file-4", body{"action": "get_element", "selector": "pre"})[0].Text, "Zürich")
}

func testHTMLDeclaresItsEncoding(f fixture) {
	saved := func(html string) string {
		encoding, _, _ := charset.DetermineEncoding([]byte(html), "")
		text, _ := encoding.NewDecoder().String(html)
		return text
	}
	long := "<!--" + strings.Repeat(" ", 2000) + "-->Z\xfcrich"
	for i, c := range [][2]string{
		{"text/html", "<meta charset=windows-1252>" + long},
		{"text/html", `<title>T</title><meta http-equiv=Content-Type content="text/html; charset=iso-8859-1">` + long},
		{"text/html; charset=windows-1252", "<title>T</title>" + long},
		{"text/html; charset=windows-1252", long},
	} {
		f.contains(saved(f.must("/content", body{"url": f.serve(fmt.Sprint("/latin-", i), c[0], c[1])}).Body), "Zürich")
	}
	f.contains(saved(f.script(f.site.URL+"/latin-0", body{"action": "get_html"})[0].HTML), "Zürich")
}
