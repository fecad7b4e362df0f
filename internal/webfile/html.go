package webfile

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// loaded gives the kind of file that each element's attributes load.
var loaded = map[string]map[string]Kind{
	"img": {"src": Image, "srcset": Image}, "source": {"src": Media, "srcset": Image}, "input": {"src": Image},
	"image": {"href": Image, "xlink:href": Image}, "feimage": {"href": Image, "xlink:href": Image}, "use": {"href": Other, "xlink:href": Other},
	"body": {"background": Image}, "table": {"background": Image}, "td": {"background": Image}, "th": {"background": Image},
	"video": {"src": Media, "poster": Image}, "audio": {"src": Media}, "track": {"src": Media}, "script": {"src": Script},
	"iframe": {"src": Document}, "frame": {"src": Document}, "embed": {"src": Document}, "object": {"data": Document},
}

// preloaded gives the kind of file for each value of a link's as.
var preloaded = map[string]Kind{"style": Stylesheet, "script": Script, "font": Font, "image": Image, "fetch": Other, "track": Media}

// maxDepth is how many srcdoc attributes within each other are read.
const maxDepth = 4

var (
	// candidate is an image of a srcset. Its URL may have commas, though not at its end.
	candidate = regexp.MustCompile(`([^\s,](?:\S*[^\s,])?)(\s[^,]*)?`)
	styleEnd  = regexp.MustCompile(`(?i)</(style)`)
)

// HTML visits the references of markup, which may be SVG, and of the styles and scripts in it. It returns the
// markup with what visit puts in their places. That loads nothing later: it has no links, and no lazy images.
func HTML(markup string, base *url.URL, visit Visitor) string {
	return (&scan{base: base, visit: visit}).html(markup)
}

func (s *scan) html(markup string) string {
	var out strings.Builder
	var inside string
	tokens := html.NewTokenizer(strings.NewReader(markup))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		text, after := string(tokens.Raw()), inside
		inside = ""
		switch {
		case kind == html.StartTagToken, kind == html.SelfClosingTagToken:
			tag := tokens.Token()
			if inside = tag.Data; inside == "noscript" || kind == html.SelfClosingTagToken {
				tokens.NextIsNotRawText()
			}
			text = s.tag(tag)
		case kind == html.TextToken && after == "style":
			text = styleText(s.css(text))
		case kind == html.TextToken && after == "script":
			Imports(text, s.base, s.visit)
		}
		out.WriteString(text)
	}
	return out.String()
}

// styleText keeps rules from ending the element that holds them.
func styleText(rules string) string { return styleEnd.ReplaceAllString(rules, `<\/$1`) }

func (s *scan) tag(tag html.Token) string {
	value := func(name string) string {
		if i := slices.IndexFunc(tag.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
			return tag.Attr[i].Val
		}
		return ""
	}
	switch tag.Data {
	case "base":
		s.base = Resolve(s.base, value("href"))
	case "link":
		rel, as := strings.Fields(strings.ToLower(value("rel"))), strings.ToLower(value("as"))
		// A preload whose handler makes it a sheet is a common way to load one without waiting.
		if slices.Contains(rel, "stylesheet") && !slices.Contains(rel, "alternate") || as == "style" && strings.Contains(value("onload"), "stylesheet") {
			return "<style>" + styleText(underMedia(value("media"), s.refer(value("href"), Stylesheet, tag.Data))) + "</style>"
		}
		if slices.Contains(rel, "modulepreload") {
			s.refer(value("href"), Script, Preload)
		} else if slices.Contains(rel, "preload") && preloaded[as] != "" {
			s.refer(value("href"), preloaded[as], Preload)
		}
		return ""
	}
	tag.Attr = slices.DeleteFunc(tag.Attr, func(a html.Attribute) bool { return a.Key == "loading" })
	for i := range tag.Attr {
		attribute := &tag.Attr[i]
		switch kind := loaded[tag.Data][attribute.Key]; {
		case attribute.Key == "style":
			attribute.Val = s.css(attribute.Val)
		case attribute.Key == "srcdoc" && s.depth < maxDepth:
			attribute.Val = (&scan{s.base, s.visit, s.depth + 1}).html(attribute.Val)
		case kind == "":
		case attribute.Key == "srcset":
			var images []string
			for _, parts := range candidate.FindAllStringSubmatch(attribute.Val, -1) {
				images = append(images, s.refer(parts[1], kind, tag.Data)+parts[2])
			}
			attribute.Val = strings.Join(images, ", ")
		default:
			attribute.Val = s.refer(attribute.Val, kind, tag.Data)
		}
	}
	return tag.String()
}
