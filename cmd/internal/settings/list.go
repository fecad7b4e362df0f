package settings

import (
	"fmt"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v3"
)

// A List is a key of the file alone, whose value is a list of groups of settings.
type List struct {
	key  string
	read func(path string, value *yaml.Node) error
}

// An Entry is one of a List's groups.
type Entry[T any] struct {
	Settings T
	Line     int
}

// ListOf returns a List that Fill reads into entries. T declares an entry's keys
// as a command declares its flags. Errors quote nothing from an entry, where a
// slip can put a secret in any key or value.
func ListOf[T any](key string, entries *[]Entry[T]) List {
	return List{key, func(path string, list *yaml.Node) error {
		if list.Tag == nullTag {
			return nil
		}
		if list.Kind != yaml.SequenceNode {
			return fmt.Errorf("%s, line %d: %s must be a list; begin each entry with a dash, as in - name: NAME", path, list.Line, key)
		}
		for _, item := range list.Content {
			if item = resolve(item); item.Tag == nullTag {
				continue
			}
			entry := Entry[T]{Line: item.Line}
			if err := readEntry(path, item, kong.Must(&entry.Settings, kong.NoDefaultHelp(), Decimal()).Model.Flags); err != nil {
				return err
			}
			*entries = append(*entries, entry)
		}
		return nil
	}}
}

func readEntry(path string, entry *yaml.Node, flags []*kong.Flag) error {
	found, err := section{path: path, flags: flags, secret: true}.read(entry)
	if err != nil {
		return err
	}
	for _, flag := range flags {
		if err := found[flag.Name].apply(flag); err != nil {
			return err
		}
	}
	return nil
}
