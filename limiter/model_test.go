package limiter

import (
	"maps"
	"slices"

	"github.com/anishathalye/porcupine"
)

// modelConfig gives each node room for the whole fleet's sessions, so that the model need not know of nodes.
var modelConfig = Config{Capacity: 3, MaxSessions: 3, MaxPages: 6, MaxQueue: 3}

type stepKind string

const (
	stepQueue   stepKind = "queue"
	stepRefuse  stepKind = "refuse" // for a full queue
	stepGrant   stepKind = "grant"
	stepPage    stepKind = "page" // a token beyond the reserve
	stepRelease stepKind = "release"
	stepCount   stepKind = "count"
)

// step is one thing that a node saw the fleet do.
type step struct {
	kind   stepKind
	ticket modelTicket
	counts counts
}

type counts struct{ sessions, pages, waiting int }

type modelTicket struct {
	id            string
	pages         int
	asked, queued int64 // It took its place at some time between these.
}

// model is admission as docs/admission.md states it, with one step at a time.
type model struct {
	waiting map[string]modelTicket
	running map[string]int // page tokens, by ticket
}

var admissionModel = porcupine.Model{
	Init: func() any { return model{map[string]modelTicket{}, map[string]int{}} },
	Step: func(state, input, _ any) (bool, any) {
		before := state.(model)
		after := model{maps.Clone(before.waiting), maps.Clone(before.running)}
		return after.take(input.(step)), after
	},
	Equal: func(a, b any) bool {
		return maps.Equal(a.(model).waiting, b.(model).waiting) && maps.Equal(a.(model).running, b.(model).running)
	},
}

// take applies a step, and reports whether the rules allow it.
func (m model) take(s step) bool {
	now := counts{sessions: len(m.running), waiting: len(m.waiting)}
	for _, pages := range m.running {
		now.pages += pages
	}
	t, limits := s.ticket, modelConfig
	slotFree := now.sessions < limits.MaxSessions
	switch s.kind {
	case stepQueue:
		m.waiting[t.id] = t
		return now.waiting <= limits.MaxQueue // One more may pass through a full queue, when its head is granted at once.
	case stepRefuse:
		return now.waiting >= limits.MaxQueue
	case stepGrant:
		_, waited := m.waiting[t.id]
		delete(m.waiting, t.id)
		m.running[t.id] = t.pages
		overtakes := slices.ContainsFunc(slices.Collect(maps.Values(m.waiting)), func(other modelTicket) bool { return other.queued < t.asked })
		return waited && !overtakes && slotFree && now.pages+t.pages <= limits.MaxPages
	case stepPage:
		held := m.running[t.id]
		m.running[t.id]++
		itsTurn := held < limits.MaxPages/limits.MaxSessions || !slotFree || now.waiting == 0
		return held > 0 && itsTurn && now.pages < limits.MaxPages
	case stepRelease:
		delete(m.waiting, t.id)
		delete(m.running, t.id)
		return true
	default:
		return s.counts == now && now.waiting <= limits.MaxQueue
	}
}
