package harness

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

type processEntry struct {
	pid, parent int
	command     string
}

type processTable []processEntry

// listProcesses leaves out zombies: reaping an orphan is the job of PID 1, which in a container may not do it.
func listProcesses(t testing.TB) processTable {
	t.Helper()
	listing, err := exec.Command("ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "args=").Output()
	if err != nil {
		t.Fatalf("list processes: %v", err)
	}
	var table processTable
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		if len(fields) < 4 || strings.HasPrefix(fields[2], "Z") {
			continue
		}
		pid, _ := strconv.Atoi(fields[0])
		parent, _ := strconv.Atoi(fields[1])
		table = append(table, processEntry{pid, parent, strings.Join(fields[3:], " ")})
	}
	return table
}

func (table processTable) descendants(parent int) []int {
	var pids []int
	for _, p := range table {
		if p.parent == parent {
			pids = append(append(pids, p.pid), table.descendants(p.pid)...)
		}
	}
	return pids
}
