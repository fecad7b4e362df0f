package reader

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxLineText bounds a name, a value or a URL, in characters. Plain text goes on in further lines.
	maxLineText = 2000
	// maxIndent is the depth past which lines are indented no further.
	maxIndent = 50
)

// An Outline is the lines of a snapshot.
type Outline []line

type line struct {
	*item
	depth int
}

func outline(items []*item) Outline { return Outline(nil).add(items, 0) }

func (o Outline) add(items []*item, depth int) Outline {
	for _, it := range items {
		if it.omitted {
			continue
		}
		for it.role == roleText {
			head := Cut(it.name, maxLineText)
			if head == it.name {
				break
			}
			if space := strings.LastIndexByte(head, ' '); space > 0 {
				head = head[:space]
			}
			o, it.name = append(o, line{loose(head)[0], depth}), strings.TrimPrefix(it.name[len(head):], " ")
		}
		o = append(o, line{it, depth}).add(it.children, min(depth+1, maxIndent))
	}
	return o
}

// Write returns the lines from offset on that fit in limit characters, or one if none does, and the offset of the next.
func (o Outline) Write(refs *Refs, offset, limit int) (text string, next int) {
	var lines []string
	for next = offset; next < len(o); next++ {
		written := o[next].write(refs)
		if limit -= utf8.RuneCountInString(written) + 1; limit < 0 && next > offset {
			break
		}
		lines = append(lines, written)
	}
	return strings.Join(lines, "\n"), next
}

func (l line) write(refs *Refs) string {
	text := strings.Repeat("  ", l.depth) + "- " + l.role
	if name := squeeze(l.name); name != "" {
		text += " " + quote(name)
	}
	for _, state := range l.states {
		text += " [" + state + "]"
	}
	if l.in != nil {
		text += " [" + RefPrefix + refs.name(l.in, l.node) + "]"
	}
	if l.value != "" {
		text += " value=" + quote(l.value)
	}
	if l.url != "" {
		text += " url=" + quote(l.url)
	}
	return text
}

// requote gives back the joiners that Persian, Indic scripts and emoji are spelt with. Its first pair passes over an escaped backslash.
var requote = strings.NewReplacer(`\\`, `\\`, `\u200c`, "\u200c", `\u200d`, "\u200d", "["+RefPrefix, `\u005b`+RefPrefix)

// quote keeps a page's text from ending its line or its quotes, and from looking like a ref even to a plain search.
func quote(text string) string {
	kept := Cut(text, maxLineText)
	quoted := requote.Replace(strconv.Quote(kept))
	if kept != text {
		quoted += " [cut]"
	}
	return quoted
}

// Cut keeps the first characters of a text.
func Cut(text string, limit int) string {
	for at := range text {
		if limit--; limit < 0 {
			return text[:at]
		}
	}
	return text
}
