package compat

import (
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// addServed adds the names that a running node tells: routes, options, fields and metrics.
func (p product) addServed(t *testing.T, found, listed names, source string) {
	node := p.start(t, "--admin-listen=127.0.0.1:0", "--warm-pages=0")
	address, err := url.Parse(node.WaitLog("listening").Text("admin"))
	if err != nil {
		t.Fatal(err)
	}
	public := *node
	node.Addr = address.Host // the harness reads /status there
	known := strings.Join(listed.without(nil), "\n")

	paths := append(matches(`"(?:[A-Z]* )?(/[\w./{}$-]*)"`, source), matches(`route [A-Z]+ (.*)`, known)...)
	described := harness.Decode[document](t, public.Get("/openapi.json"))
	paths = slices.AppendSeq(paths, maps.Keys(described.Paths))
	addRoutes(t, found, "route", &public, paths)
	addRoutes(t, found, "admin-route", node, paths)
	addOptions(t, found, &public, append(matches(`"([a-z][a-zA-Z]*)"`, source), matches(`(?m)^option (.*)`, known)...))
	addDocumented(found, described)
	addAnswers(t, found, &public, node)
	addMetrics(found, node.Get("/metrics"))
}

const anySegment = "{}"

var (
	wildcard = regexp.MustCompile(`\{[\w.]*\}`)
	// The routes under two pages are their own, and may change in any release. A file with no name is no route at all.
	unpromised = regexp.MustCompile(`^\w+ /(dashboard|handoff)/|^(PUT|DELETE) .*/files$`)
)

// addRoutes asks with a method that no route takes, so that a node only says which ones it does.
func addRoutes(t *testing.T, found names, kind string, node *harness.Node, paths []string) {
	answers := map[string][]string{}
	methodsAt := func(segments []string) []string {
		path := strings.Join(segments, "/")
		if _, asked := answers[path]; !asked {
			answers[path] = matches(`([A-Z]+)`, harness.Do(t, node.Request(http.MethodTrace, path, nil)).Header.Get("Allow"))
		}
		return answers[path]
	}
	for _, path := range paths {
		for _, prefix := range []string{"", "/fleet/v1", "/chromium", "/chrome"} {
			tidy := "/" + strings.Trim(prefix+wildcard.ReplaceAllString(strings.TrimSuffix(path, "{$}"), anySegment), "/")
			if strings.Contains(tidy, "//") || strings.Contains(tidy, "/.") {
				continue
			}
			for _, method := range methodsAt(strings.Split(tidy, "/")) {
				// A segment for which anything will do is no part of the route's name.
				segments := strings.Split(tidy, "/")
				for i := 1; i < len(segments); i++ {
					if general := slices.Replace(slices.Clone(segments), i, i+1, anySegment); slices.Contains(methodsAt(general), method) {
						segments = general
					}
				}
				if route := method + " " + strings.Join(segments, "/"); !unpromised.MatchString(route) {
					found.add("%s %s", kind, route)
				}
			}
		}
	}
}

// addOptions takes a word for an option if a node does not refuse it as it does a stray one. That one keeps it from being served.
func addOptions(t *testing.T, found names, node *harness.Node, words []string) {
	const stray = "zzstray"
	refusal := func(word string) string {
		return expect(t, node.Handshake("/?"+word+"=%00&"+stray+"z=1"), http.StatusBadRequest)
	}
	unknown := refusal(stray)
	for _, word := range words {
		if refusal(word) != strings.Replace(unknown, stray, word, 1) {
			found.add("option %s", word)
		}
	}
}

// A document is what OpenAPI says that a caller may write or read.
type document struct {
	Paths map[string]map[string]struct {
		Parameters  []struct{ Name, In string }
		RequestBody payload
		Responses   map[string]payload
	}
	Components struct{ Schemas map[string]*schema }
}

type payload struct {
	Headers map[string]any
	Content map[string]struct{ Schema *schema }
}

type schema struct {
	Ref                 string `json:"$ref"`
	Properties          map[string]*schema
	Items               *schema
	OneOf, AnyOf, AllOf []*schema
	Enum                []any
}

func addDocumented(found names, d document) {
	// A field is named by its path, since a schema's name is that of a Go type.
	var addFields func(path string, s *schema, within []string)
	addFields = func(path string, s *schema, within []string) {
		if s == nil {
			return
		}
		if name, ok := strings.CutPrefix(s.Ref, "#/components/schemas/"); ok && !slices.Contains(within, name) {
			addFields(path, d.Components.Schemas[name], append(within, name))
		}
		for name, member := range s.Properties {
			found.add("%s.%s", path, name)
			addFields(path+"."+name, member, within)
		}
		addFields(path+"[]", s.Items, within)
		for _, choice := range slices.Concat(s.OneOf, s.AnyOf, s.AllOf) {
			addFields(path, choice, within)
		}
		for _, value := range s.Enum {
			found.add("%s=%v", path, value)
		}
	}
	for path, operations := range d.Paths {
		for method, operation := range operations {
			route := strings.ToUpper(method) + " " + wildcard.ReplaceAllString(path, anySegment)
			for _, parameter := range operation.Parameters {
				if parameter.In != "path" {
					found.add("parameter %s %s", route, parameter.Name)
				}
			}
			addFields("request "+route+" ", operation.RequestBody.Content["application/json"].Schema, nil)
			delete(operation.Responses, "default")
			for status, response := range operation.Responses {
				found.add("answer %s %s", route, status)
				addFields("answer "+route+" ", response.Content["application/json"].Schema, nil)
				for name := range response.Headers {
					found.add("header %s %s", route, name)
				}
			}
		}
	}
}

// measured are the fields of /sessions that appear only in time, or on some systems.
var measured = regexp.MustCompile(`^\.sessions\[\]\.(memoryBytes|cpuSeconds)$`)

// addAnswers adds the fields of the routes that OpenAPI does not describe, from a node that has one of everything.
func addAnswers(t *testing.T, found names, public, admin *harness.Node) {
	conn := harness.Connect(t, public.URL("session=one", "keepAlive=1m", "profile=one", "initialPage=false"))
	conn.NewPage(harness.StartSite(t).URL)
	for _, ask := range []struct {
		node        *harness.Node
		route, body string
		status      int
	}{
		{admin, "GET /status", "", http.StatusOK},
		{admin, "GET /nodes", "", http.StatusOK},
		{admin, "GET /health", "", http.StatusOK},
		{public, "GET /absent", "", http.StatusNotFound},
		{public, "GET /json/version", "", http.StatusOK},
		{public, "GET /json/list", "", http.StatusOK},
		{public, "PUT /json/new", "", http.StatusOK},
		{public, "GET /pressure", "", http.StatusOK},
		{public, "GET /sessions", "", http.StatusOK},
		{public, "PUT /sessions/{}/files/{}", "text", http.StatusCreated},
		{public, "GET /sessions/{}/files", "", http.StatusOK},
		{public, "POST /sessions/{}/handoff", `{"note": "Log in"}`, http.StatusCreated},
		{public, "GET /sessions/{}/handoff", "", http.StatusOK},
		{public, "DELETE /sessions/{}/handoff", "", http.StatusOK},
		{public, "GET /profiles", "", http.StatusOK},
		{public, "GET /profiles/{}", "", http.StatusOK},
		{public, "PUT /jars/{}", oneCookie, http.StatusOK},
		{public, "GET /jars/{}", "", http.StatusOK},
		{public, "GET /jars", "", http.StatusOK},
	} {
		answer := call(t, ask.node, strings.ReplaceAll(ask.route, anySegment, "one"), ask.body, ask.status)
		found.add("answer %s %d", ask.route, ask.status)
		visit("", harness.Decode[any](t, answer), func(path string, _ any) {
			if !measured.MatchString(path) {
				found.add("answer %s %s", ask.route, path)
			}
		})
	}
	call(t, public, "DELETE /sessions/one", "", http.StatusNoContent)
}

const oneCookie = `{"cookies": [{"name": "sid", "value": "s3cret", "domain": "shop.example", "path": "/"}]}`

func addMetrics(found names, metrics string) {
	for _, typed := range matches(`# TYPE (browserpool_.*)`, metrics) {
		name, _, _ := strings.Cut(typed, " ")
		found.add("metric %s", name)
		found.add("metric-type %s", typed)
	}
	for _, series := range matches(`(?m)^(browserpool_\w+\{.*)\}`, metrics) {
		name, labels, _ := strings.Cut(series, "{")
		for _, label := range matches(`(\w+)="`, labels) {
			found.add("metric-label %s %s", name, label)
		}
	}
}
