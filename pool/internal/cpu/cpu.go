// Package cpu tells how much of the processor time that this process's container may have is in use, on Linux.
package cpu

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/browserpool/browserpool/pool/internal/cgroup"
)

// A Sample holds the kernel's counters at one moment.
type Sample struct {
	processors  int     // those that this process may run on, as by a cpuset
	busy, total float64 // their seconds, whoever had them
	own         string  // the path of this process's cgroup, if that counts its use
	used        map[string]time.Duration
	quotas      map[string]float64 // in processors
}

// Read takes a sample. root holds proc and sys.
func Read(root string) (Sample, error) {
	s := Sample{used: map[string]time.Duration{}, quotas: map[string]float64{}}
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return s, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return s, err
	}
	allowed := allowedProcessors(proc)
	for number, cpu := range stat.CPU {
		if len(allowed) == 0 || slices.Contains(allowed, uint64(number)) {
			busy := cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal
			s.processors, s.busy, s.total = s.processors+1, s.busy+busy, s.total+busy+cpu.Idle+cpu.Iowait
		}
	}
	for i, group := range cgroup.Of(root, "cpuacct") {
		if used, counted := usage(group); counted {
			if s.used[group.Path] = used; i == 0 {
				s.own = group.Path
			}
		}
	}
	for _, group := range cgroup.Of(root, "cpu") {
		if processors := quota(group); processors > 0 {
			s.quotas[group.Path] = processors
		}
	}
	return s, nil
}

func allowedProcessors(proc procfs.FS) []uint64 {
	self, err := proc.Self()
	if err != nil {
		return nil
	}
	status, _ := self.NewStatus()
	return status.CpusAllowedList
}

func usage(group cgroup.Group) (time.Duration, bool) {
	if group.V1 {
		nanoseconds, ok := group.Number("cpuacct.usage")
		return time.Duration(nanoseconds), ok
	}
	microseconds, ok := group.Stats("cpu.stat")["usage_usec"]
	return time.Duration(microseconds) * time.Microsecond, ok
}

// quota returns how many processors' time a group may have, or 0 for all.
func quota(group cgroup.Group) float64 {
	runText, periodText, _ := strings.Cut(group.Text("cpu.max"), " ")
	if group.V1 {
		runText, periodText = group.Text("cpu.cfs_quota_us"), group.Text("cpu.cfs_period_us")
	}
	run, _ := strconv.ParseFloat(runText, 64)
	period, _ := strconv.ParseFloat(periodText, 64)
	if run <= 0 || period <= 0 {
		return 0
	}
	return run / period
}

// PercentSince returns the use, from 0 to 100, of the limit that was nearest: the processors, the cgroup's
// quota or that of one above it. With no cgroup it is the use of the processors by anybody.
func (s Sample) PercentSince(earlier Sample, elapsed time.Duration) float64 {
	share := func(path string, processors float64) float64 {
		before, counted := earlier.used[path]
		if !counted { // v1 may count use and set quotas in different trees
			path, before = s.own, earlier.used[s.own]
		}
		return (s.used[path] - before).Seconds() / elapsed.Seconds() / processors
	}
	part, ticking := 0.0, s.total > earlier.total // some sandboxes count nothing in /proc/stat
	if ticking {
		part = (s.busy - earlier.busy) / (s.total - earlier.total)
	}
	if s.own != "" && s.own == earlier.own {
		// The root cgroup counts the use of processors that we may not run on, too.
		if own := share(s.own, float64(max(s.processors, 1))); own < part || !ticking {
			part = own
		}
		for path, processors := range s.quotas {
			part = max(part, share(path, processors))
		}
	}
	return 100 * min(max(part, 0), 1)
}
