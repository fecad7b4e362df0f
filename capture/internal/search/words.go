package search

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// minIDPart is the shortest word that is looked for in an id. One such as 42 is in many by chance.
const minIDPart = 6

var (
	escapes = regexp.MustCompile(`(%[0-9a-fA-F]{2})+`)
	accents = regexp.MustCompile(`[\x{300}-\x{36f}]`)
)

// Words must all be found, in any order and any case, with or without their accents.
type Words []string

// Split returns the words of a text.
func Split(text string) Words { return strings.Fields(fold(text)) }

func fold(text string) string {
	if utf8.RuneCountInString(text) < len(text) {
		text = norm.NFC.String(accents.ReplaceAllString(norm.NFKD.String(text), ""))
	}
	// This goes through upper case, since a letter such as sigma has two lower ones.
	return strings.ReplaceAll(strings.ToLower(strings.ToUpper(text)), "ß", "ss")
}

// Without returns the words that none of the texts has. An address is also read with its escapes undone.
func (w Words) Without(texts ...string) Words {
	for i := 0; i < len(texts) && len(w) > 0; i++ {
		text := texts[i]
		if strings.Contains(text, "%") {
			text += " " + escapes.ReplaceAllStringFunc(text, unescape)
		}
		text = fold(text)
		w = slices.DeleteFunc(slices.Clone(w), func(word string) bool { return strings.Contains(text, word) })
	}
	return w
}

func unescape(escaped string) string {
	plain, _ := url.PathUnescape(escaped) // escapes matches only what is valid
	return plain
}

func (w Words) withoutID(id string) Words {
	return slices.DeleteFunc(slices.Clone(w), func(word string) bool { return len(word) >= minIDPart && strings.Contains(fold(id), word) })
}
