package render

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAPopupsDialogDoesNotHoldUpARender(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		f := fixture{t, harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0"), harness.StartSite(t)}
		url := f.page("/opener", `<body><script>const popup = open(); popup.alert(1); popup.confirm(2); document.body.append("answered")</script>`)
		f.equal(f.text(body{"url": url}), "answered")
	})
}
