package harness

import (
	"fmt"
	"slices"
	"testing"
)

// ProcessTree is a set of processes as they once ran: each one's command line, by its id.
type ProcessTree map[int]string

// ProcessesUnder lists the live descendants of a process.
func ProcessesUnder(t testing.TB, parent int) ProcessTree {
	t.Helper()
	table, tree := listProcesses(t), ProcessTree{}
	pids := table.descendants(parent)
	for _, p := range table {
		if slices.Contains(pids, p.pid) {
			tree[p.pid] = p.command
		}
	}
	return tree
}

// WaitGone waits until none of the processes runs, under whatever parent.
func (tree ProcessTree) WaitGone(t testing.TB) {
	t.Helper()
	Eventually(t, func() error {
		for _, p := range listProcesses(t) {
			if tree[p.pid] == p.command {
				return fmt.Errorf("process %d is still running: %s", p.pid, p.command)
			}
		}
		return nil
	})
}
