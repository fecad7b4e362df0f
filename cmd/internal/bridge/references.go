package bridge

import (
	"bytes"
	"net/url"
	"regexp"
	"slices"

	"golang.org/x/net/html"

	"github.com/browserpool/browserpool/internal/webfile"
)

// fileReference is the start of a file: URL in an attribute that loads or links, in url() or after @import.
var fileReference = regexp.MustCompile(`(?i)((?:\s(?:src|srcset|href|xlink:href|poster|data|background)\s*=|url\(|@import)\s*["']?\s*)file://(?:localhost)?/`)

// references leads absolute file: URLs to the origin, since Chrome lets only a real file's page load them.
func (f *fileURLs) references(text []byte) []byte {
	return fileReference.ReplaceAll(text, []byte("${1}"+f.origin+"/"))
}

// referencesInHTML changes tags and styles, and leaves text and scripts as they are.
func (f *fileURLs) referencesInHTML(markup []byte) []byte {
	if !fileReference.Match(markup) {
		return markup
	}
	var out []byte
	tokens, inStyle := html.NewTokenizer(bytes.NewReader(markup)), false
	for {
		kind := tokens.Next()
		isTag := kind == html.StartTagToken || kind == html.SelfClosingTagToken
		if isTag || inStyle {
			out = append(out, f.references(tokens.Raw())...)
		} else {
			out = append(out, tokens.Raw()...)
		}
		if kind == html.ErrorToken {
			return out
		}
		name, _ := tokens.TagName()
		inStyle = isTag && string(name) == "style"
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// carryContent is for a client's setContent, which is Page.setDocumentContent or a call of document.write.
// Each client wraps the markup in its own way, so every string is looked at.
func (f *fileURLs) carryContent(command *message) {
	if !f.used.Load() || command.Method != "Page.setDocumentContent" && !bytes.Contains(command.Params, []byte("document.write(")) {
		return
	}
	command.Params = jsonString.ReplaceAllFunc(command.Params, func(quoted []byte) []byte {
		var markup string
		if decode(quoted, &markup) != nil || !fileReference.MatchString(markup) {
			return quoted
		}
		return encode(string(f.referencesInHTML([]byte(markup))))
	})
}

// refersTo reports whether a tag in a page's markup links to a file, or loads it.
func refersTo(markup []byte, page *url.URL, path string) bool {
	leads := func(a html.Attribute) bool {
		if a.Key != "href" && a.Key != "src" && a.Key != "data" {
			return false
		}
		to, err := pathOf(webfile.Resolve(page, a.Val).String())
		return err == nil && to == path
	}
	for tokens := html.NewTokenizer(bytes.NewReader(markup)); tokens.Next() != html.ErrorToken; {
		if slices.ContainsFunc(tokens.Token().Attr, leads) {
			return true
		}
	}
	return false
}
