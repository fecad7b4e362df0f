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

// setsContent reports whether a command may be a client's setContent.
func setsContent(command *message) bool {
	return command.Method == "Page.setDocumentContent" || bytes.Contains(command.Params, []byte("document.write("))
}

// carryContent looks at every string, since each client wraps the markup in its own way. Playwright quotes it in the function's source.
func (f *fileURLs) carryContent(params members) {
	inMarkup := func(quoted []byte) []byte { return changedStrings(quoted, f.referencesInHTML) }
	for name, value := range params {
		if name == "functionDeclaration" {
			params[name] = changedStrings(value, inMarkup)
		} else {
			params[name] = inMarkup(value)
		}
	}
}

// changedStrings returns text after change has had the content of each JSON string in it.
func changedStrings(text []byte, change func([]byte) []byte) []byte {
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var before string
		_ = decode(quoted, &before) // or there is nothing to change
		if after := string(change([]byte(before))); after != before {
			return encode(after)
		}
		return quoted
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
