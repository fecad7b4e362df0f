// Package history keeps the last quarter of an hour of a node's sessions, for the dashboard's charts.
package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	sampleStep   = 2 * time.Second
	historySpan  = 15 * time.Minute
	endingsShown = 50
)

// A Sample is one step of the charts. Steps begin at the same moments on every node, so that they add up.
type Sample struct {
	At          int64   `json:"at"` // its end, in Unix seconds
	Sessions    int     `json:"sessions"`
	Waiting     int     `json:"waiting"`
	Arrivals    int     `json:"arrivals"`
	WaitSeconds float64 `json:"waitSeconds"` // the longest, of those who were served in it or still wait
	Rejected    int     `json:"rejected"`    // for lack of room
}

func (s Sample) plus(other Sample) Sample {
	return Sample{max(s.At, other.At), s.Sessions + other.Sessions, s.Waiting + other.Waiting, s.Arrivals + other.Arrivals, max(s.WaitSeconds, other.WaitSeconds), s.Rejected + other.Rejected}
}

// A Past is a session that has ended.
type Past struct {
	Name          string    `json:"name"`
	Tenant        string    `json:"tenant"`
	Node          string    `json:"node"`
	Reason        string    `json:"reason"`
	Detail        string    `json:"detail"`
	EndedAt       time.Time `json:"endedAt"`
	LastedSeconds float64   `json:"lastedSeconds"`
	Record        string    `json:"record,omitempty"` // its id

	adminsDetail string // names other tenants' sessions too
}

// History is a node's recent past, in memory and by tenant.
type History struct {
	sessions *session.Core

	mu      sync.Mutex
	current map[string]Sample
	steps   []step
	endings map[string][]Past // so that a busy tenant does not push out a quiet one's
}

type step struct {
	at       int64
	byTenant map[string]Sample
}

// Add returns the history of a node's sessions. It has samples only while Run runs.
func Add(sessions *session.Core) *History {
	h := &History{sessions: sessions, endings: map[string][]Past{}}
	sessions.Observe(func(e session.Event) {
		switch {
		case e.Kind == session.Arrived:
			h.add(e.Tenant, Sample{Arrivals: 1})
		case e.Kind == session.Served:
			h.add(e.Tenant, Sample{WaitSeconds: web.Seconds(e.Took)})
		case e.Kind == session.Ended:
			h.noteEnding(e)
		case e.Kind != session.Refused:
		case e.Reason == fault.QueueFull.Name, e.Reason == fault.QueueTimeout.Name:
			h.add(e.Tenant, Sample{Rejected: 1})
		}
	})
	return h
}

// Run takes samples until ctx ends.
func (h *History) Run(ctx context.Context) {
	for {
		next := time.Now().Add(sampleStep / 10).Truncate(sampleStep).Add(sampleStep)
		if wait.Sleep(ctx, time.Until(next)) != nil {
			return
		}
		running, waiting := h.sessions.Present()
		for _, s := range running {
			h.add(s.Tenant, Sample{Sessions: 1})
		}
		for _, s := range waiting {
			h.add(s.Tenant, Sample{Waiting: 1, WaitSeconds: web.Seconds(time.Since(s.Arrived))})
		}
		h.finishStep(next)
	}
}

func (h *History) noteEnding(e session.Event) {
	past := Past{e.Name, e.Tenant, e.Node, e.Ending.Reason, e.Ending.Message, time.Now().UTC(), web.Seconds(e.Took), e.Record, e.Ending.Message}
	if e.Crash != nil {
		past.Detail, past.adminsDetail = e.Crash.Describe(e.Tenant), e.Crash.Describe("")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.endings[e.Tenant] = lastOf(append(h.endings[e.Tenant], past), endingsShown)
}

// add counts towards the step under way.
func (h *History) add(tenant string, part Sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil {
		h.current = map[string]Sample{}
	}
	h.current[tenant] = h.current[tenant].plus(part)
}

func (h *History) finishStep(at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.steps, h.current = lastOf(append(h.steps, step{at.Unix(), h.current}), int(historySpan/sampleStep)), nil
}

// Since returns a tenant's samples from a moment on, or everyone's if tenant is empty.
func (h *History) Since(tenant string, from int64) []Sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	var samples []Sample
	for _, step := range h.steps {
		if step.at < from {
			continue
		}
		sum := Sample{At: step.at}
		for name, part := range step.byTenant {
			if tenant == "" || name == tenant {
				sum = sum.plus(part)
			}
		}
		samples = append(samples, sum)
	}
	return samples
}

// Endings returns a tenant's, or everyone's if that is empty.
func (h *History) Endings(tenant string) []Past {
	h.mu.Lock()
	defer h.mu.Unlock()
	if tenant != "" {
		return Newest(h.endings[tenant])
	}
	all := Newest(slices.Collect(maps.Values(h.endings))...)
	for i := range all {
		all[i].Detail = all[i].adminsDetail
	}
	return all
}

// Newest merges lists of endings, and keeps as many as are shown.
func Newest(lists ...[]Past) []Past {
	all := append([]Past{}, slices.Concat(lists...)...)
	slices.SortFunc(all, func(a, b Past) int { return b.EndedAt.Compare(a.EndedAt) })
	return all[:min(len(all), endingsShown)]
}

// Sum adds up the nodes' samples. It leaves out the newest step while some node is yet to finish it.
func Sum(nodes ...[]Sample) []Sample {
	sums := map[int64]Sample{}
	var newest int64
	for _, samples := range nodes {
		for _, part := range samples {
			sums[part.At], newest = sums[part.At].plus(part), max(newest, part.At)
		}
	}
	for _, samples := range nodes {
		if len(samples) > 0 && samples[len(samples)-1].At < newest {
			delete(sums, newest)
		}
	}
	all := slices.AppendSeq([]Sample{}, maps.Values(sums))
	slices.SortFunc(all, func(a, b Sample) int { return cmp.Compare(a.At, b.At) })
	return all
}

func lastOf[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }
