package reader

import (
	"context"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html"
)

// prescanBytes is how far into a file browsers look for its encoding.
const prescanBytes = 1024

const declaration = `<meta charset="utf-8">`

var namesUTF8 = regexp.MustCompile(`(?i)^\s*utf-?8\s*$|charset\s*=\s*["']?utf-?8\b`)

// HTML returns the main frame's markup as it is now, hidden or not.
func (r *Reader) HTML(ctx context.Context) (string, error) {
	var found struct {
		HTML   string `json:"html"`
		Length int    `json:"length"`
	}
	if err := r.writePDF(ctx); err != nil {
		return "", err
	}
	if err := r.top.Run(ctx, sourceScript, &found, MaxCharacters); err != nil {
		return "", err
	}
	if found.Length > MaxCharacters {
		return "", tooLarge(MaxCharacters)
	}
	return DeclareUTF8(found.HTML), nil
}

// DeclareUTF8 has markup say what encoding it is in, so that it still reads right once it is saved to a file.
// It corrects any declaration, and adds one if the markup needs it and has none near enough to its start.
func DeclareUTF8(markup string) string {
	if strings.HasPrefix(markup, "<?xml") {
		return xmlEncoding.ReplaceAllString(markup, "${1}UTF-8")
	}
	var out strings.Builder
	tokens := html.NewTokenizer(strings.NewReader(markup))
	read, copied, place, declared, opening := 0, 0, 0, false, true
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		start := read
		read += len(tokens.Raw())
		raw, _ := tokens.TagName()
		switch name := string(raw); {
		case name == "meta" && kind != html.EndTagToken:
			said, says := charsetOf(tokens)
			if says && !namesUTF8.MatchString(said) {
				out.WriteString(markup[copied:start] + declaration)
				copied = read
			}
			declared, opening = declared || says && out.Len()+read-copied <= prescanBytes, false
		case !opening:
		case kind == html.DoctypeToken, kind == html.StartTagToken && (name == "html" || name == "head"):
			place = read
		case kind == html.EndTagToken && name == "title" && read+len(declaration) <= prescanBytes:
			place, opening = read, false
		case name != "" && name != "title":
			opening = false
		}
	}
	out.WriteString(markup[copied:])
	if markup = out.String(); declared || isASCII(markup) {
		return markup
	}
	if place+len(declaration) > prescanBytes {
		return "\uFEFF" + markup
	}
	return markup[:place] + declaration + markup[place:]
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// charsetOf returns what a meta tag says of the encoding, if it says anything.
func charsetOf(tag *html.Tokenizer) (said string, says bool) {
	attributes := map[string]string{}
	for more := true; more; {
		var name, value []byte
		name, value, more = tag.TagAttr()
		attributes[string(name)] = string(value)
	}
	if said, says = attributes["charset"]; says {
		return said, true
	}
	content := attributes["content"]
	return content, strings.EqualFold(attributes["http-equiv"], "content-type") && strings.Contains(strings.ToLower(content), "charset")
}
