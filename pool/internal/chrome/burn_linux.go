package chrome

import (
	"runtime"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// On a busy machine every thread that has work is found ready to run, so that alone is no fault. A thread burns
// once it has been so for burnTime and either has never paused, or has had more CPU than loading a page takes.
const (
	burnTime   = 1500 * time.Millisecond
	spinCPU    = 300 * time.Millisecond
	spinPauses = 30 // for each second of CPU, at most
	burnCPU    = 3 * time.Second

	// restTime is how long a thread is never found ready before it has stopped burning.
	restTime = time.Second
	// A process that has taken less CPU than this since the last look, and whose main thread sleeps, is not looked into.
	noticeableCPU = 2 * clockTick
)

// A busyThread is a renderer's thread that has been ready to run at every recent look.
type busyThread struct {
	id          int
	since, last time.Time
	cpu         time.Duration // as of since
	pauses      uint64        // likewise
	burning     bool
	usualNice   int
	nice        int
}

// followThreads returns the renderer's threads that burn, and lets go of those that have stopped.
func (w *watched) followThreads(process procfs.ProcStat, used time.Duration, now time.Time) (burning []*busyThread) {
	if len(w.threads) == 0 && used < noticeableCPU && process.State != "R" {
		return nil
	}
	threads, _ := procfs.AllThreads(process.PID)
	busy := map[int]*busyThread{}
	for _, thread := range threads {
		stat, err := thread.Stat()
		t := w.threads[thread.PID]
		switch {
		case err != nil:
			continue
		case stat.State == "R":
			t = t.ready(thread, stat, now)
		case t == nil:
			continue
		case now.Sub(t.last) > restTime:
			if t.burning {
				t.setNice(t.usualNice)
			}
			continue
		}
		if busy[t.id], t.nice = t, stat.Nice; t.burning {
			burning = append(burning, t)
		}
	}
	w.threads = busy
	return burning
}

// ready notes that the thread was found ready to run. t is nil if it was not busy before.
func (t *busyThread) ready(thread procfs.Proc, stat procfs.ProcStat, now time.Time) *busyThread {
	pauses := func() uint64 {
		status, _ := thread.NewStatus()
		return status.VoluntaryCtxtSwitches
	}
	if t == nil {
		t = &busyThread{id: thread.PID, since: now, cpu: cpuOf(stat), pauses: pauses(), usualNice: stat.Nice}
	}
	t.last = now
	if used := cpuOf(stat) - t.cpu; !t.burning && now.Sub(t.since) >= burnTime && used >= spinCPU {
		t.burning = used >= burnCPU || float64(pauses()-t.pauses) <= spinPauses*used.Seconds()
	}
	return t
}

// holdBack lowers the priority of burning threads, the further the more of them there are for each core. One
// that is alone must not starve on a busy machine, and a crowd must not add up to a neighbour's weight.
func holdBack(burning []*busyThread) {
	const mildest, lowest, stepsPerCore = 3, 19, 4
	nice := min(mildest+stepsPerCore*len(burning)/runtime.GOMAXPROCS(0), lowest)
	for _, t := range burning {
		t.setNice(max(nice, t.usualNice))
	}
}

// setNice can always lower the priority. To raise it again takes CAP_SYS_NICE or an RLIMIT_NICE of 20.
func (t *busyThread) setNice(nice int) {
	if nice != t.nice {
		_ = unix.Setpriority(unix.PRIO_PROCESS, t.id, nice)
	}
}
