package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"
)

// JSONSchema returns the schema by which [Decode] checks a struct, which must hold no other struct.
func JSONSchema(v any) *huma.Schema {
	return huma.SchemaFromType(huma.NewMapRegistry("", huma.DefaultSchemaNamer), reflect.TypeOf(v))
}
