package chrome

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	profileFlag = "--user-data-dir="
	// Full Chrome's crash handler starts a session of its own, so it is known only by this flag.
	crashesFlag = "--database="
	// A Chrome whose profile lasts is tied to its scratch folder by this flag.
	dumpsFlag = "--crash-dumps-dir="
	// crashHandler is that program's name, as far as the kernel keeps it.
	crashHandler = "chrome_crashpad"

	killTimeout = 10 * time.Second
)

// A processEntry is one row of the host's process table.
type processEntry struct {
	pid, parent, group int
	zombie             bool
	name               string
	commandLine        string // arguments joined by spaces, as Chrome's children rewrite theirs
}

func (e processEntry) uses(dir string) bool {
	return slices.ContainsFunc([]string{profileFlag, crashesFlag, dumpsFlag}, func(flag string) bool {
		return strings.Contains(e.commandLine, " "+flag+dir+"/")
	})
}

// endProcesses kills every Chrome whose files are under dir, the rest of their
// process groups unless a stranger leads them, and group unless it is 0. It
// returns when they are gone.
func endProcesses(dir string, group int) error {
	groups := map[int]bool{}
	if group != 0 {
		groups[group] = true
		_ = unix.Kill(-group, unix.SIGKILL)
	}
	self := os.Getpid()
	for deadline := time.Now().Add(killTimeout); ; time.Sleep(5 * time.Millisecond) {
		table, err := listProcesses()
		if err != nil {
			return fmt.Errorf("list processes: %w", err)
		}
		left := 0
		for _, e := range table {
			switch {
			case e.zombie:
				// A node that is PID 1 inherits Chrome's orphans. Reaping only these
				// leaves the exit status of every other child to whoever started it.
				if e.parent == self && (groups[e.group] || e.name == crashHandler) {
					if reaped, err := unix.Wait4(e.pid, nil, unix.WNOHANG, nil); err == nil && reaped == 0 {
						left++ // some of its threads are still exiting
					}
				}
			case groups[e.group] || e.uses(dir):
				leads := func(other processEntry) bool { return other.pid == e.group && !other.zombie }
				if e.group > 0 && (leads(e) || !slices.ContainsFunc(table, leads)) {
					groups[e.group] = true
				}
				_ = unix.Kill(e.pid, unix.SIGKILL)
				left++
			}
		}
		if left == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%d of Chrome's processes are still there %s after SIGKILL", left, killTimeout)
		}
	}
}
