package render

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// form sends parts as curl does, which escapes no backslash. Each is a name, a filename and the content.
func (f fixture) form(route string, parts ...[3]string) harness.Response {
	var form bytes.Buffer
	for _, part := range parts {
		fmt.Fprintf(&form, "--edge\r\nContent-Disposition: form-data; name=\"%s\"", part[0])
		if part[1] != "" {
			fmt.Fprintf(&form, "; filename=\"%s\"\r\nContent-Type: application/octet-stream", part[1])
		}
		fmt.Fprintf(&form, "\r\n\r\n%s\r\n", part[2])
	}
	form.WriteString("--edge--\r\n")
	request := f.node.Request(http.MethodPost, route, &form)
	request.Header.Set("Content-Type", "multipart/form-data; boundary=edge")
	return harness.Do(f, request)
}

func testForm(f fixture) {
	f.run("has the page's files", func(f fixture) {
		got := f.form("/pdf",
			[3]string{"body", "", `{"failedResources":"list","options":{"printBackground":true,"displayHeaderFooter":true,"margin":{"top":90},"headerTemplate":"<img src=head.png>"}}`},
			[3]string{"files", "invoice.html", `<!doctype html><link rel=stylesheet href=css/a.css?v=2><script type=module src=a.js></script><p>text
				<img src="img/größe 1%.png"><img src=../up.png><img src=IMG\win.png><img src=a.svg><img src=gone.png><img src=` + f.file("/far", "image/png", picture(41)) + `>`},
			[3]string{"css/a.css", "a.css", `@import "b.css"; p{font-family:F;background:url(../back.png) no-repeat}`},
			[3]string{"files", "css/b.css", `@font-face{font-family:F;src:url(/f.ttf)}`},
			[3]string{"files", "a.js", `import {src} from "./lib/b.mjs"; document.body.append(Object.assign(new Image(), {src}))`},
			[3]string{"files", "./lib/b.mjs", `export const src = "module.png"`},
			[3]string{"files", "a.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>`},
			[3]string{"files", "f.ttf", font}, [3]string{"files", "back.png", picture(42)}, [3]string{"files", "img/gro\u0308ße 1%.png", picture(43)},
			[3]string{"files", "../up.png", picture(44)}, [3]string{"files", `img\win.png`, picture(45)}, [3]string{"files", "module.png", picture(46)},
			[3]string{"files", "head.png", picture(47)})
		f.failed(got, "image /gone.png 404")
		f.contains(got.Body, fontName, pictured(41), pictured(42), pictured(43), pictured(44), pictured(45), pictured(46), pictured(47))
	})
	f.run("is read as it was saved", func(f fixture) {
		for _, saved := range []string{"Z\xfcrich", "\ufeffZürich", "\xff\xfeZ\x00\xfc\x00r\x00i\x00c\x00h\x00", strings.Repeat(" ", 2000) + "Zürich",
			"<!--" + strings.Repeat(" ", 1200) + "--><meta charset=macintosh>Z\x9frich"} {
			got := f.form("/content", [3]string{"files", "index.html", saved}, [3]string{"files", "other.html", ""}, [3]string{"body", "a.json", "\ufeff" + `{"format":"text"}`})
			f.equal(got.Body, "Zürich")
		}
	})
	f.run("is refused by what is wrong", func(f fixture) {
		page := [3]string{"files", "a.html", "a"}
		f.expectFailure(f.form("/pdf", page, [3]string{"files", "b.html", "b"}), 400, "bad_request", "2 HTML files", `"page"`)
		f.expectFailure(f.form("/pdf", [3]string{"page", "a.html", ""}), 400, "bad_request", "is empty")
		f.expectFailure(f.form("/pdf", page, page), 400, "bad_request", `"a.html"`)
		f.expectFailure(f.form("/pdf", page, [3]string{"landscape", "", "true"}), 400, "bad_request", `"landscape"`, `"body"`)
		f.expectFailure(f.form("/pdf", page, [3]string{"body", "", `{"url":"http://a.test/"}`}), 400, "bad_request", `"url"`)
		f.expectFailure(f.form("/pdf", page, [3]string{"files", "a.png", strings.Repeat("x", 32<<20)}), 413, "body_too_large", "32 MiB")
	})
	f.contains(f.node.Get("/openapi.json"), `"multipart/form-data":{"encoding":{"body":`)
}

func testCommandBringsThePagesFiles(f fixture) {
	root := f.TempDir()
	for name, content := range map[string]string{
		"in/invoice.html": "<link rel=stylesheet href=css/a.css><p>text<img srcset='gr\xf6\xdfe%201.png 1x'><img src=../up.png><img src=link.png><img src=gone.png?key=hunter2>" +
			`<link rel=preload as=style href=late.css onload="rel = 'stylesheet'"><iframe srcdoc="<img src=framed.png>"></iframe>` +
			`<img src=up.png><img src=/in/top.png><video preload=none src=film.mp4></video>` +
			`<script>const image = new Image(); image.src = "unnamed" + ".png"; document.body.append(image)</script>`,
		"in/css/a.css": `@import "b.css"; p{font-family:F}`, "in/css/b.css": `@import "a.css"; @font-face{font-family:F;src:url(../f.ttf)}`,
		"in/f.ttf": font, "in/größe 1.png": picture(51), "up.png": picture(52), "in/unnamed.png": picture(53),
		"in/late.css": `p::after{content:url(late.png)}`, "in/late.png": picture(54), "in/framed.png": picture(55), "in/up.png": picture(56),
		"in/in/top.png": picture(57), "in/top.png": picture(57), "in/film.mp4": "", "alone.html": `<a href=terms.pdf>terms</a><script>fetch("data.json")</script>`,
	} {
		path := filepath.Join(root, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			f.Fatal(err)
		}
	}
	if err := cmp.Or(os.Symlink("../up.png", filepath.Join(root, "in/link.png")), os.Truncate(filepath.Join(root, "in/film.mp4"), 33<<20)); err != nil {
		f.Fatal(err)
	}
	page := filepath.Join(root, "in/invoice.html")
	command := f.command(page, "--url", f.node.URL(), "-f", "pdf")
	f.equal(command.Wait(), 0)
	f.contains(command.Stdout(), fontName, pictured(51), pictured(54), pictured(55), pictured(56), pictured(57))
	f.lacks(command.Stdout()+command.Stderr(), pictured(52), pictured(53), "hunter2")
	f.contains(command.Stderr(), "up.png is outside", "--root", "link.png is not sent", "film.mp4 is not sent", "/up.png: status 404", "4 of the page's resources did not load", "/gone.png: status 404")

	command = f.command(page, "--url", f.node.URL(), "-f", "pdf", "--root", root)
	f.equal(command.Wait(), 0)
	f.contains(command.Stdout(), fontName, pictured(51), pictured(52))

	command = f.command(filepath.Join(root, "alone.html"), "--url", f.node.URL(), "-f", "md")
	f.equal(command.Wait(), 0)
	f.equal(command.Stdout(), "[terms](terms.pdf)")
	f.contains(command.Stderr(), "/data.json: status 404")

	if err := os.Truncate(page, 32<<20+1); err != nil {
		f.Fatal(err)
	}
	command = f.command(page, "--url", f.node.URL())
	f.equal(command.Wait(), 1)
	f.contains(command.Stderr(), "invoice.html is over 32 MiB")
}
