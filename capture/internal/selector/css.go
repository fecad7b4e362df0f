package selector

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	cssEscape = `\\(?:[[:xdigit:]]{1,6}\s?|[^\n]|$)`
	cssLetter = `(?:[\w-]|[^\x01-\x7f]|` + cssEscape + `)`
	cssName   = `(?:--|-?(?:[a-zA-Z_]|[^\x01-\x7f]|` + cssEscape + `))` + cssLetter + `*`
	cssString = `"(?:\\(?s:.)|[^\\"\n])*(?:"|$)|'(?:\\(?s:.)|[^\\'\n])*(?:'|$)`
)

var (
	cssToken = regexp.MustCompile(`/\*(?s:.*?)(?:\*/|$)|\s+|` + cssString + `|` + cssName + `\(?|[#\d]` + cssLetter + `*|[~|^$*]=|(?s:.)`)
	isName   = regexp.MustCompile(`^` + cssName + `$`).MatchString
	isValue  = regexp.MustCompile(`^(?:` + cssName + `|` + cssString + `)$`).MatchString
	isNth    = regexp.MustCompile(`(?i)^\s*(?:odd|even|[+-]?\d+|[+-]?\d*n(?:\s*[+-]\s*\d+)?)\s*$|\\`).MatchString
)

// foreign are the pseudo-classes of jQuery, Playwright and Scrapy, which people paste. Any other name passes, since each Chrome adds some.
var foreign = strings.Fields(`
	:button :checkbox :contains( :eq( :even :first :gt( :has-text( :header :hidden :input :last :lt( :nth-match( :odd :parent :radio
	:selected :submit :text :text( :text-is( :text-matches( :visible ::attr( ::text`)

// css reads a list of selectors. As in Chrome, the end of the text closes what is open.
type css struct{ tokens }

func checkCSS(selector string) error {
	var c css
	for _, token := range cssToken.FindAllString(selector, -1) {
		switch {
		case strings.HasPrefix(token, "/*"):
		case strings.Trim(token, " \t\r\n\f") == "":
			c.tokens = append(c.tokens, " ")
		default:
			c.tokens = append(c.tokens, token)
		}
	}
	return c.list("", false)
}

func (c *css) skipSpace() (skipped bool) {
	for c.take(" ") {
		skipped = true
	}
	return skipped
}

func (c *css) close(bracket string) error {
	if c.skipSpace(); !c.take(bracket, "") {
		return unexpected(c.peek())
	}
	return nil
}

// list reads up to a closing bracket. A relative selector may begin with a combinator.
func (c *css) list(bracket string, relative bool) error {
	for first := true; ; {
		if c.skipSpace(); first && relative && c.take(">", "+", "~") {
			c.skipSpace()
		}
		if err := c.compound(); err != nil {
			return err
		}
		spaced := c.skipSpace()
		if first = c.take(","); !first && !c.take(">", "+", "~") && (!spaced || c.peek() == "" || c.peek() == bracket) {
			return c.close(bracket)
		}
	}
}

// name reads an element's or an attribute's. No namespace is declared, so only "any" and "none" can be written.
func (c *css) name() (found bool, err error) {
	star := c.take("*")
	switch spaced := c.take("|"); {
	case star && !spaced:
		return true, nil
	case isName(c.peek()), spaced && c.peek() == "*":
		c.next()
		return true, nil
	case spaced:
		return false, unexpected(c.peek())
	}
	return false, nil
}

func (c *css) compound() error {
	found, err := c.name()
	for ; err == nil; found = true {
		switch token := c.peek(); {
		case c.take("&"):
		case strings.HasPrefix(token, "#"):
			if !isName(c.next()[1:]) {
				err = fmt.Errorf(`%.40q is no id in CSS, which has [id="..."] for one that begins with a digit`, token)
			}
		case c.take("."):
			if class := c.next(); !isName(class) {
				err = unexpected(class)
			}
		case c.take("["):
			err = c.attribute()
		case c.take(":"):
			err = c.pseudo()
		case found:
			return nil
		default:
			return unexpected(token)
		}
	}
	return err
}

func (c *css) attribute() error {
	c.skipSpace()
	if found, _ := c.name(); !found {
		return unexpected(c.peek())
	}
	if c.skipSpace(); c.take("=", "~=", "|=", "^=", "$=", "*=") {
		c.skipSpace()
		if value := c.next(); !isValue(value) {
			return errors.New("an attribute's value must be one word that begins with a letter, or be in quotes")
		}
		c.skipSpace()
		c.take("i", "I", "s", "S")
	}
	return c.close("]")
}

func (c *css) pseudo() error {
	colons := ":"
	if c.take(":") {
		colons = "::"
	}
	name := strings.ToLower(c.next())
	bare, called := strings.CutSuffix(name, "(")
	switch {
	case !isName(bare):
		return unexpected(name)
	case slices.Contains(foreign, colons+name):
		return fmt.Errorf("CSS has no %s%.40s", colons, strings.Replace(name, "(", "()", 1))
	case !called:
		return nil
	case bare == "not", bare == "has":
		return c.list(")", bare == "has")
	case slices.Contains([]string{"nth-child", "nth-last-child", "nth-of-type", "nth-last-of-type"}, bare):
		return c.nth(strings.HasSuffix(bare, "child"))
	}
	// :is and :where forgive whatever is in them, and the others' arguments are left to Chrome.
	for depth := 1; depth > 0 && c.peek() != ""; {
		if token := c.next(); token == ")" {
			depth--
		} else if strings.HasSuffix(token, "(") {
			depth++
		}
	}
	return nil
}

func (c *css) nth(filtered bool) error {
	var formula strings.Builder
	for !slices.Contains([]string{"", ")", "of"}, c.peek()) {
		formula.WriteString(c.next())
	}
	if !isNth(formula.String()) {
		return fmt.Errorf("%.40q is no position such as 3, odd or 2n+1", formula.String())
	}
	if filtered && c.take("of") {
		return c.list(")", false)
	}
	return c.close(")")
}
