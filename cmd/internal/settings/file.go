package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

const (
	maxFileBytes = 4 << 20
	nullTag      = "!!null"
)

// readFile returns the settings in a file by the names of their flags. An empty path has none.
func readFile(path string, flags []*kong.Flag, lists []List) (map[string]setting, error) {
	if path == "" {
		return nil, nil
	}
	root, err := parseFile(path)
	if err != nil || root == nil {
		return nil, err
	}
	return section{path: path, flags: flags, lists: lists}.read(root)
}

var valueAsComment = regexp.MustCompile(`^#\S`)

// A section says which keys a part of a file may have.
type section struct {
	path   string
	flags  []*kong.Flag
	lists  []List
	secret bool // errors must quote nothing from it
}

func (s section) read(node *yaml.Node) (map[string]setting, error) {
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s, line %d: expected settings; write each as key: value, with a space after the colon", s.path, node.Line)
	}
	found, lines := map[string]setting{}, map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0].Value, pair[1]
		place := fmt.Sprintf("%s, line %d", s.path, pair[0].Line)
		if first, ok := lines[key]; ok {
			return nil, fmt.Errorf("%s: %s is already set on line %d; keep one of them", place, key, first)
		}
		lines[key] = pair[0].Line
		if i := slices.IndexFunc(s.lists, func(list List) bool { return list.key == key }); i >= 0 {
			if err := s.lists[i].read(s.path, resolve(value)); err != nil {
				return nil, err
			}
			continue
		}
		i := slices.IndexFunc(s.flags, func(flag *kong.Flag) bool { return flag.Name == key })
		if i < 0 || key == configFlag {
			return nil, fmt.Errorf("%s: %w", place, s.unknown(key))
		}
		values, err := valuesOf(value, s.flags[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		if len(values) == 0 && valueAsComment.MatchString(pair[0].LineComment+value.LineComment) {
			return nil, fmt.Errorf("%s: the value of %s begins with #, which makes it a comment; put it in quotes, or a space after the #", place, key)
		}
		found[key] = setting{values: values, source: place + ": " + key, secret: s.secret}
	}
	return found, nil
}

// parseFile returns the root of the file's one document, or nil if it has none.
func parseFile(path string) (*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path given to --config", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%w; check the path given to --config", err)
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB; check the path given to --config", path, maxFileBytes>>20)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "unknown anchor"):
			// The library's sentence quotes the value, which may be a secret.
			return nil, fmt.Errorf("%s has a value that begins with * and names no anchor; put it in quotes", path)
		case err != nil:
			return nil, fmt.Errorf("%s is not valid YAML (%s); indent with spaces, and quote values that hold punctuation", path, strings.TrimPrefix(err.Error(), "yaml: "))
		case document.Content[0].Tag == nullTag:
		case root != nil:
			return nil, fmt.Errorf("%s, line %d: a second document begins; remove the --- line", path, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

func (s section) unknown(key string) error {
	var known []string
	for _, flag := range s.flags {
		if flag.Name != configFlag {
			known = append(known, flag.Name)
		}
	}
	for _, list := range s.lists {
		known = append(known, list.key)
	}
	letters := strings.NewReplacer("-", "", "_", "", " ", "")
	for _, name := range known {
		if strings.EqualFold(letters.Replace(name), letters.Replace(key)) || name+"s" == key || name == key+"s" {
			return fmt.Errorf("unknown key %q; write it as %q", key, name)
		}
	}
	switch {
	case strings.Contains(key, ":"):
		return errors.New("a key has run into its value; put a space after the colon")
	case s.secret:
		return fmt.Errorf("unknown key; the keys here are %s", strings.Join(known, ", "))
	default:
		return fmt.Errorf("unknown key %.64q; browserpool serve --help lists the settings", key)
	}
}

// valuesOf returns the text of a value as it was typed, so that a token such as 0123 stays itself.
func valuesOf(value *yaml.Node, flag *kong.Flag) ([]string, error) {
	items := []*yaml.Node{resolve(value)}
	if items[0].Kind == yaml.SequenceNode && flag.IsSlice() {
		items = items[0].Content
	}
	var values []string
	for _, item := range items {
		item = resolve(item)
		switch text := strings.TrimSpace(item.Value); {
		case item.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("%s has a list or a map where one value belongs; give one, in quotes if it holds punctuation", flag.Name)
		case item.Style&yaml.TaggedStyle != 0 || (item.Anchor != "" && text == ""):
			// YAML would read a token that begins so as an empty one.
			return nil, fmt.Errorf("the value of %s begins with ! or &; put it in quotes", flag.Name)
		case item.Tag != nullTag && text != "":
			values = append(values, text)
		}
	}
	return values, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
