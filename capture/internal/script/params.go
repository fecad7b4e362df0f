package script

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A param is a field of a struct of parameters, as its tags describe it:
//
//	json      its name
//	required  "text" if it must be given and not be empty, "any" if it must be given
//	unless    the parameters, joined by a space, any of which can stand in for a required one
//	default   its value when it is not given
//	enum      the values that it may have, joined by |
//	range     its least and greatest values, joined by a space, and then their unit
//	later     "true" if some release has the action without it; see [call.MarshalJSON]
//
// A struct may also have a method Check, for what tags cannot say.
type param struct {
	name  string
	field reflect.StructField
}

func paramsOf(kind reflect.Type) []param {
	var params []param
	for field := range kind.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			params = append(params, param{name, field})
		} else if field.Anonymous {
			for _, inner := range paramsOf(field.Type) {
				inner.field.Index = slices.Concat(field.Index, inner.field.Index)
				params = append(params, inner)
			}
		}
	}
	return params
}

func (p param) choices() []string {
	return strings.FieldsFunc(p.field.Tag.Get("enum"), func(r rune) bool { return r == '|' })
}

// standIns returns those among params that can be given in place of p.
func (p param) standIns(params []param) []string {
	return slices.DeleteFunc(strings.Fields(p.field.Tag.Get("unless")), func(name string) bool {
		return !slices.ContainsFunc(params, func(other param) bool { return other.name == name })
	})
}

func (p param) bounds() (least, greatest float64, unit string) {
	least, greatest = math.Inf(-1), math.Inf(1)
	_, _ = fmt.Sscan(p.field.Tag.Get("range"), &least, &greatest, &unit) // the unit is optional
	return least, greatest, unit
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

// String is the parameter as the manual writes it. A default is the first of its choices.
func (p param) String() string {
	tag := p.field.Tag
	values := strings.ReplaceAll(cmp.Or(tag.Get("enum"), tag.Get("default")), "|", "/")
	switch {
	case tag.Get("required") != "":
		return p.name
	case tag.Get("default") != "":
		return p.name + "=" + values
	default:
		return strings.TrimSpace(p.name + "? " + values)
	}
}

// decode fills the struct that into points to from f, in which nothing may be left over.
// others are the names that the caller has taken.
func (p *parser) decode(f *fields, into any, others ...string) error {
	target := reflect.ValueOf(into).Elem()
	params := paramsOf(target.Type())
	nodes, names := make([]*yaml.Node, len(params)), make([]string, len(params))
	for i, param := range params {
		nodes[i], names[i] = f.take(param.name), param.name
	}
	// First, since a misspelt name explains a missing one.
	if err := f.finish(append(names, others...)...); err != nil {
		return err
	}
	for i, param := range params {
		node, tag, standIns := nodes[i], param.field.Tag, param.standIns(params)
		switch {
		case node != nil:
		case slices.ContainsFunc(standIns, func(name string) bool { return nodes[slices.Index(names, name)] != nil }):
			continue
		case tag.Get("required") != "" && slices.Contains(f.names, param.name):
			return mistakeAt(f.node, "%q has no value; in YAML, put quotes round one that begins with #", param.name)
		case tag.Get("required") != "":
			return mistakeAt(f.node, "%q is missing; add %s", param.name, strings.Join(append([]string{"it"}, standIns...), ", or "))
		case tag.Get("default") != "":
			node = scalar(tag.Get("default"))
		default:
			continue
		}
		if err := p.set(target.FieldByIndex(param.field.Index), param, node); err != nil {
			return err
		}
	}
	if checked, ok := into.(interface{ Check() error }); ok {
		if err := checked.Check(); err != nil {
			return mistakeAt(f.node, "%v", err)
		}
	}
	return nil
}

func (p *parser) set(value reflect.Value, param param, node *yaml.Node) error {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		return p.set(value.Elem(), param, node)
	case reflect.Slice:
		items, err := p.sequence(node, param.name)
		value.Set(reflect.MakeSlice(value.Type(), len(items), len(items)))
		for i := 0; i < len(items) && err == nil; i++ {
			err = p.set(value.Index(i), param, items[i])
		}
		return err
	}
	// YAML reads an unknown tag, as in "value: !abc", as no text at all.
	if node.Kind != yaml.ScalarNode || node.ShortTag() == tagNull || !strings.HasPrefix(node.ShortTag(), "!!") {
		return mistakeAt(node, "%q must be a single value; in YAML, put quotes round one that has a colon or begins with [, { or !", param.name)
	}
	switch value.Kind() {
	case reflect.String:
		return setText(value, param, node)
	case reflect.Bool:
		if scalar(node.Value).Decode(value.Addr().Interface()) != nil || node.Value == "" {
			return mistakeAt(node, "%q is %s; it must be true or false", param.name, describe(node))
		}
		return nil
	default:
		return setNumber(value, param, node)
	}
}

func setText(value reflect.Value, param param, node *yaml.Node) error {
	text := node.Value
	if choices := param.choices(); len(choices) > 0 {
		i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, strings.TrimSpace(text)) })
		if i < 0 {
			return mistakeAt(node, "%q is %s; it must be one of %s", param.name, describe(node), strings.Join(choices, ", "))
		}
		text = choices[i]
	}
	if text == "" && param.field.Tag.Get("required") == "text" {
		return mistakeAt(node, "%q is empty; give it a value", param.name)
	}
	value.SetString(text)
	return nil
}

func setNumber(value reflect.Value, param param, node *yaml.Node) error {
	n, err := number(node, strconv.Quote(param.name))
	if err != nil {
		return err
	}
	least, greatest, unit := param.bounds()
	switch {
	case n < least || n > greatest:
		return mistakeAt(node, "%q is %s; it must be from %v to %s", param.name, node.Value, least, strings.TrimSpace(strconv.FormatFloat(greatest, 'f', -1, 64)+" "+unit))
	case value.CanFloat():
		value.SetFloat(n)
	case n != math.Trunc(n):
		return mistakeAt(node, "%q is %s; it must be a whole number", param.name, node.Value)
	default:
		value.SetInt(int64(n))
	}
	return nil
}

func number(node *yaml.Node, what string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(node.Value), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, mistakeAt(node, "%s is %s; it must be a plain number, such as 2 or 0.5", what, describe(node))
	}
	return n, nil
}
