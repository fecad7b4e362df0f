package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	kilobyte = 1e3
	megabyte = 1e6

	ticksEachSecond = 100 // the unit of /proc/PID/stat
)

// tree lists these processes and their descendants.
func tree(roots ...int) (found []procfs.ProcStat, err error) {
	all, err := procfs.AllProcs()
	stats, children := map[int]procfs.ProcStat{}, map[int][]int{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil { // or else it has just ended
			stats[stat.PID], children[stat.PPID] = stat, append(children[stat.PPID], stat.PID)
		}
	}
	for i := 0; i < len(roots); i++ {
		stat, ok := stats[roots[i]]
		if !ok {
			continue
		}
		found, roots = append(found, stat), append(roots, children[stat.PID]...)
	}
	return found, err
}

// treeCPU is in seconds, and includes the processes that have ended and been collected.
func treeCPU(root int) (seconds float64, err error) {
	processes, err := tree(root)
	for _, p := range processes {
		seconds += p.CPUTime() + float64(p.CUTime+p.CSTime)/ticksEachSecond
	}
	return seconds, err
}

// cpuFromNow returns a function that tells the seconds of CPU that a node has taken since, with its Chromes and alone.
func cpuFromNow(node int) func() (all, own float64, err error) {
	read := func() (all, own float64, err error) {
		all, allErr := treeCPU(node)
		own, ownErr := ownCPU(node)
		return all, own, errors.Join(allErr, ownErr)
	}
	allBefore, ownBefore, errBefore := read()
	return func() (float64, float64, error) {
		all, own, err := read()
		if err == nil && all < allBefore {
			err = errors.New("a Chrome was replaced, and its CPU time went with it")
		}
		return all - allBefore, own - ownBefore, errors.Join(errBefore, err)
	}
}

// ownCPU is in seconds. It reads the process's clock, as clock_getcpuclockid(3) names it, since ticks are too coarse.
func ownCPU(pid int) (float64, error) {
	var now unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &now)
	return time.Duration(now.Nano()).Seconds(), err
}

func memoryOf(pid int) (procfs.ProcSMapsRollup, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcSMapsRollup{}, err
	}
	return process.ProcSMapsRollup()
}

var pssBesideFiles = regexp.MustCompile(`(?m)^Pss_(?:Anon|Shmem): +(\d+) kB`)

// treeMemory is the PSS of these processes and their descendants, in bytes, without mapped files. All sides map
// the same Chrome binary, so one's PSS would grow by the share of it that its new processes take over from the others.
func treeMemory(roots []int) (bytes float64, err error) {
	processes, err := tree(roots...)
	for _, p := range processes {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.PID))
		if errors.Is(err, unix.EACCES) { // After any other error, it has just ended.
			return 0, err
		}
		for _, match := range pssBesideFiles.FindAllSubmatch(text, -1) {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
			bytes += kibibytes * 1024
		}
	}
	return bytes, err
}

// settledMemory waits until a side's memory has stayed within 2 MB, or 1% if that is more, for the time of -settle.
func (b *bench) settledMemory(ctx context.Context, s side) (float64, error) {
	const steps = 8
	var readings []float64
	for deadline := time.Now().Add(patience + 4*b.settle); time.Now().Before(deadline); {
		bytes, err := treeMemory(s.roots())
		readings = append(readings[max(0, len(readings)-steps):], bytes)
		if err != nil || len(readings) > steps && slices.Max(readings)-slices.Min(readings) <= max(2*megabyte, bytes/100) {
			return bytes, err
		}
		if err := wait.Sleep(ctx, b.settle/steps); err != nil {
			return 0, err
		}
	}
	return 0, errors.New("its memory does not settle; is something else using it?")
}
