package selector

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const pathName = `[\pL_][\pL\pN\pM_.·-]*`

var (
	pathToken  = regexp.MustCompile(`"[^"]*"|'[^']*'|\d+\.?\d*|\.\d+|` + pathName + `|//|::|\.\.|[!<>]=|\S`)
	isPathName = regexp.MustCompile(`^` + pathName + `$`).MatchString
	isLiteral  = regexp.MustCompile(`(?s)^(?:["'].+|\.?\d.*)$`).MatchString

	operators = strings.Fields("or and = != < <= > >= + - * div mod")
	nodeTypes = strings.Fields("node text comment processing-instruction")
	axes      = strings.Fields(`ancestor ancestor-or-self attribute child descendant descendant-or-self following following-sibling
		namespace parent preceding preceding-sibling self`)
	functions = strings.Fields(`boolean ceiling concat contains count false floor id lang last local-name name namespace-uri
		normalize-space not number position round starts-with string string-length substring substring-after substring-before sum translate true`)
)

// xpath reads XPath 1.0, which is what browsers have. Its methods report whether what they have read gives nodes.
type xpath struct {
	tokens
	err error // the first, after which there are no tokens
}

func checkPath(path string) error {
	x := xpath{tokens: pathToken.FindAllString(path, -1)}
	nodes := x.expression()
	if x.expect(""); !nodes {
		x.fail(errors.New("it gives a value, and no elements"))
	}
	return x.err
}

func (x *xpath) fail(err error) {
	if x.err == nil {
		x.err, x.tokens = err, nil
	}
}

func (x *xpath) expect(token string) {
	if !x.take(token) {
		x.fail(unexpected(x.peek()))
	}
}

// before reports whether the token after the next is this one.
func (x *xpath) before(token string) bool { return len(x.tokens) > 1 && x.tokens[1] == token }

func (x *xpath) expression() (nodes bool) {
	for nodes = true; ; {
		for x.take("-") {
			nodes = false
		}
		nodes = x.path() && nodes
		if x.take(operators...) {
			nodes = false
		} else if !x.take("|") {
			return nodes
		}
	}
}

func (x *xpath) path() (nodes bool) {
	nodes = true
	switch token := x.peek(); {
	case x.take("("):
		nodes = x.expression()
		x.expect(")")
	case isLiteral(token):
		x.next()
		nodes = false
	case x.take("$"):
		x.next()
		nodes = false
	case isPathName(token) && x.before("(") && !slices.Contains(nodeTypes, token):
		x.call()
		nodes = token == "id"
	case x.take("/"):
		if next := x.peek(); isPathName(next) || slices.Contains([]string{"*", "@", ".", ".."}, next) {
			x.step()
		}
	default:
		x.take("//")
		x.step()
	}
	for {
		switch {
		case x.take("["):
			x.expression()
			x.expect("]")
		case x.take("/", "//"):
			x.step()
		default:
			return nodes
		}
	}
}

func (x *xpath) call() {
	if name := x.next(); !slices.Contains(functions, name) {
		x.fail(fmt.Errorf("XPath 1.0 has no function %.40s()", name))
	}
	if x.expect("("); x.take(")") {
		return
	}
	for more := true; more; more = x.take(",") {
		x.expression()
	}
	x.expect(")")
}

func (x *xpath) step() {
	if x.take(".", "..") {
		return
	}
	if x.before("::") && x.take(axes...) {
		x.next()
	} else {
		x.take("@")
	}
	switch name := x.next(); {
	case slices.Contains(nodeTypes, name) && x.take("("):
		if name == "processing-instruction" && isLiteral(x.peek()) {
			x.next()
		}
		x.expect(")")
	case name != "*" && !isPathName(name):
		x.fail(unexpected(name))
	}
}
