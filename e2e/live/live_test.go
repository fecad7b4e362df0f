// Package live tests the live view with a Chrome that plays the person: in a handoff, in the dashboard and embedded.
package live

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

const token = "s3cret"

// play runs parts of live.mjs through a gateway, each written as "PART VIEW [MODE]".
func play(t *testing.T, host harness.Starter, chrome string, parts ...string) {
	t.Helper()
	site := harness.StartSite(t)
	config := filepath.Join(t.TempDir(), "pool.yaml")
	if err := os.WriteFile(config, []byte("tenants:\n- {name: shop, token: "+token+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--redis=" + testenv.StartRedis(t).URL(), "--config=" + config}
	gateway := harness.StartNode(t, append(flags, "--capacity=0")...)
	host(t, append(flags, "--chrome="+chrome, "--chrome-arg=--site-per-process", "--warm-pages=0")...).Token = token
	gateway.Token = token
	person := harness.StartBareChrome(t, harness.HeadlessShell(t))
	script := harness.Start(t, harness.Script("live.mjs", append([]string{person, site.URL, gateway.Addr, token}, parts...)...))
	for line := ""; line != "done"; { // it may take longer than one wait, as long as it keeps printing
		line = script.ReadLine()
	}
	script.Finish()
}

func TestInputGoesWhereThePersonSeesItGo(t *testing.T) {
	t.Parallel()
	play(t, harness.StartNode, harness.HeadlessShell(t), "tabs handoff", "tabs dashboard", "tabs embedded", "composing handoff")
}

func TestDialogsWaitForThePerson(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		play(t, harness.StartNode, chrome, "dialogs dashboard", "playwright handoff", "playwright handoff dedicated", "unheard handoff")
	})
}

func TestADialogThatOutlastsItsFrameInAHandoffSparesTheNeighbours(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) { play(t, harness.StartNode, chrome, "orphans handoff") })
}

func TestChoicesAreDrawnByTheView(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) { play(t, harness.StartNode, chrome, "choices handoff") })
}

func TestAViewThatIsNotLiveSaysSo(t *testing.T) {
	t.Parallel()
	play(t, harness.StartNode, harness.HeadlessShell(t), "stall handoff", "trouble dashboard", "stranger dashboard")
}
