package compat

import (
	"errors"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const (
	module  = "github.com/browserpool/browserpool"
	apiFile = "api.txt"
)

func TestExportedPackagesKeepTheReleasesAPI(t *testing.T) {
	t.Parallel()
	imports := importerOf(t, harness.Path("."))
	today := apiOf(t, harness.Path("."), imports)
	eachRelease(t, apiFile, func(t *testing.T, released string) {
		for _, change := range breakingChanges(t, imports, released, today) {
			t.Error(change)
		}
	})
}

func TestBreakingChangesAreSeenThroughAliases(t *testing.T) {
	t.Parallel()
	const (
		released = "type Options struct{ Name string; Limit Limit }; func (*Options) Check() error; type Limit int; func Open(Options)"
		aliases  = `import "m/internal/core"; type Options = core.Options; type Limit = core.Bound; func Open(core.Options)`
		moved    = "type Options struct{ Name string; Limit Bound; secret int }; func (*Options) Check() error; type Bound int"
	)
	outline := func(front, core string) string {
		internal := typeCheck(t, "m/internal/core", "package core; "+core, nil)
		return outlineOf("m", []*types.Package{typeCheck(t, "m/front", "package front; "+front, onlyPackage{internal})})
	}
	for _, c := range []struct{ from, to, want string }{
		{"", "", ""},
		{"secret int", "Added int", ""},
		{"Name string;", "", "Front_Options.Name: removed"},
		{"Name string", "Name int", "Front_Options.Name: changed from string to int"},
		{"Check", "check", "(*Front_Options).Check: removed"},
		{"Check()", "Check(bool)", "(*Front_Options).Check: changed from func() error to func(bool) error"},
		{"Bound int", "Bound string", "Front_Limit: changed from int to string"},
		{"secret int", "secret []int", "Front_Options: old is comparable, new is not"},
	} {
		today := outline(aliases, strings.Replace(moved, c.from, c.to, 1))
		for _, before := range []string{outline(released, ""), outline(aliases, moved)} {
			if got := strings.Join(breakingChanges(t, nil, before, today), "\n"); got != c.want {
				t.Errorf("with %q for %q the changes are %q, want %q", c.to, c.from, got, c.want)
			}
		}
	}
}

type onlyPackage struct{ pkg *types.Package }

func (o onlyPackage) Import(string) (*types.Package, error) { return o.pkg, nil }

func breakingChanges(t *testing.T, imports types.Importer, before, after string) (changes []string) {
	t.Helper()
	for _, change := range apidiff.Changes(typeCheck(t, "api", before, imports), typeCheck(t, "api", after, imports)).Changes {
		if !change.Compatible {
			changes = append(changes, change.Message)
		}
	}
	return changes
}

func typeCheck(t *testing.T, path, source string, imports types.Importer) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := (&types.Config{Importer: imports, IgnoreFuncBodies: true}).Check(path, files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

// apiOf returns the outline of every package in a checkout that another module can import.
func apiOf(t *testing.T, checkout string, imports types.Importer) string {
	t.Helper()
	var packages []*types.Package
	for _, path := range exportedPackages(t, checkout) {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		packages = append(packages, pkg)
	}
	return outlineOf(module, packages)
}

func exportedPackages(t *testing.T, checkout string) []string {
	paths := strings.Fields(goList(t, checkout, "-find", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."))
	return slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path+"/", "/internal/") })
}

// importerOf reads a checkout's exported packages, and those that they import, as the compiler left them.
func importerOf(t *testing.T, checkout string) types.Importer {
	files := map[string]string{}
	for line := range strings.Lines(goList(t, checkout, append([]string{"-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, exportedPackages(t, checkout)...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if files[path] == "" {
			return nil, errors.New("the release's API uses this package, and today's does not")
		}
		return os.Open(files[path])
	})
}

func goList(t *testing.T, checkout string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = checkout, &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return strings.TrimSpace(string(output))
}
