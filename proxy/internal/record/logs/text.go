package logs

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/internal/mask"
)

// A value is Runtime's RemoteObject.
type value struct {
	Type           string   `json:"type"`
	Subtype        string   `json:"subtype"`
	Value          any      `json:"value"`
	Unserializable string   `json:"unserializableValue"`
	Description    string   `json:"description"`
	Preview        *preview `json:"preview"`
}

// A preview has an object's first few properties. Asking for more would run the page's code.
type preview struct {
	Type        string `json:"type"`
	Subtype     string `json:"subtype"`
	Description string `json:"description"`
	Overflow    bool   `json:"overflow"`
	Properties  []struct {
		Name    string   `json:"name"`
		Type    string   `json:"type"`
		Value   string   `json:"value"`
		Preview *preview `json:"valuePreview"`
	} `json:"properties"`
	Entries []struct {
		Key   *preview `json:"key"`
		Value preview  `json:"value"`
	} `json:"entries"`
}

var specifier = regexp.MustCompile(`%[sdifoOc%]`)

// format writes a console call's arguments as DevTools would. V8 has already converted those of %s, %d and %f.
func format(args []value) string {
	var words []string
	if len(args) > 1 && args[0].Type == "string" {
		pattern := args[0].String()
		args = args[1:]
		words = append(words, specifier.ReplaceAllStringFunc(pattern, func(found string) string {
			if found == "%%" {
				return "%"
			} else if len(args) == 0 {
				return found
			}
			next := args[0]
			if args = args[1:]; found == "%c" {
				return ""
			}
			return next.String()
		}))
	}
	for _, arg := range args {
		words = append(words, arg.String())
	}
	return strings.Join(words, " ")
}

func (v value) String() string {
	switch {
	case v.Preview != nil && v.Subtype != "error":
		return v.Preview.String()
	case v.Description != "" || v.Unserializable != "":
		return cmp.Or(v.Description, v.Unserializable)
	case v.Value != nil:
		return fmt.Sprint(v.Value)
	}
	return cmp.Or(v.Subtype, v.Type) // null or undefined
}

func (p *preview) String() string {
	switch {
	case p.Type == "string":
		return strconv.Quote(p.Description)
	case p.Type != "object", p.Subtype == "node", p.Subtype == "date", p.Subtype == "regexp", p.Subtype == "error", p.Subtype == "null":
		return p.Description
	}
	isList := p.Subtype == "array" || p.Subtype == "typedarray"
	var parts []string
	for i, property := range p.Properties {
		text := property.Value
		switch {
		case len(p.Entries) > 0 && property.Name == "size":
			continue
		case property.Preview != nil:
			text = property.Preview.String()
		case property.Type == "string":
			text = strconv.Quote(text)
		case property.Type == "function", property.Type == "accessor":
			text = "(" + property.Type + ")"
		}
		if !isList || property.Name != strconv.Itoa(i) {
			text = property.Name + ": " + text
		}
		parts = append(parts, text)
	}
	for _, entry := range p.Entries {
		text := entry.Value.String()
		if entry.Key != nil {
			text = entry.Key.String() + " => " + text
		}
		parts = append(parts, text)
	}
	if p.Overflow {
		parts = append(parts, "…")
	}
	switch list := strings.Join(parts, ", "); {
	case p.Subtype == "array":
		return "[" + list + "]"
	case isList:
		return p.Description + " [" + list + "]"
	case p.Description == "Object":
		return "{" + list + "}"
	default:
		return p.Description + " {" + list + "}"
	}
}

type stackTrace struct {
	Frames []struct {
		Function string `json:"functionName"`
		URL      string `json:"url"`
		Line     int    `json:"lineNumber"`
		Column   int    `json:"columnNumber"`
	} `json:"callFrames"`
}

// frameStart begins each line of a stack, as in V8's own.
const frameStart = "    at "

func (s stackTrace) top() (url string, line int) {
	if len(s.Frames) == 0 {
		return "", 0
	}
	return s.Frames[0].URL, s.Frames[0].Line + 1
}

func (s stackTrace) String() string {
	lines := make([]string, len(s.Frames))
	for i, f := range s.Frames {
		place := fmt.Sprintf("%s:%d:%d", cmp.Or(mask.URL(f.URL), "<anonymous>"), f.Line+1, f.Column+1)
		if lines[i] = frameStart + place; f.Function != "" {
			lines[i] = frameStart + f.Function + " (" + place + ")"
		}
	}
	return strings.Join(lines, "\n")
}

var position = regexp.MustCompile(`:\d+:\d+\)?\n?$`)

// maskText masks the URLs in text, and cuts it. The line and column that end a frame of a stack are no part of a query.
func maskText(text string, limit int) string {
	if !strings.Contains(text, ":") {
		return mask.Cut(text, limit)
	}
	var masked strings.Builder
	// A login is known by what follows it, so more is masked than is kept.
	for row := range strings.Lines(mask.Cut(text, 2*limit)) {
		var place string
		if strings.HasPrefix(row, frameStart) {
			place = position.FindString(row)
		}
		masked.WriteString(mask.Text(row[:len(row)-len(place)]) + place)
	}
	return mask.Cut(masked.String(), limit)
}
