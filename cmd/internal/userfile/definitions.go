package userfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// An Object is the body of a request. The node checks its fields.
type Object map[string]json.RawMessage

// Set gives a field a value that JSON can hold.
func (o Object) Set(name string, value any) { o[name], _ = json.Marshal(value) }

// pasted undoes what copying from a web page or a chat adds.
var pasted = strings.NewReplacer("\u00a0", " ", "```yaml\n", "\n", "```json\n", "\n", "\n```", "\n")

// readWatches reads definitions from YAML or JSON: one, a list, a list under "watches", or several documents.
func readWatches(path string) ([]Object, error) {
	text, err := read(path)
	if err != nil {
		return nil, err
	}
	found, err := parseWatches(text)
	if err == nil && len(found) == 0 {
		err = errors.New("it defines no watch; write at least urls: [https://example.com/]")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return found, nil
}

func parseWatches(text string) (found []Object, err error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not in UTF-8; save it as that")
	}
	var tree any
	text = pasted.Replace(text)
	notJSON := json.Unmarshal([]byte(text), &tree)
	if notJSON == nil { // YAML lacks some of JSON's escapes
		var node yaml.Node
		if err := node.Encode(tree); err != nil {
			return nil, err
		}
		return watchesIn(&node)
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil && strings.IndexAny(strings.TrimSpace(text), "{/") == 0: // or a // comment above it
			return nil, fmt.Errorf("it is not valid JSON (%w); correct it, or write YAML, which takes comments", notJSON)
		case err != nil:
			return nil, fmt.Errorf("%w; indent with spaces, and put single quotes round a value that begins with punctuation, such as a cron line or a pattern", err)
		}
		more, err := watchesIn(document.Content[0])
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
}

func watchesIn(node *yaml.Node) (found []Object, err error) {
	var fields map[string]yaml.Node
	switch {
	case node.Tag == "!!null":
		return nil, nil
	case node.Kind == yaml.SequenceNode:
		for _, item := range node.Content {
			more, err := watchesIn(item)
			if err != nil {
				return nil, err
			}
			found = append(found, more...)
		}
		return found, nil
	case node.Kind == yaml.ScalarNode:
		return nil, fmt.Errorf("there is bare text%s; write fields, such as urls: and schedule:, or give a plain list of addresses with --list", onLine(node))
	}
	if err := node.Decode(&fields); err != nil {
		return nil, err
	}
	if list, ok := fields["watches"]; ok && len(fields) == 1 {
		return watchesIn(&list)
	}
	watch := Object{}
	for name, value := range fields {
		if watch[name], err = encodeField(name, &value); err != nil {
			return nil, fmt.Errorf("field %q%s: %w", name, onLine(&value), err)
		}
	}
	return []Object{watch}, nil
}

// encodeField goes by the field's type and not by YAML's guess, so that a name such as 2027 or no stays as it was written.
func encodeField(name string, node *yaml.Node) (json.RawMessage, error) {
	var value any
	var err error
	selector := name == "include" || name == "ignore"
	switch {
	case node.Tag == "!!null" && (node.Value != "" || !selector):
	case name == "request":
		err = node.Decode(&value)
	case name == "paused":
		value = new(bool) // which takes yes and no too
		err = node.Decode(value)
	case name == "history" || name == "failureThreshold":
		if value, err = strconv.Atoi(strings.TrimSpace(node.Value)); err != nil {
			err = errors.New("it must be a whole number")
		}
	case (name == "format" || name == "notify") && node.Kind == yaml.ScalarNode:
		value = strings.ToLower(strings.TrimSpace(node.Value))
	default:
		value, err = asText(node, selector)
	}
	if err != nil {
		return nil, err
	}
	if name == "url" || name == "urls" {
		value = withSchemes(value)
	}
	return json.Marshal(value)
}

// asText refuses what YAML has taken for a comment where that may be the id in a selector.
func asText(node *yaml.Node, selector bool) (any, error) {
	if comment := node.LineComment; node.Tag == "!!null" || selector && node.Style == 0 && len(comment) > 1 && comment[1] != ' ' {
		return nil, errors.New("a value is missing, or is cut short by a #; put quotes round it, as in '#price'")
	}
	switch node.Kind {
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if items[i], err = asText(item, selector); err != nil {
				return nil, err
			}
		}
		return items, nil
	case yaml.ScalarNode:
		return node.Value, nil
	case yaml.AliasNode:
		var list []string
		if node.Alias.Kind == yaml.SequenceNode {
			err := node.Decode(&list)
			return list, err
		}
		return asText(node.Alias, selector)
	default:
		var pairs map[string]string
		err := node.Decode(&pairs)
		return pairs, err
	}
}

// withSchemes leaves what is not an address for the node to refuse.
func withSchemes(value any) any {
	switch value := value.(type) {
	case string:
		address, _ := Address(value)
		return address
	case []any:
		for i := range value {
			value[i] = withSchemes(value[i])
		}
	}
	return value
}

// onLine is empty for what came from JSON.
func onLine(node *yaml.Node) string {
	if node.Line == 0 {
		return ""
	}
	return fmt.Sprintf(", on line %d", node.Line)
}
