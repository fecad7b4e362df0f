package limiter

import (
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"
)

// modelConfig gives each node room for the whole fleet's sessions, so that the model need not know of nodes.
var modelConfig = Config{Capacity: 3, MaxSessions: 3, MaxPages: 6, MaxQueue: 3}

// The model knows of one tenant that may have a reservation, and one with a queue limit of its own.
const (
	reserving, bounded = "reserving", "bounded"
	boundedQueue       = 1
)

type stepKind string

const (
	stepQueue        stepKind = "queue"
	stepRefuse       stepKind = "refuse" // for a full queue
	stepRefuseTenant stepKind = "refuse for the tenant's queue"
	stepGrant        stepKind = "grant"
	stepPage         stepKind = "page" // a token beyond the reserve
	stepRelease      stepKind = "release"
	stepCount        stepKind = "count"
)

// step is one thing that a node saw the fleet do.
type step struct {
	kind   stepKind
	ticket modelTicket
	counts counts
}

type counts struct{ sessions, pages, waiting int }

type modelTicket struct {
	id, tenant    string
	pages         int
	asked, queued int64 // It took its place at some time between these.
}

// model is admission as docs/admission.md states it, with one step at a time.
type model struct {
	limits           Config
	waiting, running map[string]modelTicket // one that runs has all its page tokens in pages
}

func admissionModel(limits Config) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return model{limits, map[string]modelTicket{}, map[string]modelTicket{}} },
		Step: func(state, input, _ any) (bool, any) {
			before := state.(model)
			after := model{limits, maps.Clone(before.waiting), maps.Clone(before.running)}
			return after.take(input.(step)), after
		},
		Equal: func(a, b any) bool {
			return maps.Equal(a.(model).waiting, b.(model).waiting) && maps.Equal(a.(model).running, b.(model).running)
		},
	}
}

func countOf(tenant string, tickets map[string]modelTicket) (n int) {
	for _, t := range tickets {
		if t.tenant == tenant {
			n++
		}
	}
	return n
}

// take applies a step, and reports whether the rules allow it.
func (m model) take(s step) bool {
	now := counts{sessions: len(m.running), waiting: len(m.waiting)}
	for _, t := range m.running {
		now.pages += t.pages
	}
	t, limits := s.ticket, m.limits
	owed := max(0, limits.Reserved[reserving]-countOf(reserving, m.running))
	longest := limits.MaxQueue + limits.Reserved[reserving]
	slotFree, slotSpare := now.sessions < limits.MaxSessions, now.sessions+owed < limits.MaxSessions
	switch s.kind {
	case stepQueue:
		m.waiting[t.id] = t
		return now.waiting <= longest // One more may pass through a full queue, when its head is granted at once.
	case stepRefuse:
		return now.waiting >= limits.MaxQueue && (t.tenant != reserving || countOf(reserving, m.waiting) >= owed)
	case stepRefuseTenant:
		return t.tenant == bounded && countOf(bounded, m.waiting) >= boundedQueue
	case stepGrant:
		_, waited := m.waiting[t.id]
		delete(m.waiting, t.id)
		m.running[t.id] = t
		own := t.tenant == reserving && owed > 0
		if own {
			owed--
		}
		overtakes := slices.ContainsFunc(slices.Collect(maps.Values(m.waiting)), func(other modelTicket) bool {
			mayPass := own && other.tenant != reserving && (t.pages == 1 || !slotSpare)
			return other.queued < t.asked && !mayPass
		})
		return waited && !overtakes && now.sessions+owed < limits.MaxSessions && now.pages+t.pages+owed <= limits.MaxPages
	case stepPage:
		held := t
		held.pages = m.running[t.id].pages + 1
		m.running[t.id] = held
		wanted := slotSpare && now.waiting > 0 || slotFree && owed > 0 && countOf(reserving, m.waiting) > 0
		itsTurn := held.pages <= limits.MaxPages/limits.MaxSessions || !wanted
		return held.pages > 1 && itsTurn && now.pages+owed < limits.MaxPages
	case stepRelease:
		delete(m.waiting, t.id)
		delete(m.running, t.id)
		return true
	default:
		return s.counts == now && now.waiting <= longest && countOf(bounded, m.waiting) <= boundedQueue
	}
}
