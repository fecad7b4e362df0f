package webfile

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/css"
)

// CSS visits a style sheet's references, and returns it with what visit puts in their places.
func CSS(sheet string, base *url.URL, visit Visitor) string {
	return scan{base: base, visit: visit}.css(sheet)
}

func (s scan) css(sheet string) string {
	var out strings.Builder
	var rule string        // the at-rule that the lexer is in
	var functions []string // those that it is in
	lexer := css.NewLexer(parse.NewInputString(sheet))
	for kind, data := lexer.Next(); kind != css.ErrorToken; kind, data = lexer.Next() {
		token := string(data)
		inImageSet := len(functions) > 0 && strings.HasSuffix(functions[len(functions)-1], "image-set(")
		switch {
		case kind == css.AtKeywordToken:
			if rule = strings.ToLower(token); rule == "@import" {
				token, rule = s.imported(lexer), ""
			}
		case kind == css.RightBraceToken, kind == css.SemicolonToken && rule != "@font-face":
			rule = ""
		case kind == css.FunctionToken, kind == css.LeftParenthesisToken:
			functions = append(functions, strings.ToLower(token))
		case kind == css.RightParenthesisToken && len(functions) > 0:
			functions = functions[:len(functions)-1]
		case kind == css.URLToken && rule == "@font-face":
			source := s.refer(valueOf(kind, token), Font, "")
			if token = urlToken(source); source == "" {
				token = `local("-")` // which a browser passes over at once
			}
		case kind == css.URLToken && rule != "@namespace", kind == css.StringToken && inImageSet:
			token = urlToken(s.refer(valueOf(kind, token), Image, ""))
		}
		out.WriteString(token)
	}
	return out.String()
}

var importConditions = regexp.MustCompile(`(?is)^\s*(layer\b(?:\(([^)]*)\))?)?\s*(?:supports(\((?:[^()]|\([^()]*\))*\)))?\s*(.*)$`)

// imported reads the rest of an @import, and returns the rules to stand for it, under its conditions.
func (s scan) imported(lexer *css.Lexer) string {
	var rules string
	var conditions strings.Builder
	named := false
	for kind, data := lexer.Next(); kind != css.ErrorToken && kind != css.SemicolonToken; kind, data = lexer.Next() {
		if named {
			conditions.Write(data)
		} else if named = kind == css.URLToken || kind == css.StringToken; named {
			rules = s.refer(valueOf(kind, string(data)), Stylesheet, "")
		}
	}
	parts := importConditions.FindStringSubmatch(conditions.String())
	if parts[1] != "" {
		rules = "@layer " + parts[2] + "{" + rules + "}"
	}
	if parts[3] != "" {
		rules = "@supports " + parts[3] + "{" + rules + "}"
	}
	return underMedia(parts[4], rules)
}

func underMedia(query, rules string) string {
	if strings.TrimSpace(query) == "" {
		return rules
	}
	return "@media " + query + "{" + rules + "}"
}

var cssEscape = regexp.MustCompile(`(?s)\\([[:xdigit:]]{1,6}\s?|.)`)

// valueOf returns what a string or a url() holds.
func valueOf(kind css.TokenType, token string) string {
	if kind == css.URLToken {
		_, token, _ = strings.Cut(token, "(")
		token = strings.TrimSpace(strings.TrimSuffix(token, ")"))
	}
	if token != "" && (token[0] == '"' || token[0] == '\'') {
		token = strings.TrimSuffix(token[1:], token[:1])
	}
	return cssEscape.ReplaceAllStringFunc(token, func(escape string) string {
		if code, err := strconv.ParseInt(strings.TrimSpace(escape[1:]), 16, 32); err == nil {
			return string(rune(code))
		}
		return escape[1:]
	})
}

var cssQuoting = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", "")

func urlToken(address string) string { return `url("` + cssQuoting.Replace(address) + `")` }
