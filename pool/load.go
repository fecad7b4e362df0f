package pool

import (
	"sync"
	"time"

	"github.com/browserpool/browserpool/pool/internal/cpu"
	"github.com/browserpool/browserpool/pool/internal/memory"
)

// minLoadTime is the time over which a reading is taken, at least. It spans several periods of a cgroup's quota.
const minLoadTime = 500 * time.Millisecond

// Load measures how busy this process's container is, or its machine if it has none. Its zero value is ready.
type Load struct {
	mu      sync.Mutex
	last    cpu.Sample
	takenAt time.Time
	cpu     float64
}

// Read returns the percentage of the processor time allowed that was in use since the last reading, and that
// of the memory allowed that is now. The first reading takes half a second. It fails on any system but Linux.
func (l *Load) Read() (cpuPercent, memoryPercent float64, err error) {
	use, err := memory.ReadContainer("/")
	if err != nil {
		return 0, 0, err
	}
	cpuPercent, err = l.readCPU()
	return cpuPercent, use.Percent(), err
}

// readCPU keeps the lock while it waits, since every other caller needs the same first reading.
func (l *Load) readCPU() (float64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.takenAt.IsZero() {
		first, err := cpu.Read("/")
		if err != nil {
			return 0, err
		}
		l.last, l.takenAt = first, time.Now()
		time.Sleep(minLoadTime)
	}
	if now := time.Now(); now.Sub(l.takenAt) >= minLoadTime {
		sample, err := cpu.Read("/")
		if err != nil {
			return 0, err
		}
		l.cpu = sample.PercentSince(l.last, now.Sub(l.takenAt))
		l.last, l.takenAt = sample, now
	}
	return l.cpu, nil
}
