//go:build release

package compat

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestTheLastReleaseRefusesWhatIsSealedAndReadsItOnceItIsNot(t *testing.T) {
	t.Parallel()
	const key, cookies = "a-key-for-this-test-alone", `[{"name": "login", "value": "kept", "domain": "shop.example"}]`
	common := []string{"--redis=" + testenv.StartRedis(t).URL(), "--max-jobs=0"}
	old, sealing := harness.StartReleasedNode(t, common...), harness.StartNode(t, append(common, "--encryption-key="+key)...)
	expect(t, sealing.Request(http.MethodPut, "/jars/shop", strings.NewReader(cookies)), http.StatusOK, "shop")
	expect(t, sealing.Request(http.MethodPost, "/jobs", strings.NewReader(`{"html": "a"}`)), http.StatusAccepted, "queued")

	expect(t, old.Request(http.MethodPut, "/jars/shop", strings.NewReader(cookies)), http.StatusServiceUnavailable, "upgrade this node")
	expect(t, old.Request(http.MethodGet, "/jobs", nil), http.StatusServiceUnavailable, "upgrade this node")

	opening := harness.StartNode(t, append(common, "--encryption-key=none,"+key)...)
	harness.Eventually(t, func() error {
		if done := opening.Logs("all are under the current encryption key"); len(done) < 5 {
			return fmt.Errorf("only these are in the clear: %s", done)
		}
		return nil
	})
	expect(t, old.Request(http.MethodGet, "/jars/shop", nil), http.StatusOK, "kept")
	expect(t, old.Request(http.MethodGet, "/jobs", nil), http.StatusOK, "queued")
}
