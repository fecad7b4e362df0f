// Package settings fills in the flags that a command line left out: from the
// environment, or else from the YAML file that --config names.
//
// Kong's own sources are not used, because they let a file beat the
// environment, take an empty variable for a value, and quote secrets in errors.
package settings

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

const (
	configFlag     = "config"
	variablePrefix = "BROWSERPOOL_"

	// positiveTag marks an amount for which 0 would be taken as not set.
	positiveTag = "positive"
)

// A setting is a flag's value as text, and where it was found.
type setting struct {
	values []string
	source string
	onLine bool // the command line has set it already
	secret bool // errors must not quote it
}

// Fill sets the selected command's flags that were not given, reads lists, and refuses a
// negative number from any source. An empty value counts as none. It returns where
// each flag was found, by its name. One that has its default is absent.
func Fill(command *kong.Context, getenv func(string) string, lists ...List) (map[string]string, error) {
	sources := map[string]string{}
	given := map[*kong.Flag]bool{}
	for _, step := range command.Path {
		given[step.Flag] = true
	}
	flags := command.Selected().Flags
	var file map[string]setting
	for _, flag := range flags {
		if flag.Name != configFlag {
			continue
		}
		path := flag.Target.String()
		if !given[flag] {
			path = strings.TrimSpace(getenv(variable(flag)))
		}
		flag.Target.SetString(path)
		var err error
		if file, err = readFile(path, flags, lists); err != nil {
			return nil, err
		}
	}
	for _, flag := range flags {
		found := setting{source: "--" + flag.Name, onLine: given[flag]}
		if text := strings.TrimSpace(getenv(variable(flag))); !given[flag] && text != "" {
			found = setting{values: split(flag, text), source: variable(flag)}
		} else if inFile, ok := file[flag.Name]; !given[flag] && ok {
			found = inFile
		}
		if err := found.apply(flag); err != nil {
			return nil, err
		}
		if found.onLine || len(found.values) > 0 {
			sources[flag.Name] = strings.TrimSuffix(found.source, ": "+flag.Name)
		}
	}
	return sources, nil
}

func variable(flag *kong.Flag) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

var nextSwitch = regexp.MustCompile(`\s+--`)

// split parts a list at its commas, or, if it is of another program's switches,
// which may hold commas and spaces, before each switch.
func split(flag *kong.Flag, text string) []string {
	switch {
	case !flag.IsSlice():
		return []string{text}
	case flag.Tag.Sep == -1:
		return strings.Split(nextSwitch.ReplaceAllString(text, "\x00--"), "\x00")
	default:
		return strings.Fields(strings.ReplaceAll(text, ",", " "))
	}
}

func (s setting) apply(flag *kong.Flag) error {
	for _, value := range s.values {
		switch {
		case flag.Parse(kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: value}), flag.Target) == nil:
		case s.secret || !quotable(value): // YAML joins an indented token:VALUE to the line above
			return fmt.Errorf("%s must be %s", s.source, expected(flag))
		default:
			return fmt.Errorf("%s is %q; it must be %s", s.source, value, expected(flag))
		}
	}
	if isNegative(flag) {
		return fmt.Errorf("%s is negative; it must be %s", s.source, expected(flag))
	}
	if flag.Tag.Has(positiveTag) && flag.Target.IsZero() && (s.onLine || len(s.values) > 0) {
		return fmt.Errorf("%s is 0; give more than that, or leave it out for the default", s.source)
	}
	if list, ok := flag.Target.Interface().([]string); ok && flag.Tag.Sep != -1 && len(list) > 0 {
		flag.Target.Set(reflect.ValueOf(split(flag, strings.Join(list, ","))))
	}
	return nil
}

func isNegative(flag *kong.Flag) bool {
	value := reflect.Indirect(flag.Target)
	return value.CanInt() && (value.Type() == reflect.TypeFor[int]() || value.Type() == reflect.TypeFor[time.Duration]()) && value.Int() < 0
}

func expected(flag *kong.Flag) string {
	switch flag.Target.Interface().(type) {
	case bool:
		return "true or false"
	case int, *int:
		if flag.Tag.Has(positiveTag) {
			return "a whole number, 1 or more"
		}
		return "a whole number, 0 or more"
	case time.Duration, *time.Duration:
		return "a duration with a unit, such as 30s or 5m"
	default:
		return strings.TrimSuffix(flag.Help, ".")
	}
}
