// Package api serves routes whose bodies are Go types. One schema, made from a
// type's tags, both checks the requests and describes them in OpenAPI.
package api

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/browserpool/browserpool/proxy"
)

const mediaJSON = "application/json"

// schemas holds the schema of every type that has been described or decoded.
var schemas = struct {
	sync.RWMutex
	huma.Registry
}{Registry: huma.NewMapRegistry("#/components/schemas/", schemaName)}

// schemaName begins with the package's name, since two packages may each have a Result.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, owner := huma.DefaultSchemaNamer(t, hint), path.Base(t.PkgPath())
	if t.PkgPath() == "" || strings.HasPrefix(strings.ToLower(name), strings.TrimSuffix(owner, "s")) {
		return name
	}
	return strings.ToUpper(owner[:1]) + owner[1:] + name
}

func schemaOf(t reflect.Type) *huma.Schema {
	schemas.Lock()
	defer schemas.Unlock()
	return schemas.Schema(t, true, "Body")
}

// A Route is what OpenAPI says of a handler.
type Route struct {
	Pattern     string   // an [http.ServeMux]'s, with a method
	Prefixes    []string // further paths under which it is served, such as /chromium
	Summary     string
	Description string
	Options     bool              // its query takes the options of a connection
	Query       map[string]string // further parameters, and what each does
	Body        any               // a value of the request's type, or nil
	BodyTypes   []string          // the request's media types; JSON if empty
	Form        map[string]string // the parts of a form that may stand for Body, and what each is; see [Route.form]
	Status      int               // of success; 200 if zero
	Reply       any               // a value of the type of a JSON answer, or nil
	ReplyTypes  []string          // the media types of answers that are not JSON
	Headers     map[string]string // of the answer, and what each says
}

// Routes adds routes to a server, and keeps their description.
type Routes struct {
	server   *proxy.Server
	document huma.OpenAPI
}

// New serves /openapi.json and /docs, which describe the routes that are added before the server runs.
func New(server *proxy.Server, version string) *Routes {
	routes := &Routes{server: server, document: huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "browserpool", Version: version, Description: "The HTTP routes for callers who don't speak CDP."},
		Servers: []*huma.Server{{URL: "."}},
		Components: &huma.Components{Schemas: schemas.Registry, SecuritySchemes: map[string]*huma.SecurityScheme{
			"bearer": {Type: "http", Scheme: "bearer"},
			"query":  {Type: "apiKey", In: "query", Name: "token"},
		}},
		Security: []map[string][]string{{"bearer": {}}, {"query": {}}, {}},
	}}
	server.Handle("GET /openapi.json", routes.serveDocument)
	server.Handle("GET /docs", routes.serveDocs)
	server.AddDashboardPage("docs", routes.serveDocs)
	return routes
}

// apiError is the body of every failure.
type apiError struct {
	Error proxy.Error `json:"error"`
}

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	notWord       = regexp.MustCompile(`\W+`)
)

// Add serves a route behind the access checks, and describes it.
func (routes *Routes) Add(route Route, handler proxy.HandlerFunc) {
	method, pattern, _ := strings.Cut(route.Pattern, " ")
	routes.server.Handle(route.Pattern, handler)
	for _, prefix := range route.Prefixes {
		routes.server.Handle(method+" "+prefix+pattern, handler)
		route.Description += " Also at " + prefix + pattern + "."
	}
	pattern = strings.NewReplacer("{$}", "", "...", "").Replace(pattern)
	status := cmp.Or(route.Status, http.StatusOK)
	success := &huma.Response{Description: http.StatusText(status), Content: content(route.Reply), Headers: map[string]*huma.Param{}}
	for _, media := range route.ReplyTypes {
		success.Content[media] = &huma.MediaType{}
	}
	for name, meaning := range route.Headers {
		success.Headers[name] = &huma.Param{Description: meaning, Schema: &huma.Schema{Type: huma.TypeString}}
	}
	operation := &huma.Operation{
		Method: method, Path: pattern, Summary: route.Summary, Description: strings.TrimSpace(route.Description),
		OperationID: strings.Trim(notWord.ReplaceAllString(strings.ToLower(method)+pattern, "-"), "-"),
		Parameters:  route.parameters(pattern),
		Responses: map[string]*huma.Response{
			strconv.Itoa(status): success,
			"default":            {Description: "A failure, with a stable code.", Content: content(apiError{})},
		},
	}
	if route.Body != nil {
		operation.RequestBody = &huma.RequestBody{Required: true, Content: content(route.Body, route.BodyTypes...)}
	}
	if route.Form != nil {
		operation.RequestBody.Content[MediaForm] = route.form()
	}
	routes.document.AddOperation(operation)
}

// form describes a form whose part "body" is the route's JSON, whose "files" may repeat, and whose other parts are a file each.
func (route Route) form() *huma.MediaType {
	parts := map[string]*huma.Schema{}
	for name, meaning := range route.Form {
		part := &huma.Schema{Type: huma.TypeString, Format: "binary"}
		switch name {
		case "body":
			part = &huma.Schema{Ref: schemaOf(reflect.TypeOf(route.Body)).Ref}
		case "files":
			part = &huma.Schema{Type: huma.TypeArray, Items: part}
		}
		part.Description, parts[name] = meaning, part
	}
	return &huma.MediaType{
		Schema:   &huma.Schema{Type: huma.TypeObject, Properties: parts, AdditionalProperties: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		Encoding: map[string]*huma.Encoding{"body": {ContentType: mediaJSON}},
	}
}

// options are those of a connection that matter most to a caller without one.
var options = map[string]string{
	"timeout":   "Limit on the work, from the end of its wait in the queue: milliseconds, or a duration such as 90s.",
	"mode":      "shared; exclusive for a pooled Chrome with nobody else in it; or dedicated for a fresh Chrome of its own.",
	"profile":   "The lasting browser profile to run on.",
	"cookies":   "The cookie jar to join.",
	"proxy":     "An upstream proxy, as scheme://user:password@host:port.",
	"session":   "A name for the session.",
	"label":     "A tag for the session's record, such as build:812. Repeatable.",
	"record":    "What the record holds besides its timeline: some of logs, video and on-failure.",
	"userAgent": "The pages' user agent.",
	"timezone":  "The pages' time zone, such as Europe/Berlin.",
	"locale":    "The pages' language, such as de-DE.",
}

func (route Route) parameters(pattern string) (parameters []*huma.Param) {
	text := &huma.Schema{Type: huma.TypeString}
	for _, match := range pathParameter.FindAllStringSubmatch(pattern, -1) {
		parameters = append(parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: text})
	}
	query := map[string]string{}
	if route.Options {
		maps.Copy(query, options)
	}
	maps.Copy(query, route.Query)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		parameters = append(parameters, &huma.Param{Name: name, In: "query", Description: query[name], Schema: text})
	}
	return parameters
}

func content(value any, mediaTypes ...string) map[string]*huma.MediaType {
	content := map[string]*huma.MediaType{}
	if len(mediaTypes) == 0 {
		mediaTypes = []string{mediaJSON}
	}
	for _, media := range mediaTypes {
		if value != nil {
			content[media] = &huma.MediaType{Schema: schemaOf(reflect.TypeOf(value))}
		}
	}
	return content
}

func (routes *Routes) serveDocument(w http.ResponseWriter, _ *http.Request, _ string) error {
	schemas.RLock()
	document, err := routes.document.MarshalJSON()
	schemas.RUnlock()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaJSON)
	_, _ = w.Write(document) // this fails only when the caller has left
	return nil
}
