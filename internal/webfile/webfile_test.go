package webfile

import (
	"net/url"
	"strings"
	"testing"
)

var base = &url.URL{Scheme: "http", Host: "a.test", Path: "/in/page.html"}

func TestEachReferenceIsFoundAndNothingElse(t *testing.T) {
	for markup, want := range map[string]string{
		`<IMG SRC=" img\a b.png?v=1&amp;w#x "><img src=100%.png><img src=""><a href=b.html>`:                  "image /in/img/a b.png; image /in/100%.png",
		`<img srcset="a,1.png 1x,b.png 2x, c.png, ../d.png 640w">`:                                            "image /in/a,1.png; image /in/b.png; image /in/c.png; image /d.png",
		`<link rel="icon" href=i.ico><link rel=Stylesheet href=/s.css><!-- <img src=no.png> -->`:              "stylesheet /s.css",
		`<style>@import "a.css" print; @IMPORT url( 'b.css' ); /* url(no.png) */ p{content:"url(n)"}`:         "stylesheet /in/a.css; stylesheet /in/b.css",
		`<style>@namespace url(x); @font-face{font-family:F;src:url(f\ 1.ttf)} p{mask:URL(\e9 .svg)}`:         "font /in/f 1.ttf; image /in/é.svg",
		`<p style="fill:url(#a);background:image-set('a.png' type('image/png'), url(b.png) 2x)">`:             "image /in/a.png; image /in/b.png",
		`<base href=../x/><svg><title/><use xlink:href="s.svg#a"/><use href="#b"/></svg>`:                     "other /x/s.svg",
		`<script type=module>import a from "./a.js"; import "lit"; import('../b.js')</script>`:                "script /in/a.js; script /b.js",
		`<link rel=preload as=style href=a.css><link rel=modulepreload href=a.js><link rel=prefetch href=no>`: "stylesheet /in/a.css; script /in/a.js",
		`<iframe srcdoc="<base href=/x/><img src=&quot;a.png&quot;>"></iframe><img src=b.png>`:                "image /x/a.png; image /in/b.png",
		`<noscript><img src=a.png></noscript><textarea><img src=no.png></textarea>`:                           "image /in/a.png",
	} {
		var found []string
		HTML(markup, base, func(r Reference) string { found = append(found, string(r.Kind)+" "+r.URL.Path); return "" })
		if got := strings.Join(found, "; "); got != want {
			t.Errorf("%s\n got %s\nwant %s", markup, got, want)
		}
	}
}

func TestSheetsAreInlinedUnderTheirConditions(t *testing.T) {
	got := HTML(`<link rel=preload href=a><link rel=stylesheet media=print href=a><style>@import "a" layer(x) supports(top:0) (width>1px);</style><img loading=lazy src=a>`,
		base, func(r Reference) string { return map[Kind]string{Stylesheet: "</style>", Image: `"`}[r.Kind] })
	want := `<style>@media print{<\/style>}</style><style>@media (width>1px){@supports (top:0){@layer x{<\/style>}}}</style><img src="&#34;">`
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestTextIsReadHoweverItWasSaved(t *testing.T) {
	padding := strings.Repeat(" ", 2000)
	for saved, want := range map[string]string{
		"Z\xfcrich \x80": "Zürich €", "\ufeffZürich": "Zürich", "\xff\xfeZ\x00\xfc\x00": "Zü", padding + "Zürich": padding + "Zürich",
		"<!--" + padding + "--><meta charset=koi8-r>\xc4\xc1": "<!--" + padding + "--><meta charset=koi8-r>да",
		"<meta charset=koi8-r>\xc4\xc1":                       "<meta charset=koi8-r>да", "<meta charset=latin1>Zürich": "<meta charset=latin1>Zürich",
	} {
		if got := Text([]byte(saved)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
