package operator

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
)

// misleads reports whether r can command a terminal, or move the text around it.
func misleads(r rune) bool {
	return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain makes a stranger's text safe for a terminal. It keeps line ends.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if misleads(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PlainLine is [Plain] for text that must keep to one line, or to one cell of a table.
func PlainLine(text string) string { return Plain(strings.Join(strings.Fields(text), " ")) }

// plainJSON is [Plain] for a node's answer, whose value stays the same. JSON itself escapes only the controls below a space.
func plainJSON(answer []byte) []byte {
	var plain bytes.Buffer
	for _, r := range string(answer) {
		if r > ' ' && misleads(r) {
			fmt.Fprintf(&plain, `\u%04x`, r)
		} else {
			plain.WriteRune(r)
		}
	}
	return plain.Bytes()
}

// shorten cuts text to so many characters, the last of which then shows the cut.
func shorten(text string, most int) string {
	if characters := []rune(text); len(characters) > most {
		return string(characters[:most-1]) + "…"
	}
	return text
}
