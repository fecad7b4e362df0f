package chrome

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process tree takes. It is zero on macOS.
type Usage struct {
	Memory int64         // bytes, with each shared page divided among those who share it (PSS)
	CPU    time.Duration // since the launch
}

// Measure returns the usage of the trees of these browser processes.
func Measure(pids []int) (map[int]Usage, error) {
	table, err := listProcesses()
	if err != nil {
		return nil, err
	}
	usage := make(map[int]Usage, len(pids))
	for _, pid := range pids {
		usage[pid] = Usage{}
	}
	for _, e := range table {
		if sum, wanted := usage[e.group]; wanted {
			usage[e.group] = Usage{Memory: sum.Memory + memoryOf(e.pid), CPU: sum.CPU + e.cpu}
		}
	}
	return usage, nil
}

// A Reaper does the duty of PID 1, which inherits every orphan.
type Reaper struct{ seen map[int]bool }

// Reap collects the children that were already dead at the last call. A child
// that this process started is collected well before that, by whoever waits for it.
func (r *Reaper) Reap() error {
	table, err := listProcesses()
	dead := map[int]bool{}
	for _, e := range table {
		switch {
		case !e.zombie || e.parent != os.Getpid():
		case r.seen[e.pid]:
			_, _ = unix.Wait4(e.pid, nil, unix.WNOHANG, nil)
		default:
			dead[e.pid] = true
		}
	}
	r.seen = dead
	return err
}
