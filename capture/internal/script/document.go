package script

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	tagNull   = "!!null"
	tagString = "!!str"
)

// strays are what copying leaves in a script, of which the libraries' errors say nothing.
var strays = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^ *```"), "a Markdown fence; remove the lines with ```"},
	{regexp.MustCompile(`(?m)^[ \t]*/[/*]`), "a JavaScript comment; remove it, or begin it with #"},
	{regexp.MustCompile(`(?m)(^ *-?|:)\x{a0}`), "a no-break space; type an ordinary one"},
}

// readDocument reads JSON or YAML into one kind of tree, whose scalars keep
// their spelling (so 007 and 1.10 can be text) and their line.
func readDocument(data []byte) (*yaml.Node, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, errors.New("the script is not UTF-8; save it in that encoding")
	}
	// The YAML library refuses some JSON, such as an escaped surrogate pair.
	notJSON := json.Unmarshal(text, new(json.RawMessage))
	if notJSON == nil {
		reader := jsonReader{json.NewDecoder(bytes.NewReader(text)), text, 0, 1}
		reader.UseNumber()
		return reader.value(), nil
	}
	root, err := readYAML(text)
	for i := 0; i < len(strays) && err != nil; i++ {
		if at := strays[i].pattern.FindIndex(text); at != nil {
			return nil, fmt.Errorf("the script is malformed, and line %d has %s", lineAt(text, at[1]), strays[i].advice)
		}
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](notJSON); ok && err != nil && bytes.IndexAny(bytes.TrimSpace(text), "{[") == 0 {
		return nil, fmt.Errorf("the JSON is malformed at line %d: %w", lineAt(text, int(syntax.Offset)), syntax)
	}
	return root, err
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

func readYAML(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New(`the script is empty; send one such as {"steps":[{"action":"goto","url":"https://example.com"}]}`)
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("the YAML is malformed (%s); indent with spaces, and put quotes round a value that has a colon or a question mark, or begins with punctuation", strings.TrimPrefix(err.Error(), "yaml: "))
		case document.Content[0].ShortTag() == tagNull:
		case root != nil:
			return nil, fmt.Errorf("a second YAML document begins at line %d; send one script at a time", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// A jsonReader reads JSON that is known to be valid.
type jsonReader struct {
	*json.Decoder
	text   []byte
	offset int64
	line   int
}

func (r *jsonReader) value() *yaml.Node {
	token, _ := r.Token()
	r.line += bytes.Count(r.text[r.offset:r.InputOffset()], []byte("\n"))
	r.offset = r.InputOffset()
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: r.line, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		node.Tag = tagNull
	case string:
		node.Tag = tagString
	case json.Delim:
		if node.Kind = yaml.SequenceNode; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for r.More() {
			node.Content = append(node.Content, r.value())
		}
		_, _ = r.Token()
	}
	return node
}

// A mistake is at a place in a script.
type mistake struct {
	line int
	step string // set once it is known
	text string
}

func mistakeAt(node *yaml.Node, format string, args ...any) error {
	return &mistake{line: node.Line, text: fmt.Sprintf(format, args...)}
}

func (f *mistake) Error() string {
	if f.step == "" {
		return fmt.Sprintf("line %d: %s", f.line, f.text)
	}
	return fmt.Sprintf("%s, line %d: %s", f.step, f.line, f.text)
}

// A parser walks a document. It bounds what aliases can make of a small one.
type parser struct {
	nodes, bytes int
	steps        int
	outputs      map[string]bool
	references   []reference
}

// visit follows an alias.
func (p *parser) visit(node *yaml.Node) (*yaml.Node, error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	p.nodes++
	p.bytes += len(node.Value)
	if p.nodes > maxNodes || p.bytes > MaxBytes {
		return nil, mistakeAt(node, "with its aliases written out, the script has more than %d values or %d MiB; split it", maxNodes, MaxBytes>>20)
	}
	return node, nil
}

// fields are the entries of a mapping that have not been read yet.
type fields struct {
	node   *yaml.Node
	names  []string
	values map[string]*yaml.Node
}

// take removes a field and returns it. Null counts as absent.
func (f *fields) take(name string) *yaml.Node {
	node := f.values[name]
	delete(f.values, name)
	if node == nil || node.ShortTag() == tagNull {
		return nil
	}
	return node
}

// finish refuses a field that nobody took.
func (f *fields) finish(known ...string) error {
	for _, name := range f.names {
		if node, left := f.values[name]; left && len(known) == 0 {
			return mistakeAt(node, "there is no field %.64q here, nor any other; remove it", name)
		} else if left {
			return mistakeAt(node, "there is no field %.64q here; the fields are %s", name, strings.Join(known, ", "))
		}
	}
	return nil
}

func (p *parser) mapping(node *yaml.Node, what string) (*fields, error) {
	if node.Kind != yaml.MappingNode {
		return nil, mistakeAt(node, "%s must be a mapping of names to values, not %s", what, describe(node))
	}
	f := &fields{node: node, values: map[string]*yaml.Node{}}
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		value, err := p.visit(node.Content[i+1])
		switch {
		case err != nil:
			return nil, err
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			if merged, err = p.sequence(value, "<<"); err != nil {
				return nil, err
			}
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case f.values[key.Value] != nil:
			return nil, mistakeAt(key, "%.64q is given twice; remove one, or begin a new step between them", key.Value)
		default:
			f.names, f.values[key.Value] = append(f.names, key.Value), value
		}
	}
	for _, source := range merged {
		other, err := p.mapping(source, "what << merges")
		if err != nil {
			return nil, err
		}
		for _, name := range other.names {
			if f.values[name] == nil {
				f.names, f.values[name] = append(f.names, name), other.values[name]
			}
		}
	}
	return f, nil
}

func (p *parser) sequence(node *yaml.Node, name string) ([]*yaml.Node, error) {
	if node.Kind != yaml.SequenceNode {
		return nil, mistakeAt(node, "%q must be a list, not %s", name, describe(node))
	}
	items := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		var err error
		if items[i], err = p.visit(item); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// anyValue returns what encoding/json would decode from the same value.
func (p *parser) anyValue(node *yaml.Node, depth int) (any, error) {
	if depth > maxValueDepth {
		return nil, mistakeAt(node, "the value is nested more than %d deep; compare a part of it, with path", maxValueDepth)
	}
	switch node.ShortTag() {
	case tagNull:
		return nil, nil
	case "!!bool":
		return strings.EqualFold(node.Value, "true"), nil
	case "!!int", "!!float":
		return number(node, "the value")
	}
	switch node.Kind {
	case yaml.SequenceNode:
		items, err := p.sequence(node, "")
		list := make([]any, len(items))
		for i := 0; i < len(items) && err == nil; i++ {
			list[i], err = p.anyValue(items[i], depth+1)
		}
		return list, err
	case yaml.MappingNode:
		f, err := p.mapping(node, "")
		if err != nil {
			return nil, err
		}
		object := map[string]any{}
		for _, name := range f.names {
			if object[name], err = p.anyValue(f.values[name], depth+1); err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return node.Value, nil
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.ShortTag() == tagNull:
		return "nothing"
	}
	return strconv.Quote(fmt.Sprintf("%.40s", node.Value))
}
