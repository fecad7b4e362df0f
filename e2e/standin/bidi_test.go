package standin

import (
	"os"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestBiDiWorksThroughTheStandIn(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome)
		cmd := harness.Script("bidi-standin.mjs", standIn(t), site.URL, harness.Chromedriver(t), t.TempDir())
		cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+node.URL())
		script := harness.Start(t, cmd)
		script.ExpectLine("true " + harness.SiteTitle + " 1")
		script.ExpectLine("naïve 日本語 🙂 12")
		script.ExpectLine("from the mock")
		script.ExpectLine(harness.SiteDownload)
		for _, line := range []string{"in first.txt", "in second é.txt", "no such file", "download.default_directory"} {
			script.ExpectLine(line)
		}
		script.ExpectLine("naïve 日本語 🙂")
		script.Finish()
	})
}
