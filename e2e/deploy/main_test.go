// Package deploy tests the files in the checkout's deploy folder against the built binary.
package deploy

import (
	"os"
	"os/exec"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(harness.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// run returns the output of a command that must succeed.
func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}
