package main

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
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
			err = errors.New("a Chrome was replaced, and its CPU time went with it; give -node=--retire-sessions=0")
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

// steadyMemory is the PSS of all sides together, in bytes, once it has stopped
// moving. They map the same Chrome binary, so one side's PSS alone would grow
// by the share of it that its new processes take over from the others.
func (b *bench) steadyMemory(ctx context.Context) (bytes float64, err error) {
	err = poll(ctx, 2*b.pause, func() error {
		var roots []int
		for _, s := range b.servers {
			if s.roots != nil {
				roots = append(roots, s.roots()...)
			}
		}
		processes, err := tree(roots...)
		last := bytes
		bytes = 0
		for _, p := range processes {
			memory, err := memoryOf(p.PID)
			if errors.Is(err, unix.EACCES) {
				return err
			}
			bytes += float64(memory.Pss)
		}
		if err == nil && max(bytes-last, last-bytes) > 2*megabyte {
			return errors.New("memory does not settle; is something else using these servers?")
		}
		return err
	})
	return bytes, err
}
