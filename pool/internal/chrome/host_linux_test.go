package chrome

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// adoptOrphans puts this process where PID 1 is.
func adoptOrphans(t *testing.T) {
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	t.Cleanup(func() { must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) })
}

func TestStoppedChromeDiesWithItsNode(t *testing.T) {
	eachChrome(t, func(t *testing.T, path string) {
		dataDir := t.TempDir()
		node := startDoomedNode(t, path, dataDir)
		defer open(t, path, dataDir)
		// With a parent in the same session the group isn't orphaned, so the
		// kernel sends no SIGHUP, and only the parent-death signal can end it.
		adoptOrphans(t)
		must(t, syscall.Kill(-node.PID, syscall.SIGSTOP))
		node.kill()
		isBrowser := func(e processEntry) bool {
			return e.pid == node.PID || e.group == node.PID && e.uses(node.Dir) && !slices.Contains(flagNames(e), "--type")
		}
		for deadline := time.Now().Add(30 * time.Second); slices.ContainsFunc(running(t, node.Dir, node.PID), isBrowser); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the browser process outlived its node")
			}
		}
		must(t, endProcesses(node.Dir, node.PID))
	})
}

func flagNames(e processEntry) []string {
	return strings.FieldsFunc(e.commandLine, func(r rune) bool { return r == ' ' || r == '=' })
}

func TestNodeThatInheritsOrphansKeepsNoZombies(t *testing.T) {
	eachChrome(t, func(t *testing.T, path string) {
		adoptOrphans(t)
		p := launch(t, open(t, path, t.TempDir()))
		call(t, p, "Target.createTarget", `{"url":"about:blank"}`)
		tree := running(t, p.dir, p.PID())
		must(t, p.Close())
		table, err := listProcesses()
		must(t, err)
		for _, e := range table {
			if e.group == p.PID() || slices.ContainsFunc(tree, func(was processEntry) bool { return was.pid == e.pid }) {
				t.Errorf("still in the process table: %+v", e)
			}
		}
	})
}

func TestChromeOutlivesTheThreadThatAskedForIt(t *testing.T) {
	path, err := Find("")
	must(t, err)
	l := open(t, path, t.TempDir())
	launched := make(chan *Process)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		p, err := l.Launch(nil)
		if err != nil {
			t.Error(err)
		}
		launched <- p
	}()
	p := <-launched
	if p == nil {
		return
	}
	defer func() { must(t, p.Close()) }()
	call(t, p, "Browser.getVersion", "{}")
}
