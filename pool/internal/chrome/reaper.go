package chrome

import (
	"os"

	"golang.org/x/sys/unix"
)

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
