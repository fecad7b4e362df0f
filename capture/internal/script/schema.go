package script

import (
	"encoding/json"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// Grammar describes, in Markdown, what a script may have besides the rows of [ActionTable].
const Grammar = `A step is {"action": NAME, ...parameters}. With "output_id": ID, its data is also put in outputs.ID.
All times are in seconds. A selector is CSS, or XPath after "xpath=". In place of any selector, "ref": "e12" names the element
that a snapshot showed with [ref=e12], in any frame; x and y are CSS pixels of the viewport. A step may instead be one of:

- {"if": {"condition": CONDITION, "then": [STEPS], "else": [STEPS]}}
- {"repeat": {"count": 1-100, "steps": [STEPS]}}
- {"while": {"condition": CONDITION, "max_iterations": 1-100, "steps": [STEPS]}}

A condition has a "type", and may have a "timeout" of up to 60 for which to wait for it. The types, with their fields, are
element (selector or ref, state), text (text), url (matches, with * for anything), javascript (expression),
output (output_id, path as a list, and equals or exists), all and any (conditions), and not (condition).`

// Schema describes a script for OpenAPI, from the table of actions. A step's x-data is what it returns.
func (Script) Schema(registry huma.Registry) *huma.Schema {
	step := &huma.Schema{Type: huma.TypeObject}
	for _, a := range actions {
		schema := schemaOf(registry, a.params)
		schema.Title, schema.Description, schema.Required = a.name, a.summary, append(schema.Required, "action")
		schema.Properties["action"] = &huma.Schema{Type: huma.TypeString, Enum: []any{a.name}}
		schema.Properties["output_id"] = &huma.Schema{Type: huma.TypeString}
		schema.Extensions = map[string]any{"x-data": dataSchema(registry, a.data)}
		step.OneOf = append(step.OneOf, schema)
	}
	for _, name := range []string{controlIf, controlRepeat, controlWhile} {
		returns := "Returns iterations, each with its iteration and step_results."
		if name == controlIf {
			returns = "Returns matched, branch and step_results."
		}
		step.OneOf = append(step.OneOf, &huma.Schema{
			Type: huma.TypeObject, Title: name, Description: returns, Required: []string{name}, Properties: map[string]*huma.Schema{name: {Type: huma.TypeObject}},
		})
	}
	schema := schemaOf(registry, reflect.TypeFor[settings]())
	schema.Properties["action"] = &huma.Schema{Type: huma.TypeString, Enum: []any{runScript}}
	schema.Properties["steps"] = &huma.Schema{Type: huma.TypeArray, Items: step, Description: Grammar}
	schema.Properties["yaml"] = &huma.Schema{Type: huma.TypeString, Description: "A whole script as text, in place of steps."}
	return schema
}

func schemaOf(registry huma.Registry, params reflect.Type) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}, AdditionalProperties: false}
	all := paramsOf(params)
	for _, p := range all {
		tag, property := p.field.Tag, huma.SchemaFromType(registry, p.field.Type)
		property.Nullable = false
		if text := tag.Get("default"); text != "" {
			value := reflect.New(p.field.Type).Elem()
			_ = new(parser).set(value, p, scalar(text)) // a test tries every default
			property.Default = value.Interface()
		}
		for _, choice := range p.choices() {
			property.Enum = append(property.Enum, choice)
		}
		if tag.Get("range") != "" {
			least, greatest, unit := p.bounds()
			property.Minimum, property.Maximum, property.Description = &least, &greatest, unit
		}
		if standIns := p.standIns(all); len(standIns) > 0 {
			either := new(huma.Schema)
			for _, name := range append(standIns, p.name) {
				either.AnyOf = append(either.AnyOf, &huma.Schema{Type: huma.TypeObject, Required: []string{name}, Properties: map[string]*huma.Schema{name: {}}})
			}
			schema.AllOf = append(schema.AllOf, either)
		} else if tag.Get("required") != "" {
			schema.Required = append(schema.Required, p.name)
		}
		schema.Properties[p.name] = property
	}
	return schema
}

// dataSchema keeps structs from huma, which reads the tags of a [param] in its own way.
func dataSchema(registry huma.Registry, kind reflect.Type) *huma.Schema {
	switch {
	case kind.Kind() == reflect.Pointer:
		return dataSchema(registry, kind.Elem())
	case kind.Implements(reflect.TypeFor[json.Marshaler]()):
		return &huma.Schema{}
	case kind.Kind() == reflect.Slice && kind.Elem().Kind() != reflect.Uint8:
		return &huma.Schema{Type: huma.TypeArray, Items: dataSchema(registry, kind.Elem())}
	case kind.Kind() != reflect.Struct:
		return huma.SchemaFromType(registry, kind)
	}
	schema := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{}}
	for _, p := range paramsOf(kind) {
		schema.Properties[p.name] = dataSchema(registry, p.field.Type)
	}
	return schema
}
