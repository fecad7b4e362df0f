// Package webfile reads the files that a page is made of: their encoding, and what each refers to.
// It loads nothing itself.
package webfile

import (
	"net/url"
	"regexp"
	"strings"
)

// FormHost is where a page finds the files of its form. No name under .invalid resolves, so what escapes interception reaches nobody.
const FormHost = "files.invalid"

// A Kind is what a file is loaded as, in the words of rejectResourceTypes.
type Kind string

// The kinds.
const (
	Document   Kind = "document"
	Font       Kind = "font"
	Image      Kind = "image"
	Media      Kind = "media"
	Script     Kind = "script"
	Stylesheet Kind = "stylesheet"
	// Other is a file that SVG takes a shape from, or data that is preloaded.
	Other Kind = "other"
)

// Preload is the Element of a link that only loads a file ahead of its use. What the visitor returns for it is dropped.
const Preload = "preload"

// A Reference is a place where a file names another that a browser loads.
type Reference struct {
	Text    string   // as it is written
	URL     *url.URL // resolved; empty if Text is no URL
	Kind    Kind
	Element string // that has it; empty in CSS and JavaScript
}

// A Visitor returns what is to stand in a reference's place: the rules of a [Stylesheet], and a URL for any other kind.
// A [Font] with no URL is left out of its face's sources.
type Visitor func(Reference) string

var (
	// Browsers take all of these, and Go's parser doesn't.
	looseURL    = strings.NewReplacer(`\`, "/", "\t", "", "\r", "", "\n", "")
	percentSign = regexp.MustCompile(`%([[:xdigit:]]{2})?`)
)

// Resolve reads a URL as leniently as a browser does. The result is empty if text is no URL.
func Resolve(base *url.URL, text string) *url.URL {
	text = percentSign.ReplaceAllStringFunc(looseURL.Replace(text), func(escape string) string {
		if escape == "%" {
			return "%25"
		}
		return escape
	})
	resolved, err := base.Parse(text)
	if err != nil {
		return new(url.URL)
	}
	return resolved
}

// A scan is the reading of one file.
type scan struct {
	base  *url.URL
	visit Visitor
	depth int // of srcdoc attributes
}

// refer leaves alone what names no other file.
func (s scan) refer(text string, kind Kind, element string) string {
	text = strings.TrimSpace(text)
	switch {
	case text != "" && text[0] != '#':
		return s.visit(Reference{text, Resolve(s.base, text), kind, element})
	case kind == Stylesheet:
		return ""
	default:
		return text
	}
}

var moduleImport = regexp.MustCompile(`\b(?:from|import)\s*\(?\s*["'](\.{0,2}/[^"'\n]+)["']`)

// Imports visits the modules that JavaScript imports by a literal path. It may take a comment for one.
func Imports(source string, base *url.URL, visit Visitor) {
	for _, match := range moduleImport.FindAllStringSubmatch(source, -1) {
		scan{base: base, visit: visit}.refer(match[1], Script, "")
	}
}
