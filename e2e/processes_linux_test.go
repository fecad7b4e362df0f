package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// processesWhere lists the host's processes that match.
func processesWhere(t *testing.T, match func(procfs.ProcStat) bool) []procfs.ProcStat {
	t.Helper()
	all, err := procfs.AllProcs()
	if err != nil {
		t.Fatal(err)
	}
	var found []procfs.ProcStat
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && match(stat) {
			found = append(found, stat)
		}
	}
	return found
}

// recycle uses up twenty browsers of a node with --retire-sessions=1, whose process is pid.
func recycle(t *testing.T, node *harness.Node, pid int) {
	t.Helper()
	children := func() []procfs.ProcStat {
		return processesWhere(t, func(p procfs.ProcStat) bool { return p.PPID == pid })
	}
	var groups []int
	for range 20 {
		conn := harness.Connect(t, node.URL())
		conn.Must("", "Target.createTarget", harness.Params{"url": "about:blank"}, nil)
		for _, child := range children() {
			if child.PGRP == child.PID {
				groups = append(groups, child.PGRP)
			}
		}
		conn.Close()
	}
	waitForBrowsers(t, node, "one that is new", func(list []browserDetail) bool { return len(list) == 1 && list[0].State == "serving" })
	if got := node.Metric("browserpool_browser_retirements_total", `reason="sessions"`); got < 20 {
		t.Errorf("%v browsers were retired, want 20", got)
	}
	harness.Eventually(t, func() error {
		last := children()
		if len(last) != 1 || last[0].State == "Z" {
			return fmt.Errorf("the node's children are %+v, want one Chrome", last)
		}
		// An orphan that is dead already is PID 1's to collect.
		if left := processesWhere(t, func(p procfs.ProcStat) bool {
			return p.PGRP != last[0].PGRP && p.State != "Z" && slices.Contains(groups, p.PGRP)
		}); len(left) > 0 {
			return fmt.Errorf("orphans: %+v", left)
		}
		if folders, _ := filepath.Glob(filepath.Join(node.DataDir, "scratch", "*", "*-*")); len(folders) != 1 {
			return fmt.Errorf("scratch folders are %v, want one", folders)
		}
		return nil
	})
}

func TestTwentyRecyclesLeaveNoProcess(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--retire-sessions=1", "--idle-browser-ttl=1s", "--warm-pages=0")
	recycle(t, node, node.PID())
}

func TestTwentyRecyclesLeaveNoProcessWithTheNodeAsPID1(t *testing.T) {
	t.Parallel()
	// Each launch also leaves an orphan that is no part of Chrome's process group.
	chrome, dataDir := wrappedChrome(t, "(setsid true &)"), t.TempDir()
	serve := harness.ServeCommand(t, "--retire-sessions=1", "--idle-browser-ttl=1s", "--warm-pages=0", "--chrome="+chrome, "--data-dir="+dataDir)
	unshare := exec.Command("unshare", append([]string{"--map-root-user", "--pid", "--mount-proc", "--kill-child"}, serve.Args...)...)
	node := harness.StartNodeBy(t, unshare)
	pid := processesWhere(t, func(p procfs.ProcStat) bool { return p.PPID == node.PID() })[0].PID

	recycle(t, node, pid)
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if code := node.Wait(); code != 0 {
		t.Errorf("the node exited with code %d when asked to stop", code)
	}
}

func TestGrowingChromeIsRetiredAndThenLosesItsSessionAtTheCeiling(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--retire-memory=1MiB", "--max-browser-memory=700MiB", "--warm-pages=0")
	conn := harness.Connect(t, node.URL())
	page := conn.NewPage(harness.StartSite(t).URL)
	waitForBrowsers(t, node, "one retiring and its replacement", func(list []browserDetail) bool {
		return len(list) == 2 && list[0].State == "retiring" && list[0].MemoryBytes > 1<<20
	})
	page.ExpectTitle(harness.SiteTitle)

	// The memory is a renderer's, so only a measure of the whole tree can see it.
	page.Eval(`setTimeout(() => { window.ballast = new Uint8Array(720 << 20).fill(1) })`)
	expectCloseReason(t, conn, "memory_limit")
	if got := node.Metric("browserpool_browser_memory_kills_total"); got != 0 {
		t.Errorf("%v browsers were killed, want none", got)
	}
}

func TestNodeShortOfMemoryAdmitsNobody(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--memory-pressure=1", "--queue-timeout=1s", "--warm-pages=0")
	waitForReadiness(t, node, http.StatusServiceUnavailable, "memory is short")
	if got := harness.Do(t, node.Handshake("/")); got.Status != http.StatusServiceUnavailable {
		t.Errorf("a client got %d %s, want 503", got.Status, got.Body)
	}
}
