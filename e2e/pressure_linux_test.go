package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// The node has a mount namespace of its own, in which its cgroup is a folder that the test writes.
func TestPressureIsTheContainersAndNotTheHosts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("cgroup", "0::/")
	write("mountinfo", "30 20 0:26 / "+dir+" rw - cgroup2 cgroup2 rw")
	write("cpu.max", "50000 100000")
	write("cpu.stat", "usage_usec 0")
	write("memory.max", "1073741824")
	write("memory.current", "10737418")
	const mount = `for file in cgroup mountinfo; do mount --bind "$0/$file" /proc/$$/$file || exit; done; exec "$@"`
	serve := harness.ServeCommand(t, "--warm-pages=0")
	node := harness.StartNodeBy(t, exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", mount, dir}, serve.Args...)...))
	type load struct{ CPU, Memory int }
	read := func() load { return harness.Decode[struct{ Pressure load }](t, node.Get("/pressure")).Pressure }

	if got, want := read(), (load{0, 1}); got != want {
		t.Errorf("an idle container has %+v, want %+v", got, want)
	}
	write("cpu.stat", "usage_usec 1000000000")
	harness.Eventually(t, func() error {
		if got, want := read(), (load{100, 1}); got != want {
			return fmt.Errorf("a container at its quota has %+v, want %+v", got, want)
		}
		return nil
	})
}
