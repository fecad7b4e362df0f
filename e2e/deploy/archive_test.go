//go:build dist

package deploy

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestArchiveUnpackedElsewhereServesAClient(t *testing.T) {
	folder := t.TempDir()
	in := func(name string, args ...string) *exec.Cmd {
		command := exec.Command(name, args...)
		command.Dir = folder
		return command
	}
	run(t, in(harness.Path("deploy/dist.sh"), ".", runtime.GOOS+"/"+runtime.GOARCH))
	archive, _, _ := strings.Cut(run(t, in("shasum", "-a", "256", "-c", "SHA256SUMS")), ":")
	run(t, in("tar", "-xzf", archive))
	unpacked := filepath.Join(folder, strings.TrimSuffix(archive, ".tar.gz"))
	for _, name := range []string{"browserpool-chrome", "LICENSE", "docs/deploy.md", unitFile, alertsFile, "licenses/github.com/gorilla/websocket/LICENSE"} {
		if _, err := os.Stat(filepath.Join(unpacked, name)); err != nil {
			t.Error(err)
		}
	}
	binary := filepath.Join(unpacked, "browserpool")
	version := strings.Split(archive, "_")[1]
	if got := run(t, in(binary, "version")); !regexp.MustCompile(`^\d+\.\d+\.\d+`).MatchString(version) || !strings.Contains(got, "v"+version) {
		t.Errorf("%s holds %s", archive, got)
	}

	site := harness.StartSite(t)
	node := harness.Start(t, in(binary, harness.ServeCommand(t).Args[1:]...))
	address := regexp.MustCompile(`ws://[\d.:]+/`)
	harness.Eventually(t, func() error {
		if !address.MatchString(node.Stderr()) {
			return errors.New("the node does not listen")
		}
		return nil
	})
	harness.Puppeteer.Visit(t, address.FindString(node.Stderr()), site).Finish()
	node.Signal(syscall.SIGTERM)
	if code := node.Wait(); code != 0 {
		t.Errorf("the node exited with %d", code)
	}
}
