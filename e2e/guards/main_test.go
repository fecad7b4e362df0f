// Package guards tests that nothing leaks between the clients of one shared Chrome.
package guards

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
