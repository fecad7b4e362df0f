//go:build release

package standin

import (
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestLastReleaseTakesALaunchWithFlagsButNotTheRunnersProxy(t *testing.T) {
	t.Parallel()
	node := harness.StartReleasedNode(t, "--allow-client-localhost")
	chrome := launch(t, node.URL(), "--disable-web-security", "--accept-lang=de,fr")
	conn := harness.Connect(t, chrome.socket.String())
	if got := conn.NewPage("about:blank").Eval("navigator.language"); got != "de" {
		t.Errorf("the language is %s", got)
	}
	chrome.awaitLine("no effect: --disable-web-security --accept-lang ")
	launch(t, node.URL(), "--proxy-server=localhost:1").awaitLine("needs a later release of the server")
	err := conn.Call("", "Target.createBrowserContext", harness.Params{"proxyServer": "localhost:1"}, nil)
	if err == nil || !strings.Contains(err.Error(), "needs a server of this release") {
		t.Errorf("a context's proxy: %v", err)
	}
}
