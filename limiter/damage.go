package limiter

import (
	"fmt"
	"time"

	"github.com/browserpool/browserpool/internal/rediserr"
)

const damageCure = "check that nothing deletes or evicts the fleet's keys"

// books is what the store has on one node, after a batch.
type books struct {
	Tickets int   `json:"tickets"`
	Events  int64 `json:"events"` // the number of the last
}

// compareLocked returns how the store's books differ from this node's, or "". The reply's events have been applied.
func (l *Limiter) compareLocked(req *request, rep *reply) string {
	if rep.Books == nil {
		return ""
	}
	if missing := rep.Books.Events - req.Ack - int64(len(rep.Events)); missing != 0 {
		return fmt.Sprintf("%d of its decisions for node %s were missing", missing, l.cfg.Node)
	}
	if time.Since(l.compared) < l.cfg.Lease/2 {
		return ""
	}
	l.compared = time.Now()
	// The store may still have a ticket whose drop is in the outbox, and may no longer have a grant that its host claimed.
	var least, most int
	for e := l.outbox.Front(); e != nil; e = e.Next() {
		if e.Value.(*entry).action == actionDrop {
			most++
		}
	}
	for _, e := range l.entries {
		if e.sent {
			if most++; e.undecided() || e.grant.Local() {
				least++
			}
		}
	}
	if n := rep.Books.Tickets; n < least || n > most {
		return fmt.Sprintf("it had %d tickets of node %s, which has %d", n, l.cfg.Node, least)
	}
	return ""
}

// noteConditionLocked tells the operator what has changed since the last reply.
func (l *Limiter) noteConditionLocked(rep *reply) {
	if rep.Damage != "" && rep.Epoch != l.epoch {
		l.repairs.Inc()
		l.log.Error("Redis lost part of the fleet's state, which nodes are putting back", "found", rep.Damage, "cure", damageCure)
	}
	switch {
	case rep.Full && !l.full:
		l.log.Error("Redis is full", "detail", rediserr.Full)
	case l.full && !rep.Full:
		l.log.Info("Redis has room again")
	}
	l.damage, l.full = rep.Damage, rep.Full
}
