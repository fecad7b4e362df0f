package chrome

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

const (
	// clockTick is the unit of the times in /proc, on every architecture that Go supports.
	clockTick = 10 * time.Millisecond

	// The kernel walks all of a process's pages to give its PSS, so that is read first at
	// this age and then this often. In between, it follows the process's private memory.
	firstShare, shareInterval = time.Second, 5 * time.Second
)

// A Host measures the browsers on this machine, and holds back their threads that burn CPU. Its
// zero value is ready. Measure is cheap enough to call several times a second, from one goroutine at a time.
type Host struct {
	processes map[int]*watched
}

// watched is what is remembered of any process on the machine.
type watched struct {
	group int

	// Only for those of a browser.
	ProcessUsage
	resident        int   // pages
	private, shared int64 // bytes of anonymous memory, and of shared memory that is no file
	offset          int64 // from those to PSS
	shareDue        time.Time
	threads         map[int]*busyThread
}

// Measure returns the usage of the trees of these browser processes.
func (h *Host) Measure(browsers []int) (map[int]Usage, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	now := time.Now()
	usage, processes := make(map[int]Usage, len(browsers)), make(map[int]*watched, len(all))
	var burning []*busyThread
	for _, proc := range all {
		w := h.processes[proc.PID]
		if w != nil && !slices.Contains(browsers, w.group) && !slices.Contains(browsers, proc.PID) {
			processes[proc.PID] = w
			continue
		}
		stat, err := proc.Stat()
		if err != nil {
			continue // it has just gone
		}
		if w == nil || w.group != stat.PGRP {
			w = &watched{group: stat.PGRP, shareDue: now.Add(firstShare)}
		}
		if processes[proc.PID] = w; !slices.Contains(browsers, w.group) {
			continue
		}
		before := w.CPU
		w.update(proc, stat, now)
		if w.Role == Renderer {
			burning = append(burning, w.followThreads(stat, w.CPU-before, now)...)
		}
		sum := usage[w.group]
		sum.CPU += w.CPU + time.Duration(stat.CUTime+stat.CSTime)*clockTick
		if stat.State != "Z" {
			sum.Memory, sum.Processes = sum.Memory+w.Memory, append(sum.Processes, w.ProcessUsage)
		}
		usage[w.group] = sum
	}
	h.processes = processes
	holdBack(burning)
	return usage, nil
}

func (w *watched) update(proc procfs.Proc, stat procfs.ProcStat, now time.Time) {
	changed := stat.RSS != w.resident
	w.PID, w.CPU, w.Faults, w.Stopped = proc.PID, cpuOf(stat), int64(stat.MinFlt), isStopped(stat)
	if w.Role == "" && changed { // a child of the zygote has the zygote's command line at first
		args, _ := proc.CmdLine()
		w.Role = roleOf(strings.Join(args, " "), proc.PID == w.group)
	}
	if changed {
		status, _ := proc.NewStatus()
		w.resident, w.private, w.shared = stat.RSS, int64(status.RssAnon), int64(status.RssShmem)
	}
	if now.After(w.shareDue) {
		w.shareDue = now.Add(shareInterval)
		// A sandboxed process may hide its maps. Most of what is not private is Chrome's program, which all share.
		if maps, err := proc.ProcSMapsRollup(); err == nil {
			w.offset = int64(maps.Pss) - int64(maps.Anonymous) - w.shared
		}
	}
	w.Memory = max(w.private+w.shared+w.offset, 0)
}

func roleOf(commandLine string, leads bool) Role {
	switch {
	case leads:
		return Main
	case strings.Contains(commandLine, " --type=renderer "):
		return Renderer
	case strings.Contains(commandLine, " --type=gpu-process "):
		return GPU
	case strings.Contains(commandLine, " --utility-sub-type=network.mojom.NetworkService "):
		return Network
	}
	return ""
}

func cpuOf(stat procfs.ProcStat) time.Duration {
	return time.Duration(stat.UTime+stat.STime) * clockTick
}

func isStopped(stat procfs.ProcStat) bool { return stat.State == "T" || stat.State == "t" }

// Stopped reports whether a signal or a debugger has stopped a process.
func (*Host) Stopped(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && isStopped(stat)
}

// Wakeups counts the times that a child of Chrome has been woken, or interrupted, in the thread that takes its messages.
func (*Host) Wakeups(pid int) int64 {
	threads, _ := procfs.AllThreads(pid)
	for _, thread := range threads {
		if name, _ := thread.Comm(); name == "Chrome_ChildIOT" {
			status, _ := thread.NewStatus()
			return int64(status.TotalCtxtSwitches())
		}
	}
	return 0
}
