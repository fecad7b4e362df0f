// Package records tests what sessions leave behind to be looked into.
package records

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.MainWithRaceDetector(m) }
