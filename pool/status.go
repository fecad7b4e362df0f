package pool

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

// Ready reports why shared browsers can't be launched, with Chrome's last words,
// or why no upstream can be reached, or nil. The pool keeps trying, so the error
// clears without a client's help.
func (p *Pool) Ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return errStopped
	}
	return p.shared.backoff.err
}

// Launches reports whether the pool starts Chromes of its own, as a profile needs.
func (p *Pool) Launches() bool { return p.cfg.Capacity > 0 && len(p.upstreams) == 0 }

// Args returns the operator's flags for every browser.
//
// Deprecated: only browserpool's own packages have a use for it.
func (p *Pool) Args() []string { return slices.Clone(p.cfg.Args) }

// BrowserStatus is a snapshot of one browser.
type BrowserStatus struct {
	ID             string   `json:"id"`
	PID            int      `json:"pid"`                // 0 for an upstream
	Upstream       string   `json:"upstream,omitempty"` // its address, without the query
	Mode           cdp.Mode `json:"mode"`
	Profile        string   `json:"profile,omitempty"` // the name of its folder
	State          string   `json:"state"`             // "serving", "retiring" or "closing"
	Health         string   `json:"health"`            // "ok", or "wedged" while a ping is overdue
	Sessions       int      `json:"sessions"`
	Pages          int      `json:"pages"`          // open pages that hold a token
	SessionsServed int      `json:"sessionsServed"` // with those that are running
	AgeSeconds     int64    `json:"ageSeconds"`
	MemoryBytes    int64    `json:"memoryBytes"` // PSS of the process tree; 0 if not measured
}

// Status lists the browsers that have started, shared ones first, oldest first.
func (p *Pool) Status() []BrowserStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := []BrowserStatus{}
	for _, b := range p.startedLocked() {
		status := BrowserStatus{
			ID: b.id, PID: b.link.pid(), Mode: b.group.mode, State: string(b.state), Health: "ok",
			Sessions: len(b.leases), SessionsServed: b.served,
			AgeSeconds: int64(time.Since(b.startedAt).Seconds()), MemoryBytes: b.usage.Memory,
		}
		if b.upstream != nil {
			status.Upstream = b.upstream.address.String()
		}
		if b.profile != nil {
			status.Profile = filepath.Base(b.profile.dir)
		}
		if b.retired && b.state == serving {
			status.State = "retiring"
		}
		if b.wedged {
			status.Health = "wedged"
		}
		for l := range b.leases {
			status.Pages += l.openPagesLocked()
		}
		list = append(list, status)
	}
	return list
}

// An Anomaly is something wrong that an operator should know of, though the node may still be ready.
type Anomaly struct {
	Name   string // "browser_wedged", "upstream_down", "tenant_isolated", "memory_pressure" or "storage_full"
	Detail string // a sentence
}

// Anomalies lists what is wrong now.
func (p *Pool) Anomalies() []Anomaly {
	full := p.CheckDisk()
	p.mu.Lock()
	defer p.mu.Unlock()
	var list []Anomaly
	for _, b := range p.startedLocked() {
		if b.wedged {
			list = append(list, Anomaly{"browser_wedged", fmt.Sprintf("browser %s last answered %s ago; it gets no sessions, and is replaced if it stays silent",
				b.id, time.Since(b.answeredAt).Round(time.Second))})
		}
	}
	for _, u := range p.upstreams {
		if u.backoff.err != nil {
			list = append(list, Anomaly{"upstream_down", u.backoff.err.Error()})
		}
	}
	list = append(list, p.isolatedLocked()...)
	if p.pressure != "" {
		list = append(list, Anomaly{"memory_pressure", p.pressure})
	}
	if full != nil {
		list = append(list, Anomaly{"storage_full", full.Error()})
	}
	return list
}

func (p *Pool) startedLocked() []*browser {
	return slices.DeleteFunc(slices.Concat(p.shared.browsers, p.exclusive.browsers, p.dedicated.browsers, p.profiles.browsers), func(b *browser) bool { return b.startedAt.IsZero() })
}
