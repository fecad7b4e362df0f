// Package selector finds a malformed selector without a browser, for work that is stored now and done later.
//
// It knows the forms that the reader's select.mjs takes. Where Chrome's rules are finer than these, a selector passes.
package selector

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxBytes bounds what is checked, and so the depth of its brackets. A longer selector passes.
const maxBytes = 10_000

var (
	prefixed = regexp.MustCompile(`(?s)^(css=|(?:xpath|text|pierce|aria)[=/])(.*)$`)
	barePath = regexp.MustCompile(`^\(*/`)
	comment  = regexp.MustCompile(`^\(*/\*.*\*/\s*\w`)

	word = regexp.MustCompile(`(?s)^(?:\\.|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'|::-p-\w+\(|>>>>?|.)`)
	// argument runs to the end of a ::-p- form. Bare text may have an apostrophe that nothing closes.
	argument = regexp.MustCompile(`(?s)^(?:\s*(?:"((?:\\.|[^\\"])*)"|'((?:\\.|[^\\'])*)')\s*\)|((?:\\.|\((?:[^()]|\([^()]*\))*\)|[^\\()])*)\))`)
	escaped  = regexp.MustCompile(`(?s)\\(.)`)
)

// Check says what is wrong with a selector, if anything is.
func Check(selector string) error {
	switch parts := prefixed.FindStringSubmatch(selector); {
	case len(selector) > maxBytes:
		return nil
	case parts != nil:
		return checkKind(parts[1][:len(parts[1])-1], parts[2])
	case barePath.MatchString(selector) && !comment.MatchString(selector):
		return checkPath(selector)
	case strings.Contains(selector, "::-p-"), strings.Contains(selector, ">>>"):
		return checkSteps(selector)
	default:
		return checkCSS(selector)
	}
}

func checkKind(kind, argument string) error {
	switch kind {
	case "css", "pierce":
		return checkCSS(argument)
	case "xpath":
		return checkPath(argument)
	case "text", "aria":
		return nil
	default:
		return fmt.Errorf("there is no ::-p-%.40s", kind)
	}
}

// checkSteps checks each of Puppeteer's additions, and the CSS between them.
func checkSteps(rest string) error {
	var css strings.Builder
	var problems []error
	endStep := func(next string) {
		if step := strings.TrimSpace(css.String()); step != "" {
			if strings.ContainsAny(step[len(step)-1:], ">+~") {
				step += " *"
			}
			problems = append(problems, checkCSS(step))
		}
		css.Reset()
		css.WriteString(next)
	}
	for depth := 0; rest != ""; {
		next := word.FindString(rest)
		switch rest = rest[len(next):]; {
		case depth == 0 && (next == "," || strings.HasPrefix(next, ">>>")):
			endStep("")
		case depth == 0 && strings.HasPrefix(next, "::-p-"):
			found := argument.FindStringSubmatch(rest)
			if found == nil {
				return fmt.Errorf("%.40s is not closed", next)
			}
			endStep(":scope") // what follows goes on from the element found
			kind := strings.TrimSuffix(strings.TrimPrefix(next, "::-p-"), "(")
			problems = append(problems, checkKind(kind, escaped.ReplaceAllString(strings.Join(found[1:], ""), "$1")))
			rest = rest[len(found[0]):]
		default:
			switch css.WriteString(next); next {
			case "(", "[":
				depth++
			case ")", "]":
				depth--
			}
		}
	}
	endStep("")
	return cmp.Or(problems...)
}

// tokens are what is left to read of a selector. The empty one stands for its end.
type tokens []string

func (t *tokens) peek() string {
	if len(*t) == 0 {
		return ""
	}
	return (*t)[0]
}

func (t *tokens) next() string {
	token := t.peek()
	*t = (*t)[min(1, len(*t)):]
	return token
}

// take reads the next token if it is one of these.
func (t *tokens) take(wanted ...string) bool {
	found := slices.Contains(wanted, t.peek())
	if found {
		t.next()
	}
	return found
}

func unexpected(token string) error {
	if token == "" {
		return errors.New("it ends too soon")
	}
	return fmt.Errorf("%.40q is out of place", token)
}
