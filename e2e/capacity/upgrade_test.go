//go:build release

package capacity

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestRollingUpgradeFromTheLastReleaseFailsNoSession(t *testing.T) {
	t.Parallel()
	restartUnderLoad(t, harness.StartReleasedNode)
}
