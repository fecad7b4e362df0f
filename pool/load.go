package pool

import (
	"sync"

	"github.com/prometheus/procfs"

	"github.com/browserpool/browserpool/pool/internal/memory"
)

// minLoadSeconds is the processor time over which a reading is taken, at least.
const minLoadSeconds = 1

// Load measures how busy this machine is. Its zero value is ready.
type Load struct {
	mu          sync.Mutex
	idle, total float64 // processor seconds at the last reading
	cpu         float64
}

// Read returns the percentage of the processors that was in use since the last reading, and that of
// the memory that is now, as [Config.MemoryPressure] counts it. It fails on any system but Linux.
func (l *Load) Read() (cpuPercent, memoryPercent float64, err error) {
	use, err := memory.Read("/")
	if err != nil {
		return 0, 0, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, 0, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return 0, 0, err
	}
	cpu := stat.CPUTotal
	idle := cpu.Idle + cpu.Iowait
	total := idle + cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal
	l.mu.Lock()
	defer l.mu.Unlock()
	if total-l.total >= minLoadSeconds {
		l.cpu = 100 * (1 - (idle-l.idle)/(total-l.total))
		l.idle, l.total = idle, total
	}
	return l.cpu, use.Percent(), nil
}
