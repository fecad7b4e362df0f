package reader

import (
	"context"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
)

// A Wish narrows what is read. The zero value is all of the page.
type Wish struct {
	// Include and Ignore are selectors, which reach into frames.
	Include []string `json:"include"`
	Ignore  []string `json:"ignore"`
	// Untyped leaves out the values of fields that can be typed over.
	Untyped bool `json:"untyped"`
	// Vacant is the text of an empty cell.
	Vacant string `json:"vacant"`
}

// A Text is what a page says.
type Text struct {
	Text string
	// Unmatched are the selectors of Include that gave no text, and those of Ignore that matched nothing.
	Unmatched []string
	// Worded and Pictured say whether the page shows any text and any picture, included or not.
	Worded, Pictured bool
	// Frames counts those that came whole from a site and gave some of Text. Empty are those whose site sent a blank page.
	Frames int
	Empty  []Part
}

// A pass is one reading of a page and its frames.
type pass struct {
	Wish
	Markup bool `json:"markup"`
	Most   int  `json:"most"`

	*findings `json:"-"`
}

type findings struct {
	length           int
	matched          bool
	gave, ignored    []int
	worded, pictured bool
	frames           int
	empty            []Part
	head, base       string
}

// A Passage is text as walk.mjs returns it, with a mark in the place of each frame.
type Passage struct {
	Text   string   `json:"text"`
	Frames []holder `json:"frames"`
}

// Text returns what the page says. A file such as JSON says what its site sent, and a PDF what is printed in it.
// It is an error if Include is not empty and nothing matches it.
func (r *Reader) Text(ctx context.Context, wish Wish) (Text, error) {
	p := pass{Wish: wish, Most: MaxCharacters, findings: new(findings)}
	if err := r.writePDF(ctx); err != nil {
		return Text{}, err
	}
	text, err := r.top.read(ctx, p)
	if err == nil && len(wish.Include) > 0 && !p.matched {
		err = fault.NoElement.Errorf("nothing on the page matches %.200q; check the selectors", wish.Include)
	}
	return Text{text, append(others(wish.Include, p.gave), others(wish.Ignore, p.ignored)...), p.worded, p.pictured, p.frames, p.empty}, err
}

func others(selectors []string, indexes []int) (rest []string) {
	for i, selector := range selectors {
		if !slices.Contains(indexes, i) {
			rest = append(rest, selector)
		}
	}
	return rest
}

// Markup is what a page shows, as plain HTML with absolute addresses. It is for making Markdown or an article of.
type Markup struct {
	HTML string
	Base string
}

// Markup fails if there would be more than most characters.
func (r *Reader) Markup(ctx context.Context, most int) (Markup, error) {
	p := pass{Markup: true, Most: most, findings: new(findings)}
	body, err := r.top.read(ctx, p)
	if err == nil && len(p.head) > most {
		p.head = ""
	}
	return Markup{"<!DOCTYPE html><html>" + p.head + "<body>" + body, p.base}, err
}

func (v *view) read(ctx context.Context, p pass) (string, error) {
	var found struct {
		about
		Passage
		Over     bool   `json:"over"`
		Matched  bool   `json:"matched"`
		Gave     []int  `json:"gave"`
		Ignored  []int  `json:"ignored"`
		Worded   bool   `json:"worded"`
		Pictured bool   `json:"pictured"`
		Head     string `json:"head"`
		Base     string `json:"base"`
	}
	isPDF := v.Delivery().PDF != nil
	if !isPDF || len(p.Include)+len(p.Ignore) > 0 {
		if err := v.learnNames(ctx, slices.Concat(p.Include, p.Ignore)...); err != nil {
			return "", err
		}
		if err := v.Run(ctx, readScript, &found, p); err != nil {
			return "", err
		}
		v.about = found.about
	}
	if (isPDF || found.File) && len(p.Include) == 0 && len(found.Ignored) == 0 {
		return v.readFile(ctx, p)
	}
	if p.length += len([]rune(found.Text)); found.Over || p.length > p.Most {
		return "", tooLarge(p.Most)
	}
	p.gave, p.ignored = append(p.gave, found.Gave...), append(p.ignored, found.Ignored...)
	p.matched, p.worded, p.pictured = p.matched || found.Matched, p.worded || found.Worded, p.pictured || found.Pictured
	if v == v.reader.top {
		p.head, p.base = found.Head, found.Base
	} else if v.delivered && !found.Worded && !found.Pictured {
		p.empty = append(p.empty, Part{v.about.URL, "it is empty"})
	}
	return v.fill(ctx, found.Passage, p.Markup, func(child *view, h holder) (string, error) {
		within := p
		if len(h.Under) > 0 {
			within.Include = nil
		}
		text, err := child.read(ctx, within)
		if strings.TrimSpace(text) != "" {
			if p.gave = append(p.gave, h.Under...); child.delivered {
				p.frames++
			}
		}
		return text, err
	})
}

func (v *view) readFile(ctx context.Context, p pass) (string, error) {
	text, err := v.fileText(ctx)
	if p.length += len([]rune(text)); err == nil && p.length > p.Most {
		err = tooLarge(p.Most)
	}
	if p.worded = p.worded || strings.TrimSpace(text) != ""; p.Markup {
		text = "<pre>" + html.EscapeString(text) + "</pre>"
	}
	return strings.ReplaceAll(text, "\x00", "\uFFFD"), err
}

// Complete returns the text of a passage from the main frame, with that of its frames in place.
func (r *Reader) Complete(ctx context.Context, passage Passage) (string, error) {
	return r.top.complete(ctx, passage)
}

func (v *view) complete(ctx context.Context, passage Passage) (string, error) {
	return v.fill(ctx, passage, false, func(child *view, _ holder) (string, error) {
		if child.whole != nil {
			return *child.whole, nil
		}
		text, err := child.read(ctx, pass{Most: MaxCharacters, findings: new(findings)})
		child.whole = &text
		return text, err
	})
}

// mark matches a frame's, with the line ends that follow it. One at the end of a text that was cut may have no end.
var mark = regexp.MustCompile("\x00([0-9]*)(?:\x00|$)(\n*)")

// fill replaces each frame's mark with what read makes of that frame.
func (v *view) fill(ctx context.Context, passage Passage, markup bool, read func(*view, holder) (string, error)) (string, error) {
	if len(passage.Frames) == 0 {
		return passage.Text, nil
	}
	if err := v.enter(ctx, passage.Frames); err != nil {
		return "", err
	}
	texts := map[string]string{}
	for _, h := range passage.Frames {
		if child := v.children[h.Index]; child != nil {
			text, err := read(child, h)
			if err := child.excuse(ctx, err); err != nil {
				return "", err
			}
			texts[strconv.Itoa(h.Index)] = strings.Trim(text, "\n")
		}
	}
	filled := mark.ReplaceAllStringFunc(passage.Text, func(written string) string {
		parts := mark.FindStringSubmatch(written)
		switch text := texts[parts[1]]; {
		case text == "":
			return ""
		case markup:
			return "<div>" + text + "</div>"
		default:
			return text + parts[2]
		}
	})
	return strings.TrimRight(filled, "\n"), nil
}
