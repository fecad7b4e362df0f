package e2e

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// Chrome opens Puppeteer's first page only when the script turns to it.
func TestFirstPageUsedLateIsLikeAnyOther(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := harness.StartSite(t), harness.StartNode(t, "--chrome="+chrome)
		script := harness.Start(t, harness.Script("first-page.mjs", node.URL(), site.URL))
		script.ExpectLine(`{"url":"about:blank","history":1,"others":1,"title":"Fixture","opensPopup":true,"oneID":true,"created":["page","page"],"left":2}`)
		script.Finish()
	})
}
