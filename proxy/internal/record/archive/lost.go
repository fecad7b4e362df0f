package archive

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

// livingNodes is unsure while nodes may still be putting their leases back, and while this one has none.
func livingNodes(ctx context.Context, f *fleet.Fleet) map[string]bool {
	status, err := f.Status(ctx)
	if err != nil || status.Recovering || !slices.ContainsFunc(status.Nodes, fleet.Named(f.Self.Name)) {
		return nil
	}
	names := map[string]bool{}
	for _, n := range status.Nodes {
		names[n.Name] = true
	}
	return names
}

// running lists the records of running sessions, and ends those among them whose node is lost.
func (a *Archive) running(ctx context.Context) (all []listing, err error) {
	err = a.walk(ctx, store.Range{Prefix: runningPrefix}, func(batch []listing) (bool, error) {
		all = append(all, batch...)
		return true, nil
	})
	if err == nil {
		_, err = a.endLost(ctx, all)
	}
	return all, err
}

// endLost returns how many it found. They must have been read before it asks which nodes live, since a node joins before it writes.
// Only one process can hold a file, so there every other node is lost.
func (a *Archive) endLost(ctx context.Context, running []listing) (int, error) {
	lost := slices.DeleteFunc(slices.Clone(running), func(listed listing) bool { return listed.Node == a.name })
	if len(lost) > 0 && a.cfg.Redis != nil {
		living := a.living(ctx)
		lost = slices.DeleteFunc(lost, func(listed listing) bool { return living == nil || living[listed.Node] })
	}
	for rest := lost; len(rest) > 0; {
		batch := rest[:batchOf(rest)]
		rest = rest[len(batch):]
		err := a.update(ctx, idsOf(batch), func(l *ledger) error {
			var bodies []string
			for _, listed := range batch {
				bodies = append(bodies, bodyPrefix+listed.ID)
			}
			l.Fetch(bodies...)
			for _, listed := range batch {
				if old := l.entry(listed.ID); old == nil || old.State != Running {
					l.Delete(runningPrefix + listed.ID)
				} else if err := l.amend(old, endAsLost); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return len(lost), nil
}

func endAsLost(r *Record, e *entry) {
	e.Lost = true
	r.State, r.Failed, r.EndedAt = Ended, true, e.SavedAt
	r.Ending, r.Message, r.EndedBy = fault.EndNodeLost.Reason, fault.EndNodeLost.Message, fault.ByNode
	r.Gaps = append(r.Gaps, fmt.Sprintf("Its node last saved this record at %s, which stands as its end. The node was found to be lost at %s. What happened between is not known.",
		e.SavedAt.UTC().Format(time.RFC3339), time.Now().UTC().Format(time.RFC3339)))
	promised := slices.DeleteFunc(strings.Split(r.Recording, ","), func(word string) bool { return word != "logs" && word != "video" })
	if len(promised) > 0 {
		r.Gaps = append(r.Gaps, "Its "+strings.Join(promised, " and ")+" went with the node, which stores files only when a session ends.")
	}
}
