package render

import (
	"errors"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/capture/internal/reader"
)

func TestAShortPageCannotAskForEndlessMarkdown(t *testing.T) {
	for name, page := range map[string]string{
		"wide cells":   "<table><tr>" + strings.Repeat("<td colspan=1000>", 2000),
		"tall cells":   "<table><tr>" + strings.Repeat("<td rowspan=9999>", 3000) + strings.Repeat("<tr>", 3000),
		"ragged rows":  "<table><tr>" + strings.Repeat("<td>a", 3000) + strings.Repeat("<tr><td>a", 3000),
		"quoted lines": strings.Repeat("<blockquote>", 400) + "<pre>" + strings.Repeat("a\n", 100_000),
		"listed lines": strings.Repeat("<ol start=999999999999><li>", 200) + "<pre>" + strings.Repeat("a\n", 100_000),
	} {
		if _, _, err := (&Content{Format: "markdown"}).convert(t.Context(), reader.Markup{HTML: page}); !errors.Is(err, errTooHeavy) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestSpansReachAsFarAsInABrowser(t *testing.T) {
	page := reader.Markup{HTML: "<table><tr><td rowspan=2000000000>a<td>b<tr><td colspan=2000000000>c</table>"}
	_, body, err := (&Content{Format: "markdown"}).convert(t.Context(), page)
	lines := strings.Split(string(body), "\n")
	if err != nil || len(lines) != 3 || strings.Count(lines[2], "|") != maxColumnSpan+2 {
		t.Errorf("got %d lines, %v: %.100s", len(lines), err, body)
	}
}

func TestALongTableMayHaveARowThatSpansAllTheWay(t *testing.T) {
	page := reader.Markup{HTML: "<table>" + strings.Repeat("<tr><td>a<td>b<td>c", 2500) + "<tr><td colspan=999>total</table>"}
	_, body, err := (&Content{Format: "markdown"}).convert(t.Context(), page)
	if end := "| a | b | c |\n| total |  |  |"; err != nil || !strings.HasSuffix(string(body), end) {
		t.Errorf("got %v and %d bytes: %.100s", err, len(body), body)
	}
}

func FuzzConvert(f *testing.F) {
	for _, seed := range []string{
		`<title>A - b</title><article><h1>A</h1><p>Some <b>text</b>, <a href="/x">a<br>link</a>.<img src=a srcset="b 2x"></p><noscript><img src=c></noscript></article>`,
		`<table><caption>a<thead><tr><th align=left colspan=2>b<tbody><tr><td rowspan=3>c<td><svg><td><td>d</table>`,
		"<ol start=-1><li><blockquote><pre><code class=language-go>```\n</code></pre><ul><li><s>a</s><hr></ol>",
		`<script type="application/ld+json">{"@context":"https://schema.org","@type":"Article","author":[null]}</script><meta property=og:title content=a>`,
		strings.Repeat("<div>", 600),
	} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, page string, choice uint8) {
		c := &Content{Format: []string{"markdown", "text", "html"}[choice%3], Article: choice > 0}
		if _, body, _ := c.convert(t.Context(), reader.Markup{HTML: page, Base: "http://a.test/"}); len(body) > maxWeight {
			t.Errorf("%d bytes became %d", len(page), len(body))
		}
	})
}
