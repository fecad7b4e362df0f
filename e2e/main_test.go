// Package e2e tests the built binary with stock clients, real Chrome and real Redis.
package e2e

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.MainWithRaceDetector(m) }
