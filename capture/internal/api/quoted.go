package api

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var decimal = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// Unquote returns valid JSON for v's type with each string that stands for a number, a boolean, a list or an object
// replaced by that, as templates and forms write them. A string stays wherever the schema takes it, or has no use for its content.
func Unquote(data []byte, v any) []byte {
	schema := schemaOf(reflect.TypeOf(v))
	schemas.RLock()
	defer schemas.RUnlock()
	if jsontext.Value(data).Kind() != '{' {
		return data
	}
	return unquote(data, schema)
}

// unquote goes no deeper than the schema does. The caller has locked schemas.
func unquote(value jsontext.Value, schema *huma.Schema) jsontext.Value {
	choices := choicesOf(schema)
	var text string
	if value.Kind() == '"' && json.Unmarshal(value, &text) == nil {
		if slices.ContainsFunc(choices, func(choice *huma.Schema) bool { return takesString(choice, text) }) {
			return value
		}
		for _, choice := range choices {
			if content := contentAs(choice.Type, strings.TrimSpace(text)); content != nil {
				return unquote(content, choice)
			}
		}
	}
	for _, choice := range choices {
		switch {
		case choice.Type == huma.TypeObject && value.Kind() == '{':
			others, _ := choice.AdditionalProperties.(*huma.Schema)
			return rewrite(value, func(members map[string]jsontext.Value) {
				for name, member := range members {
					members[name] = unquote(member, cmp.Or(choice.Properties[name], others))
				}
			})
		case choice.Type == huma.TypeArray && value.Kind() == '[':
			return rewrite(value, func(items []jsontext.Value) {
				for i, item := range items {
					items[i] = unquote(item, choice.Items)
				}
			})
		}
	}
	return value
}

// choicesOf lists the forms that a schema allows, which for most is one.
func choicesOf(schema *huma.Schema) (choices []*huma.Schema) {
	switch {
	case schema == nil:
		return nil
	case schema.Ref != "":
		return choicesOf(schemas.SchemaFromRef(schema.Ref))
	case len(schema.OneOf)+len(schema.AnyOf) == 0:
		return []*huma.Schema{schema}
	}
	for _, choice := range slices.Concat(schema.OneOf, schema.AnyOf) {
		choices = append(choices, choicesOf(choice)...)
	}
	return choices
}

func takesString(schema *huma.Schema, text string) bool {
	return schema.Type == "" || schema.Type == huma.TypeString && (schema.Enum == nil || slices.Contains(schema.Enum, any(text)))
}

// contentAs returns text as JSON of a schema's type, or nil if it is none.
func contentAs(schemaType, text string) jsontext.Value {
	switch content := jsontext.Value(text); {
	case (schemaType == huma.TypeNumber || schemaType == huma.TypeInteger) && decimal.MatchString(text):
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return strconv.AppendFloat(nil, number, 'f', -1, 64)
		}
	case schemaType == huma.TypeBoolean && (text == "true" || text == "false"):
		return content
	case schemaType == huma.TypeObject && content.Kind() == '{', schemaType == huma.TypeArray && content.Kind() == '[':
		if content.IsValid() {
			return content
		}
	}
	return nil
}

// rewrite returns an object or a list after change has been at its parts.
func rewrite[T any](value jsontext.Value, change func(T)) jsontext.Value {
	var parts T
	if json.Unmarshal(value, &parts) != nil {
		return value
	}
	change(parts)
	changed, err := json.Marshal(parts, json.Deterministic(true))
	if err != nil {
		return value
	}
	return changed
}
