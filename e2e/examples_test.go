package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const examples = "e2e/clients/examples/"

func TestExamplesRunAtTheSameTime(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--allow-host-files")
	var running []*harness.Process
	for _, command := range []*exec.Cmd{
		exec.Command("node", harness.Path(examples+"puppeteer.mjs"), node.URL(), site.URL),
		exec.Command("node", harness.Path(examples+"playwright.mjs"), node.URL(), site.URL),
		exec.Command(harness.Build(t, examples+"chromedp"), node.URL(), site.URL),
	} {
		running = append(running, harness.Start(t, command))
	}
	for _, example := range running {
		example.ExpectLine(harness.SiteTitle)
		example.Finish()
	}
}

func TestReadmeSnippetsComeFromTheExamples(t *testing.T) {
	read := func(name string) string {
		content, err := os.ReadFile(harness.Path(name))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	flatten := func(code string) string { return strings.Join(strings.Fields(code), " ") }

	snippets := regexp.MustCompile("(?s)```(?:js|go)\n(.*?)```").FindAllStringSubmatch(read("README.md"), -1)
	sources := []string{"puppeteer.mjs", "playwright.mjs", "chromedp/main.go"}
	if len(snippets) != len(sources) {
		t.Fatalf("the README has %d snippets, want one for each of %q", len(snippets), sources)
	}
	for i, source := range sources {
		if !strings.Contains(flatten(read(examples+source)), flatten(snippets[i][1])) {
			t.Errorf("this is not in %s:\n%s", source, snippets[i][1])
		}
	}
}
