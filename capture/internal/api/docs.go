package api

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

//go:embed docs.html
var docsSource string

var docsPage = template.Must(template.New("docs").Funcs(template.FuncMap{
	"base": path.Base, "limits": limits, "contains": slices.Contains[[]string], "curl": curl,
}).Parse(docsSource))

type routeGroup struct {
	Title      string
	Operations []*huma.Operation
}

// serveDocs shows the OpenAPI document as one page, which loads nothing and runs no script.
func (routes *Routes) serveDocs(w http.ResponseWriter, _ *http.Request, _ string) error {
	var operations []*huma.Operation
	for _, name := range slices.Sorted(maps.Keys(routes.document.Paths)) {
		item := routes.document.Paths[name]
		operations = append(operations, item.Get, item.Post, item.Put, item.Patch, item.Delete)
	}
	operations = slices.DeleteFunc(operations, func(o *huma.Operation) bool { return o == nil })
	others := slices.DeleteFunc(slices.Clone(operations), func(o *huma.Operation) bool { return placeOf(o, common) >= 0 })
	operations = slices.DeleteFunc(operations, func(o *huma.Operation) bool { return placeOf(o, common) < 0 })
	slices.SortFunc(operations, func(a, b *huma.Operation) int { return placeOf(a, common) - placeOf(b, common) })

	var page bytes.Buffer
	schemas.RLock()
	err := docsPage.Execute(&page, struct {
		Info    *huma.Info
		Groups  []routeGroup
		Schemas map[string]*huma.Schema
	}{routes.document.Info, []routeGroup{{"Common routes", operations}, {"Other routes", others}}, schemas.Map()})
	schemas.RUnlock()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	w.Header().Set("Referrer-Policy", "no-referrer")
	_, _ = page.WriteTo(w) // this fails only when the caller has left
	return nil
}

// limits words the bounds of a value.
func limits(s *huma.Schema) string {
	var parts []string
	if s.Minimum != nil {
		parts = append(parts, fmt.Sprintf("from %.10g", *s.Minimum))
	}
	if s.Maximum != nil {
		parts = append(parts, fmt.Sprintf("up to %.10g", *s.Maximum))
	}
	if s.MaxLength != nil {
		parts = append(parts, fmt.Sprintf("up to %d characters", *s.MaxLength))
	}
	if s.MaxItems != nil {
		parts = append(parts, fmt.Sprintf("up to %d items", *s.MaxItems))
	}
	if s.Default != nil {
		value, _ := json.Marshal(s.Default) // as /openapi.json has done
		parts = append(parts, string(value)+" by default")
	}
	return strings.Join(parts, ", ")
}
