package webdriver

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A drivenSession is the only session of its node that has a driver.
type drivenSession struct {
	*rawSession
	node      *harness.Node
	pid       int                 // the driver's
	processes harness.ProcessTree // the driver and all that it has started
}

func openDriven(t *testing.T, node *harness.Node) drivenSession {
	t.Helper()
	s := drivenSession{rawSession: openRaw(t, "http://"+node.Addr, `"webSocketUrl":true`), node: node}
	s.must("GET /title", "")
	for pid, command := range harness.ProcessesUnder(t, node.PID()) {
		if strings.Contains(command, "--url-base=") {
			s.pid, s.processes = pid, harness.ProcessTree{pid: command}
			maps.Copy(s.processes, harness.ProcessesUnder(t, pid))
		}
	}
	if len(s.processes) < 2 || len(driverFolders(node)) != 1 {
		t.Fatalf("the session has the processes %v and the folders %v", s.processes, driverFolders(node))
	}
	return s
}

func driverFolders(node *harness.Node) (folders []string) {
	_ = filepath.WalkDir(node.DataDir, func(path string, _ fs.DirEntry, _ error) error { // files come and go meanwhile
		if strings.HasPrefix(filepath.Base(path), "driver-") {
			folders = append(folders, path)
		}
		return nil
	})
	return folders
}

func (s drivenSession) waitForNoFiles() {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if left := driverFolders(s.node); left != nil {
			return fmt.Errorf("left behind: %s", left)
		}
		return nil
	})
}

func TestNoDriverOutlivesItsSession(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for name, end := range map[string]func(s drivenSession){
		"quit": func(s drivenSession) { s.must("DELETE", "") },
		"quit with a stopped driver": func(s drivenSession) {
			_ = syscall.Kill(-s.pid, syscall.SIGSTOP)
			s.must("DELETE", "")
		},
		"last window closed": func(s drivenSession) { s.must("DELETE /window", "") },
		"Browser.close":      func(s drivenSession) { s.try("POST /goog/cdp/execute", `{"cmd":"Browser.close","params":{}}`) },
		"session.end":        func(s drivenSession) { s.dialBiDi().send("session.end", "{}") },
		"browser.close":      func(s drivenSession) { s.dialBiDi().send("browser.close", "{}") },
		"driver killed":      func(s drivenSession) { _ = syscall.Kill(s.pid, syscall.SIGKILL) },
		"Chrome killed":      func(drivenSession) { node.SignalBrowser(node.OnlyBrowser(), syscall.SIGKILL) },
		"ended by an operator": func(s drivenSession) {
			listed := rawAnswer{Value: []byte(node.Get("/sessions"))}
			if got := harness.Do(s.t, node.Request(http.MethodDelete, "/sessions/"+listed.text("sessions.0.name"), nil)); got.Status != http.StatusNoContent {
				s.t.Fatalf("DELETE: %d %s", got.Status, got.Body)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openDriven(t, node)
			end(s)
			s.processes.WaitGone(t)
			s.waitForNoFiles()
			node.WaitCounts(harness.Counts{})
			if got := s.try("GET /title", ""); got.text("error") != "invalid session id" {
				t.Errorf("a command after the end: %s", got)
			}
		})
	}
}

func TestNoDriverOutlivesItsNode(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			node := harness.StartNode(t, "--drain-timeout=0")
			s := openDriven(t, node)
			_ = syscall.Kill(s.pid, syscall.SIGSTOP) // so that it can do nothing for itself
			node.Signal(signal)
			node.Wait()
			s.processes.WaitGone(t)
			if signal == syscall.SIGKILL {
				harness.StartNode(t, "--data-dir="+node.DataDir)
			}
			s.waitForNoFiles()
		})
	}
}
