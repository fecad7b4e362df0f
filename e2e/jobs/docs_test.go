package jobs

import (
	"html"
	"net/http"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestDocsOpenOnTheCommonRoutesAndEachExampleWorks(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	c := start(t, "--capture-egress=any", "--token=s3cret")
	c.node.Token = "s3cret"
	page := html.UnescapeString(c.file("/docs").Body)

	expectIn(t, page, "true by default")
	if address := regexp.MustCompile(`0x[0-9a-f]{6,}`).FindString(page); address != "" {
		t.Errorf("/docs has the memory address %s", address)
	}
	for _, link := range regexp.MustCompile(`href="#([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(page, `id="`+link[1]+`"`) {
			t.Errorf("/docs links to #%s, which it lacks", link[1])
		}
	}
	_, step, _ := strings.Cut(page, "<summary><code>goto</code>")
	step, _, _ = strings.Cut(step, "</details>")
	_, returns, _ := strings.Cut(step, "Returns")
	expectIn(t, returns, "<code>title</code>", "<code>status</code>")

	examples := regexp.MustCompile(`(?s)<h3><code>(\w+) (\S+)</code></h3>.*?<pre>(.*?)</pre>`).FindAllStringSubmatch(page, -1)
	if len(examples) != strings.Count(page, "<h3><code>") || examples[0][2] != "/screenshot" {
		t.Fatalf("/docs has %d examples, and does not open with /screenshot or lacks some", len(examples))
	}
	job, watch := c.submit(object{"url": site.URL}), c.watch(object{"url": site.URL, "paused": true})
	c.ends(job, "done")
	run := c.run(watch, "baseline", 0)
	for _, deletes := range []bool{false, true} {
		for _, example := range examples {
			method, route, command := example[1], example[2], strings.ReplaceAll(example[3], "https://example.com", site.URL)
			if deletes != (method == http.MethodDelete) {
				continue
			}
			subject := job
			if strings.HasPrefix(route, "/watches") {
				subject = watch
			}
			curl := exec.Command("sh", "-c", command+" --silent --show-error --fail-with-body --noproxy '*'")
			curl.Dir = t.TempDir()
			curl.Env = append(os.Environ(), "BROWSERPOOL_URL=http://"+c.node.Addr, "BROWSERPOOL_TOKEN=s3cret", "ID="+path.Base(subject), "RUN="+path.Base(run), "INDEX=0")
			output, err := curl.CombinedOutput()
			if onlyAfterAChange.MatchString(route) && strings.Contains(string(output), "404") {
				continue
			}
			if err != nil || strings.Contains(string(output), `"success":false`) {
				t.Errorf("%s\n%v: %.300s", command, err, output)
			}
		}
	}
}

// onlyAfterAChange matches the files that a run has only if its page changed or failed.
var onlyAfterAChange = regexp.MustCompile(`/pages/\{index\}/(diff|earlier|screenshot)$`)
