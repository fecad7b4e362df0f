package settings

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// Decimal makes a parser read 010 as ten, where kong would take it for octal.
func Decimal() kong.Option {
	return kong.TypeMapper(reflect.TypeFor[int](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		var text string
		if err := ctx.Scan.PopValueInto("number", &text); err != nil {
			return err
		}
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 32)
		target.SetInt(number)
		return err
	}))
}

var aboutFlag = regexp.MustCompile(`^--([a-z-]+): `)

// harmless matches the parser's errors that quote only a name: of a command, a flag or an argument.
var harmless = regexp.MustCompile(`^(unknown flag --?[a-z-]{1,24}(, did you mean .*)?|expected ("<[a-z=]+>( \.\.\.)?"|one of [a-z", ]+))$`)

// choices matches the start of an error about an argument, up to where it quotes what was typed.
var choices = regexp.MustCompile(`^<[a-z]+> must be one of "[a-z",]+`)

var suggestion = regexp.MustCompile(`, did you mean (one of )?[a-z", -]+\?$`)

// Explain rewords a parser's error, which may quote a secret. One that it does not know is withheld.
func Explain(err error) error {
	parseError, ok := errors.AsType[*kong.ParseError](err)
	match := aboutFlag.FindStringSubmatch(err.Error())
	switch text := err.Error(); {
	case !ok || harmless.MatchString(text):
		return err
	case strings.HasPrefix(text, "unexpected argument") && parseError.Context.Selected() == nil:
		return errors.New("unknown command" + suggestion.FindString(text))
	case strings.HasPrefix(text, "unexpected argument"):
		return errors.New("unexpected argument; keep a command's arguments together, with no flag between them, and quote a value that has spaces")
	case strings.HasPrefix(text, "unknown flag"):
		return errors.New("unknown flag; write each as --name or --name=VALUE")
	case choices.MatchString(text):
		return errors.New(choices.FindString(text))
	case match == nil:
		return errors.New("an argument is not valid")
	}
	for _, flag := range parseError.Context.Flags() {
		if flag.Name != match[1] {
			continue
		}
		if flag.Target.Kind() == reflect.String || flag.IsSlice() {
			return fmt.Errorf("--%s needs a value; write one that begins with a dash as --%[1]s=VALUE", flag.Name)
		}
		if number, ok := errors.AsType[*strconv.NumError](err); ok && quotable(number.Num) {
			return fmt.Errorf("--%s is %q; it must be %s", flag.Name, number.Num, expected(flag))
		}
		return fmt.Errorf("--%s must be %s", flag.Name, expected(flag))
	}
	return errors.New("a flag's value is not valid")
}

// quotable reports whether a bad value looks like a slip in a number or a word, and not like a URL or a token.
func quotable(value string) bool { return len(value) <= 16 && !strings.ContainsAny(value, ":=@") }

// othersVariable matches the clients' variable, and those that Kubernetes sets for a service named browserpool.
var othersVariable = regexp.MustCompile(`^BROWSERPOOL_(URL$|(.*_)?(PORT($|_)|SERVICE_))`)

// UnknownVariables returns the names in environ that look like settings of the selected command, and are not.
func UnknownVariables(command *kong.Context, environ []string) []string {
	var unknown []string
	for _, pair := range environ {
		name, _, _ := strings.Cut(pair, "=")
		known := slices.ContainsFunc(command.Selected().Flags, func(flag *kong.Flag) bool { return variable(flag) == name })
		if strings.HasPrefix(name, variablePrefix) && !known && !othersVariable.MatchString(name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}
