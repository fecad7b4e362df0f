package render

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg"
	_ "image/png"
	"math"
	"regexp"
	"strconv"
	"strings"
)

const tall = `<!doctype html><meta name="viewport" content="width=device-width"><body style="margin:0"><div style="height:2000px"></div>
	<p hidden class="red"></p><p class="red" style="margin:0 0 0 30px;width:120px;height:80px;background:#f00"></p>`

var red = color.NRGBA{R: 255, A: 255}

func (f fixture) image(data, format string, width, height int) func(x, y int) color.Color {
	f.Helper()
	picture, name, err := image.Decode(strings.NewReader(data))
	if err != nil {
		f.Fatal(err)
	}
	f.equal(name, format)
	f.equal(picture.Bounds().Size(), image.Pt(width, height))
	return func(x, y int) color.Color { return color.NRGBAModel.Convert(picture.At(x, y)) }
}

func testScreenshot(f fixture) {
	f.run("of the viewport, in each format", func(f fixture) {
		f.image(f.must("/screenshot", body{"html": tall}).Body, "png", 800, 600)
		jpeg, _ := base64.StdEncoding.DecodeString(f.must("/screenshot", body{"html": tall, "options": body{"type": "jpeg", "quality": 40, "encoding": "base64"}}).Body)
		f.image(string(jpeg), "jpeg", 800, 600)
		webp := f.must("/screenshot", body{"html": tall, "options": body{"type": "webp"}})
		f.equal(webp.Header.Get("Content-Type")+" "+webp.Body[8:12], "image/webp WEBP")
	})
	f.run("of the full page", func(f fixture) {
		at := f.image(f.must("/screenshot", body{"url": f.page("/tall", tall), "options": body{"fullPage": true, "omitBackground": true}}).Body, "png", 800, 2080)
		f.equal(at(40, 2040), red)
		f.equal(at(0, 0), color.NRGBA{})
	})
	f.run("of an element, on a device", func(f fixture) {
		at := f.image(f.must("/screenshot", body{"url": f.page("/tall", tall), "selector": ".red", "device": "iphone 15"}).Body, "png", 360, 240)
		f.equal([2]color.Color{at(0, 0), at(359, 239)}, [2]color.Color{red, red})
		f.fails("/screenshot", body{"html": tall, "selector": "#absent"}, 422, "element_not_found", "#absent")
	})
	f.run("of a clip, after scrolling", func(f fixture) {
		lazy := tall + `<script>new IntersectionObserver((seen) => { if (seen[0].isIntersecting) document.body.style.background = "#f00" }).observe(document.querySelectorAll("p")[1])</script>`
		clip := body{"x": 0, "y": 0, "width": 50, "height": 20, "scale": 2}
		f.equal(f.image(f.must("/screenshot", body{"html": lazy, "scrollPage": true, "options": body{"clip": clip}}).Body, "png", 100, 40)(5, 5), red)
	})
	f.run("over the limit", func(f fixture) {
		f.fails("/screenshot", body{"html": `<p style="height:20000px">`, "options": body{"fullPage": true, "type": "webp"}}, 422, "page_too_large", "16383")
	})
}

// sheets returns the size of each page of a PDF, in whole millimetres.
func sheets(pdf string) string {
	var sizes []string
	for _, box := range regexp.MustCompile(`/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]`).FindAllStringSubmatch(pdf, -1) {
		width, _ := strconv.ParseFloat(box[1], 64)
		height, _ := strconv.ParseFloat(box[2], 64)
		sizes = append(sizes, fmt.Sprint(math.Round(width*25.4/72), "x", math.Round(height*25.4/72)))
	}
	return strings.Join(sizes, " ")
}

func testPDF(f fixture) {
	for want, options := range map[string]body{
		"216x279 216x279":         {},
		"297x210 297x210 297x210": {"format": "A4", "landscape": true, "margin": body{"top": "1cm", "left": 20}},
		"100x51":                  {"width": "100mm", "height": "2in", "pageRanges": "2"},
		"216x551":                 {"fullPage": true},
	} {
		f.run(want, func(f fixture) {
			f.equal(sheets(f.must("/pdf", body{"html": tall, "options": options}).Body), want)
		})
	}
	f.run("has a length if it is short", func(f fixture) {
		got := f.must("/pdf", body{"html": "invoice"})
		f.equal(got.Header.Get("Content-Length"), fmt.Sprint(len(got.Body)))
		f.contains(got.Body, "%PDF-", "%%EOF")
	})
	f.run("is streamed whole", func(f fixture) {
		got := f.must("/pdf", body{"html": `<canvas width="900" height="900"></canvas><script>
			const pen = document.querySelector("canvas").getContext("2d"), noise = pen.createImageData(900, 900);
			noise.data.set(noise.data.map(() => Math.random() * 256)); pen.putImageData(noise, 0, 0)</script>`})
		f.equal(got.Header.Get("Content-Type")+got.Header.Get("Content-Length"), "application/pdf")
		if len(got.Body) < 2<<20 || !strings.HasPrefix(got.Body, "%PDF-") || !strings.HasSuffix(strings.TrimSpace(got.Body), "%%EOF") {
			f.Errorf("%d bytes are not a whole PDF of several chunks", len(got.Body))
		}
	})
}

func testScrapeReportsWhatIsMissingBesideTheRest(f fixture) {
	page := f.page("/shop", `<body style="margin:0"><h1 id="name" style="margin:0;height:30px">Red <b>kettle</b></h1><script>
		console.log("stock", 3); document.cookie = "seen=1"; setTimeout(() => document.body.insertAdjacentHTML("beforeend", "<li>a<li>b"), 300)</script>`)
	got := f.must("/scrape", body{
		"url": page, "gotoOptions": body{"waitUntil": "load"},
		"elements":  []body{{"selector": "h1"}, {"selector": "#absent", "timeout": 50}, {"selector": "li", "timeout": 20000}, {"selector": "p["}},
		"debugOpts": body{"console": true, "cookies": true, "html": true, "network": true, "screenshot": true},
	})
	f.contains(got.Body,
		`{"data":[{"selector":"h1","results":[{"text":"Red kettle","html":"Red <b>kettle</b>","attributes":[{"name":"id","value":"name"},`,
		`"width":800,"height":30,"top":0,"left":0}]},{"selector":"#absent","results":[],"error":"no element matches the selector"}`,
		`"text":"b"`, `{"selector":"p[","results":[],"error":"the selector is not valid CSS"}`,
		`"console":["stock 3"]`, `"name":"seen","value":"1"`, `"html":"<html>`, `"outbound":[{"url":"`+page, `"status":200`, `"screenshot":"/9j/`)

	var answer struct{ Debug struct{ Cookies []body } }
	if err := json.Unmarshal([]byte(got.Body), &answer); err != nil {
		f.Fatal(err)
	}
	f.equal(f.text(body{"url": f.page("/again", `<body><script>document.body.append(document.cookie)</script>`), "cookies": answer.Debug.Cookies}), "seen=1")
}
