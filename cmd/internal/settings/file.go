package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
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
func readFile(path string, flags []*kong.Flag) (map[string]setting, error) {
	if path == "" {
		return nil, nil
	}
	root, err := parseFile(path)
	if err != nil || root == nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("%s, line %d: expected settings; write each as key: value, with a space after the colon", path, root.Line)
	}
	found, lines := map[string]setting{}, map[string]int{}
	for pair := range slices.Chunk(root.Content, 2) {
		key, value := pair[0], pair[1]
		place := fmt.Sprintf("%s, line %d", path, key.Line)
		flag, err := flagFor(key.Value, flags)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		if first, ok := lines[flag.Name]; ok {
			return nil, fmt.Errorf("%s: %s is already set on line %d; keep one of them", place, flag.Name, first)
		}
		lines[flag.Name] = key.Line
		values, err := valuesOf(value, flag)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", place, err)
		}
		found[flag.Name] = setting{values, place + ": " + flag.Name}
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

func flagFor(key string, flags []*kong.Flag) (*kong.Flag, error) {
	letters := strings.NewReplacer("-", "", "_", "")
	advice := "browserpool serve --help lists the settings"
	for _, flag := range flags {
		switch {
		case flag.Name == configFlag:
		case flag.Name == key:
			return flag, nil
		case strings.EqualFold(letters.Replace(flag.Name), letters.Replace(key)), flag.Name+"s" == key, flag.Name == key+"s":
			advice = fmt.Sprintf("write it as %q", flag.Name)
		}
	}
	return nil, fmt.Errorf("unknown key %.64q; %s", key, advice)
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
