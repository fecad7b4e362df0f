package pool

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/docker/go-units"

	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/memory"
)

const (
	// Browsers are measured at the first of these intervals, and at the second while they have sessions.
	measureInterval, busyInterval = 5 * time.Second, 500 * time.Millisecond
	// idleWindow is the time over which an idle browser's CPU is averaged, so that
	// clearing up after a session doesn't count as spinning.
	idleWindow = 30 * time.Second

	pressureInterval = time.Second
	// Pressure ends at this part of the level where it began, so that admission doesn't flap.
	pressureRelief = 0.95
)

// every calls f at intervals until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	for wait.Sleep(ctx, interval) == nil {
		f()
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
	if p.cfg.DataDir != "" {
		p.work.Go(p.watchDisk)
	}
	if p.cfg.Capacity == 0 {
		return
	}
	p.work.Go(p.keepMeasuring)
	p.work.Go(func() { every(p.ctx, measureInterval, p.sweepFolders) })
	if p.cfg.WarmPages > 0 {
		p.work.Go(p.watchCPU)
	}
	if p.cfg.MemoryPressure > 0 {
		p.work.Go(p.watchPressure)
	}
}

// keepMeasuring looks at the browsers as often as their sessions and their memory call for.
func (p *Pool) keepMeasuring() {
	for pause := busyInterval; wait.Sleep(p.ctx, pause) == nil; {
		p.mu.Lock()
		due := time.Since(p.measuredAt) >= measureInterval || slices.ContainsFunc(p.startedLocked(), (*browser).isChangingLocked)
		p.mu.Unlock()
		if due {
			pause = p.measure()
		}
	}
}

func (b *browser) isChangingLocked() bool {
	return len(b.leases)+len(b.departed) > 0 || time.Since(b.startedAt) < measureInterval
}

// measure brings every account up to date and acts on it. It returns how long the next measurement may wait.
func (p *Pool) measure() (pause time.Duration) {
	p.measuring.Lock()
	defer p.measuring.Unlock()
	p.mu.Lock()
	browsers := p.startedLocked()
	p.mu.Unlock()
	var usage map[int]chrome.Usage
	var hostMemory memory.Use
	if len(browsers) > 0 && len(p.upstreams) == 0 {
		pids := make([]int, len(browsers))
		for i, b := range browsers {
			pids[i] = b.link.pid()
		}
		var err error
		if usage, err = p.host.Measure(pids); err != nil {
			p.log.Warn("cannot measure the browsers", "error", err)
			return measureInterval
		}
		hostMemory, _ = p.readMemory() // watchPressure tells of a failure
	}
	p.update(func() {
		p.measuredAt = time.Now()
		browsers = slices.DeleteFunc(browsers, (*browser).endingLocked)
		for _, b := range browsers {
			p.noteUsageLocked(b, usage[b.link.pid()])
		}
		pause = p.limitMemoryLocked(browsers, hostMemory)
	})
	return pause
}

func (p *Pool) noteUsageLocked(b *browser, usage chrome.Usage) {
	p.metrics.memory.Add(float64(usage.Memory - b.usage.Memory))
	b.usage = usage
	b.enterLocked(usage)
	p.surveyLocked(b)
	if slices.ContainsFunc(b.helpersLocked(), func(helper chrome.ProcessUsage) bool { return helper.Stopped }) {
		b.requestPing()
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
