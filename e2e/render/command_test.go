package render

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func (f fixture) command(args ...string) *harness.Process {
	return harness.Start(f, exec.Command(harness.Binary(f), append([]string{"render"}, args...)...))
}

func (f fixture) read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		f.Fatal(err)
	}
	return string(data)
}

func TestCommandAsksANode(t *testing.T) {
	f := start(t, "--token=secret", "--capture-egress=any")
	output := filepath.Join(t.TempDir(), "shot.JPG")
	f.command(f.page("/tall", tall), "--url", f.node.URL(), "-o", output, "--full-page", "--viewport=300x200").Finish()
	f.image(f.read(output), "jpeg", 300, 2080)

	failed := f.command(f.site.URL+"/tall", "--url", f.node.URL(), "-o", output, "--selector=#absent")
	f.equal(failed.Wait(), 1)
	f.contains(failed.Stderr(), "#absent")
	f.image(f.read(output), "jpeg", 300, 2080)
}

func TestCommandRunsOnItsOwn(t *testing.T) {
	t.Parallel()
	f := fixture{T: t, site: harness.StartSite(t)}
	file := filepath.Join(t.TempDir(), "page.html")
	page := "\ufeff<h1>Grüße</h1><script src=" + f.page("/zone.js", "document.body.append(Intl.DateTimeFormat().resolvedOptions().timeZone)") + "></script>"
	if err := os.WriteFile(file, []byte(page), 0o600); err != nil {
		t.Fatal(err)
	}
	command := f.command(file, "-f", "md", "--option=timezone=Asia/Tokyo", "--chrome="+harness.HeadlessShell(t))
	command.Finish()
	f.equal(command.Stdout(), "# Grüße\n\nAsia/Tokyo")
}

func testOpenAPIDescribesTheRoutesAndDocsNeedNoNetwork(f fixture) {
	text := f.node.Get("/openapi.json")
	var document struct {
		Paths      map[string]map[string]json.RawMessage
		Components struct{ Schemas map[string]json.RawMessage }
	}
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		f.Fatal(err)
	}
	for route, schema := range map[string]string{"/content": "RenderContent", "/screenshot": "RenderScreenshot", "/pdf": "RenderPDF", "/scrape": "RenderScrape"} {
		f.contains(string(document.Paths[route]["post"]), "/"+schema+`"`, "X-Response-Code")
		f.contains(string(document.Components.Schemas[schema]), `"gotoOptions"`, `"additionalProperties":false`)
	}
	for _, reference := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllStringSubmatch(text, -1) {
		if document.Components.Schemas[reference[1]] == nil {
			f.Errorf("%s is not defined", reference[0])
		}
	}
	docs := f.node.Get("/docs")
	f.contains(docs, "POST /scrape", "<code>waitForSelector</code>", "<code>networkidle0</code>", `id="RenderViewport"`, "<summary><code>goto</code> Opens a URL.")
	f.lacks(docs, "<script", "<link", "src=", `href="http`)
}
