// Package compat holds today's code to what earlier releases promised: their Go API, the names that
// their users have written down, and what their nodes say to each other.
//
// testdata has a folder for each release, which never changes. The tests behind the build tag
// "release" run the last release itself, and need git's history. The others do not.
package compat

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// eachRelease runs test with the content of each release's file of this name.
func eachRelease(t *testing.T, name string, test func(t *testing.T, content string)) {
	releases, _ := filepath.Glob("testdata/*/" + name) // the pattern is valid
	if want := filepath.Join("testdata", harness.LastRelease, name); !strings.Contains(strings.Join(releases, "\n"), want) {
		t.Fatalf("%s is missing; run make record-release", want)
	}
	for _, path := range releases {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { test(t, read(t, path)) })
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// call makes a request, such as "GET /status", and returns the answer. That must have the status, and each of parts.
func call(t *testing.T, node *harness.Node, route, body string, status int, parts ...string) string {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	return expect(t, node.Request(method, path, strings.NewReader(body)), status, parts...)
}

func expect(t *testing.T, request *http.Request, status int, parts ...string) string {
	t.Helper()
	response := harness.Do(t, request)
	if response.Status != status {
		t.Fatalf("%s %s: %d %.500s, want %d", request.Method, request.URL, response.Status, response.Body, status)
	}
	for _, part := range parts {
		if !strings.Contains(response.Body, part) {
			t.Fatalf("%s %s: %s is not in %.2000s", request.Method, request.URL, part, response.Body)
		}
	}
	return response.Body
}

func nameOf(node *harness.Node) string { return node.WaitLog("listening").Text("node") }

// visit calls f with every value inside a decoded JSON value, and its path, such as ".sessions[].name".
func visit(path string, value any, f func(path string, value any)) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			f(path+"."+key, member)
			visit(path+"."+key, member, f)
		}
	case []any:
		for _, element := range value {
			visit(path+"[]", element, f)
		}
	}
}
