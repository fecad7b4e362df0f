// Package redis tests a fleet on each kind of Redis, through outages and failovers.
package redis

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
