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

// Explain rewords a parser's error about a flag's value, which may quote a secret.
func Explain(err error) error {
	parseError, ok := errors.AsType[*kong.ParseError](err)
	match := aboutFlag.FindStringSubmatch(err.Error())
	if !ok || match == nil {
		return err
	}
	for _, flag := range parseError.Context.Flags() {
		if flag.Name != match[1] {
			continue
		}
		if flag.Target.Kind() == reflect.String || flag.IsSlice() {
			return fmt.Errorf("--%s needs a value; write one that begins with a dash as --%[1]s=VALUE", flag.Name)
		}
		if number, ok := errors.AsType[*strconv.NumError](err); ok {
			return fmt.Errorf("--%s is %q; it must be %s", flag.Name, number.Num, expected(flag))
		}
		return fmt.Errorf("--%s must be %s", flag.Name, expected(flag))
	}
	return err
}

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
