package webfile

import (
	"unicode/utf8"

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
	found, name, _ := charset.DetermineEncoding(data, "")
	return found, name
}

// Text decodes a file by its [Encoding], without any byte order mark.
func Text(data []byte) string {
	found, _ := Encoding(data)
	text, _, _ := transform.Bytes(unicode.BOMOverride(found.NewDecoder()), data) // a bad byte is replaced, and is no error
	return string(text)
}
