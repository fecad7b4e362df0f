package pool

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/wait"
)

// The disk is looked at this often, and at the second interval while any browser has a session or a profile.
const diskInterval, busyDiskInterval = 500 * time.Millisecond, 100 * time.Millisecond

// diskWatch is what the pool knows of the data folder's disk.
type diskWatch struct {
	last atomic.Pointer[disk.Space]

	mu      sync.Mutex // held for a whole look, and taken before the pool's
	ballast disk.Ballast
}

func (p *Pool) watchDisk() {
	for pause := time.Duration(0); wait.Sleep(p.ctx, pause) == nil; {
		_ = p.CheckDisk()
		pause = diskInterval
		p.mu.Lock()
		for _, b := range p.startedLocked() {
			if len(b.leases) > 0 || b.profile != nil {
				pause = busyDiskInterval
			}
		}
		p.mu.Unlock()
	}
	_ = p.CheckDisk() // drops the ballast
}

// CheckDisk measures the data folder's disk, and fails if that is below its reserve. Then the sessions on
// profiles end with that error and their Chromes close, with the space that was set aside for them.
func (p *Pool) CheckDisk() error {
	p.disk.mu.Lock()
	defer p.disk.mu.Unlock()
	if p.cfg.DataDir == "" || p.ctx.Err() != nil {
		p.disk.ballast.Drop() // the profiles that close now may need the space
		return nil
	}
	space := p.disk.ballast.Trim(p.cfg.DataDir)
	before, full := cmp.Or(p.disk.last.Swap(&space), &disk.Space{}).Check(), space.Check()
	p.metrics.diskFree.Set(float64(space.Free))
	p.metrics.diskReserve.Set(float64(space.Reserve))
	switch {
	case full != nil && before == nil:
		p.log.Error("the disk is full; profiles are closed, and what needs space is refused", "error", full)
		p.metrics.diskFull.Set(1)
	case full == nil && before != nil:
		p.log.Info("the disk is no longer full", "free", space.Free)
		p.metrics.diskFull.Set(0)
	case full == nil:
		return nil
	}
	p.update(func() { p.diskFull = full })
	return full
}

// DiskRoom fails unless a client may add that many bytes to the data folder. It goes by the last measurement, so it never blocks.
func (p *Pool) DiskRoom(bytes int64) error {
	return cmp.Or(p.disk.last.Load(), &disk.Space{}).Room(bytes)
}
