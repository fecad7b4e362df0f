package webfile

import (
	"bytes"
	"regexp"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding returns that of an HTML file, and its name. What is valid as UTF-8 is that, whatever
// it declares. Anything else goes by its byte order mark or its meta tag, or is windows-1252.
func Encoding(data []byte) (encoding.Encoding, string) {
	if utf8.Valid(data) {
		return unicode.UTF8, "utf-8"
	}
	found, name, certain := charset.DetermineEncoding(data, "")
	if tag := charsetTag(data); !certain && tag != nil {
		found, name, _ = charset.DetermineEncoding(tag, "")
	}
	return found, name
}

var (
	headElements = []string{"html", "head", "title", "base", "link", "meta", "script", "noscript", "style", "object"}
	namesCharset = regexp.MustCompile(`(?i)charset\s*=`)
)

// charsetTag returns the first meta tag of the head that names one. Chrome looks through all of the head, and the standard only through 1,024 bytes.
func charsetTag(data []byte) []byte {
	tokens := html.NewTokenizer(bytes.NewReader(data))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind != html.StartTagToken && kind != html.SelfClosingTagToken {
			continue
		}
		switch name, _ := tokens.TagName(); {
		case !slices.Contains(headElements, string(name)):
			return nil
		case string(name) == "meta" && namesCharset.Match(tokens.Raw()):
			return tokens.Raw()
		}
	}
	return nil
}

// Text decodes a file by its [Encoding], without any byte order mark.
func Text(data []byte) string {
	found, _ := Encoding(data)
	text, _, _ := transform.Bytes(unicode.BOMOverride(found.NewDecoder()), data) // a bad byte is replaced, and is no error
	return string(text)
}
