package api

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// An example is what /docs adds to a route's request.
type example struct {
	route string // its method and path
	body  string // JSON, with no single quote
	more  string // further arguments of curl's
}

const pageBody = `{"url": "https://example.com/"}`

// common are the routes that most callers come for, in the order in which /docs opens with them.
var common = []example{
	{"POST /screenshot", `{"url": "https://example.com/", "options": {"fullPage": true}}`, "-o page.png"},
	{"POST /pdf", pageBody, "-o page.pdf"},
	{"POST /content", pageBody, ""},
	{"POST /scrape", `{"url": "https://example.com/", "elements": [{"selector": "h1"}]}`, ""},
	{"POST /script", `{"steps": [{"action": "goto", "url": "https://example.com/"}, {"action": "get_text"}]}`, ""},
	{"POST /jobs", `{"urls": ["https://example.com/"], "format": "screenshot"}`, ""},
	{"POST /watches", `{"url": "https://example.com/", "schedule": "daily"}`, ""},
}

// examples have a row for every route that needs more than its path.
var examples = slices.Concat(common, []example{
	{"POST /", `{"action": "ping"}`, ""},
	{"POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}`, "-H 'Accept: application/json, text/event-stream'"},
	{"POST /watches/preview", pageBody, ""},
	{"PATCH /watches/{id}", `{"schedule": "hourly"}`, ""},
})

// placeOf returns a route's index in a list of examples, or -1.
func placeOf(operation *huma.Operation, among []example) int {
	return slices.IndexFunc(among, func(e example) bool { return e.route == operation.Method+" "+operation.Path })
}

// curl writes a request for a shell, in which each parameter of the path is a variable.
func curl(operation *huma.Operation) string {
	var given example
	if i := placeOf(operation, examples); i >= 0 {
		given = examples[i]
	}
	path := pathParameter.ReplaceAllStringFunc(operation.Path, func(name string) string { return "$" + strings.ToUpper(strings.Trim(name, "{}")) })
	lines := []string{`curl "$BROWSERPOOL_URL` + path + `"`, `-H "Authorization: Bearer $BROWSERPOOL_TOKEN"`}
	if operation.Method != http.MethodGet {
		lines[0] = strings.Replace(lines[0], "curl", "curl -X "+operation.Method, 1)
	}
	if given.body != "" {
		lines = append(lines, "-H 'Content-Type: application/json'", "-d '"+given.body+"'")
	}
	if more := cmp.Or(given.more, saveFile(operation)); more != "" {
		lines = append(lines, more)
	}
	return strings.Join(lines, " \\\n  ")
}

// saveFile keeps a stored file, which may be of any type, off the terminal.
func saveFile(operation *huma.Operation) string {
	if ok := operation.Responses["200"]; ok != nil && ok.Content["*/*"] != nil {
		return "-OJ"
	}
	return ""
}
