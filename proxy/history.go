package proxy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/pool"
)

const (
	sampleStep   = 2 * time.Second
	historySpan  = 15 * time.Minute
	endingsShown = 50
)

// A sample is one step of the charts. Steps begin at the same moments on every node, so that they add up.
type sample struct {
	At          int64   `json:"at"` // its end, in Unix seconds
	Sessions    int     `json:"sessions"`
	Waiting     int     `json:"waiting"`
	Arrivals    int     `json:"arrivals"`
	WaitSeconds float64 `json:"waitSeconds"` // the longest, of those who were served in it or still wait
	Rejected    int     `json:"rejected"`    // for lack of room
}

func (s sample) plus(other sample) sample {
	return sample{max(s.At, other.At), s.Sessions + other.Sessions, s.Waiting + other.Waiting, s.Arrivals + other.Arrivals, max(s.WaitSeconds, other.WaitSeconds), s.Rejected + other.Rejected}
}

type pastSession struct {
	Name          string    `json:"name"`
	Tenant        string    `json:"tenant"`
	Node          string    `json:"node"`
	Reason        string    `json:"reason"`
	Detail        string    `json:"detail"`
	EndedAt       time.Time `json:"endedAt"`
	LastedSeconds float64   `json:"lastedSeconds"`

	adminsDetail string // names other tenants' sessions too
}

// history is a node's recent past, in memory and by tenant. Its zero value is ready.
type history struct {
	mu      sync.Mutex
	current map[string]sample
	steps   []step
	endings map[string][]pastSession // so that a busy tenant does not push out a quiet one's
}

type step struct {
	at       int64
	byTenant map[string]sample
}

// add counts towards the step under way.
func (h *history) add(tenant string, part sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.current == nil {
		h.current = map[string]sample{}
	}
	h.current[tenant] = h.current[tenant].plus(part)
}

func (h *history) finishStep(at time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.steps, h.current = lastOf(append(h.steps, step{at.Unix(), h.current}), int(historySpan/sampleStep)), nil
}

// since returns a tenant's samples from a moment on, or everyone's if tenant is empty.
func (h *history) since(tenant string, from int64) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	var samples []sample
	for _, step := range h.steps {
		if step.at < from {
			continue
		}
		sum := sample{At: step.at}
		for name, part := range step.byTenant {
			if tenant == "" || name == tenant {
				sum = sum.plus(part)
			}
		}
		samples = append(samples, sum)
	}
	return samples
}

// recentEndings returns a tenant's, or everyone's if that is empty.
func (h *history) recentEndings(tenant string) []pastSession {
	h.mu.Lock()
	defer h.mu.Unlock()
	if tenant != "" {
		return newestEndings(h.endings[tenant])
	}
	all := newestEndings(slices.Collect(maps.Values(h.endings))...)
	for i := range all {
		all[i].Detail = all[i].adminsDetail
	}
	return all
}

func newestEndings(lists ...[]pastSession) []pastSession {
	all := append([]pastSession{}, slices.Concat(lists...)...)
	slices.SortFunc(all, func(a, b pastSession) int { return b.EndedAt.Compare(a.EndedAt) })
	return all[:min(len(all), endingsShown)]
}

// sumSamples adds up the nodes' samples. It leaves out the newest step while some node is yet to finish it.
func sumSamples(nodes ...[]sample) []sample {
	sums := map[int64]sample{}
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
	all := slices.AppendSeq([]sample{}, maps.Values(sums))
	slices.SortFunc(all, func(a, b sample) int { return cmp.Compare(a.At, b.At) })
	return all
}

func lastOf[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

func (s *Server) noteEnding(t terms, node string, why *Ending, crash *pool.Crash, lasted time.Duration) {
	h := &s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.endings == nil {
		h.endings = map[string][]pastSession{}
	}
	past := pastSession{t.Name, t.Tenant, node, why.Reason, why.Message, time.Now().UTC(), seconds(lasted), why.Message}
	if crash != nil {
		past.Detail, past.adminsDetail = crash.Describe(t.Tenant), crash.Describe("")
	}
	h.endings[t.Tenant] = lastOf(append(h.endings[t.Tenant], past), endingsShown)
}

// keepHistory samples the node's sessions until stop is called.
func (s *Server) keepHistory() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for {
			next := time.Now().Add(sampleStep / 10).Truncate(sampleStep).Add(sampleStep)
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(next)):
			}
			for _, session := range s.localSessions("") {
				part := sample{Sessions: 1}
				if session.State == stateWaiting {
					part = sample{Waiting: 1, WaitSeconds: seconds(time.Since(session.ArrivedAt))}
				}
				s.history.add(session.Tenant, part)
			}
			s.history.finishStep(next)
		}
	})
	return func() { cancel(); sampling.Wait() }
}
