package e2e

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func manualFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(harness.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestManualsSnippetsAreFromExamplesThatRun(t *testing.T) {
	t.Parallel()
	flatten := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	snippets := regexp.MustCompile("(?s)```\\w*\n(.*?)```").FindAllStringSubmatch(manualFile(t, "docs/clients.md"), -1)
	sources := []string{"puppeteer.mjs", "playwright.mjs", "chromedp/main.go", "rod/main.go", "cri.mjs"}
	if len(snippets) != len(sources) {
		t.Fatalf("docs/clients.md has %d snippets, want one for each of %q", len(snippets), sources)
	}
	for i, source := range sources {
		if !strings.Contains(flatten(manualFile(t, examples+source)), flatten(snippets[i][1])) {
			t.Errorf("this is not in %s:\n%s", source, snippets[i][1])
		}
	}
	// TestExamplesRunAtTheSameTime runs the first three.
	site, node := harness.StartSite(t), harness.StartNode(t)
	for _, command := range []*exec.Cmd{
		exec.Command(harness.Build(t, examples+"rod"), node.URL(), site.URL),
		exec.Command("node", harness.Path(examples+"cri.mjs"), node.URL(), site.URL),
	} {
		example := harness.Start(t, command)
		example.ExpectLine(harness.SiteTitle)
		example.Finish()
	}
}

// Some metrics exist only under some settings, so the source is read as well as a node.
func TestManualListsExactlyTheMetrics(t *testing.T) {
	t.Parallel()
	collect := func(names map[string]bool, pattern, text string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			names[match[1]] = true
		}
	}
	exported, listed := map[string]bool{}, map[string]bool{}
	collect(listed, "`(browserpool_[a-z_]+)", manualFile(t, "docs/metrics.md"))
	collect(exported, `# TYPE (browserpool_[a-z_]+)`, harness.StartNode(t).Get("/metrics"))
	for _, folder := range []string{"capture", "cmd", "proxy", "limiter", "pool"} {
		err := fs.WalkDir(os.DirFS(harness.Path(".")), folder, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".go" && !strings.HasSuffix(path, "_test.go") {
				collect(exported, `"(browserpool_[a-z_]+)", +"`, manualFile(t, path))
				collect(exported, `Name: +"(browserpool_[a-z_]+)"`, manualFile(t, path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if !maps.Equal(exported, listed) {
		t.Errorf("the code has\n%q\nbut docs/metrics.md has\n%q", slices.Sorted(maps.Keys(exported)), slices.Sorted(maps.Keys(listed)))
	}
}
