//go:build release

package live

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAViewOfASessionOnTheLastRelease(t *testing.T) {
	t.Parallel()
	play(t, harness.StartReleasedNode, harness.HeadlessShell(t), "older dashboard", "older handoff", "tabs dashboard", "choices dashboard")
}
