package pool

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/docker/go-units"

	"github.com/browserpool/browserpool/pool/internal/chrome"
)

const (
	measureInterval = 5 * time.Second
	// idleWindow is the time over which an idle browser's CPU is averaged, so that
	// clearing up after a session doesn't count as spinning.
	idleWindow = 30 * time.Second

	pressureInterval = time.Second
	// Pressure ends at this part of the level where it began, so that admission doesn't flap.
	pressureRelief = 0.95
)

// every calls f at intervals until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
			f()
		}
	}
}

// monitorLocked starts the loops that look at the host.
func (p *Pool) monitorLocked() {
	if os.Getpid() == 1 {
		var reaper chrome.Reaper
		p.work.Go(func() {
			every(p.ctx, measureInterval, func() {
				if err := reaper.Reap(); err != nil {
					p.log.Warn("cannot collect orphaned processes", "error", err)
				}
			})
		})
	}
	if p.cfg.Capacity == 0 {
		return
	}
	if len(p.upstreams) == 0 {
		p.work.Go(func() { every(p.ctx, measureInterval, p.measure) })
	}
	if p.cfg.MemoryPressure > 0 {
		p.work.Go(p.watchPressure)
	}
}

func (p *Pool) measure() {
	p.mu.Lock()
	browsers := p.startedLocked()
	p.mu.Unlock()
	if len(browsers) == 0 {
		return
	}
	pids := make([]int, len(browsers))
	for i, b := range browsers {
		pids[i] = b.link.pid()
	}
	usage, err := p.measureTrees(pids)
	if err != nil {
		p.log.Warn("cannot measure the browsers", "error", err)
		return
	}
	p.update(func() {
		for _, b := range browsers {
			if !b.endingLocked() {
				p.noteUsageLocked(b, usage[b.link.pid()])
			}
		}
	})
}

func (p *Pool) noteUsageLocked(b *browser, usage chrome.Usage) {
	p.metrics.memory.Add(float64(usage.Memory - b.usage.Memory))
	b.usage = usage
	if ceiling := p.cfg.MaxBrowserMemory; ceiling > 0 && usage.Memory > ceiling {
		p.metrics.memoryKills.Inc()
		b.closeLocked(fmt.Errorf("the browser took %s, and --max-browser-memory is %s", size(usage.Memory), size(ceiling)))
		return
	}
	// The replacement of an unused browser would be no smaller.
	if b.used && p.cfg.RetireMemory > 0 && usage.Memory > p.cfg.RetireMemory {
		p.retireLocked(b, byMemory)
	}

	idle := time.Since(b.windowStart)
	switch {
	case len(b.leases) > 0 || !b.windowStart.After(b.idleSince):
	case idle < idleWindow:
		return
	case p.cfg.RetireIdleCPU > 0 && 100*(usage.CPU-b.windowCPU).Seconds() > float64(p.cfg.RetireIdleCPU)*idle.Seconds():
		p.retireLocked(b, byIdleCPU)
	}
	b.windowStart, b.windowCPU = time.Now(), usage.CPU
}

// watchPressure pauses admission for as long as memory is short.
func (p *Pool) watchPressure() {
	if _, err := p.readMemory(); err != nil {
		p.log.Info("memory pressure cannot be read on this host", "error", err)
		return
	}
	var resume func() // nil unless memory is short
	every(p.ctx, pressureInterval, func() {
		use, err := p.readMemory()
		if err != nil {
			return // such as for want of a descriptor; the last verdict stands
		}
		level := float64(p.cfg.MemoryPressure)
		if resume != nil {
			level *= pressureRelief
		}
		var pressure string
		if use.Percent() >= level {
			pressure = fmt.Sprintf("memory is short (%s of %s in use); add memory, or lower --capacity", size(use.Used), size(use.Limit))
		}
		switch {
		case pressure != "" && resume == nil:
			p.log.Warn("memory is short; this node takes no new sessions", "used", use.Used, "limit", use.Limit)
			p.metrics.pressure.Set(1)
			resume = p.cfg.Pause(pressure)
		case pressure == "" && resume != nil:
			p.log.Info("memory is no longer short", "used", use.Used, "limit", use.Limit)
			p.metrics.pressure.Set(0)
			resume()
			resume = nil
		}
		p.update(func() { p.notePressureLocked(pressure) })
	})
	if resume != nil {
		resume()
	}
}

// notePressureLocked gives up the memory that idle browsers have gathered, or the node might never admit again.
func (p *Pool) notePressureLocked(pressure string) {
	p.pressure = pressure
	for _, b := range slices.Concat(p.shared.browsers, p.exclusive.browsers, p.profiles.browsers) {
		if pressure != "" && b.upstream == nil && b.used && len(b.leases) == 0 {
			p.retireLocked(b, byPressure)
		}
	}
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }
