package record

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/mask"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// These are the records that no host writes, and so a client's own node does.

// A tenant's callers who got no session leave this many records a second on a node, after a burst.
// Otherwise one client that retries in a loop would push out everyone's records.
const unservedPerSecond, unservedBurst = 1, 1000

// rations count each tenant's. The zero value is ready.
type rations struct {
	mu       sync.Mutex
	byTenant map[string]*ration
}

type ration struct {
	*rate.Limiter
	skipped int
}

// take reports whether the tenant may have a record now, and then how many it has gone without since its last.
func (r *rations) take(tenant string) (skipped int, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byTenant == nil {
		r.byTenant = map[string]*ration{}
	}
	if r.byTenant[tenant] == nil {
		r.byTenant[tenant] = &ration{Limiter: rate.NewLimiter(unservedPerSecond, unservedBurst)}
	}
	own := r.byTenant[tenant]
	if !own.Allow() {
		own.skipped++
		return 0, false
	}
	skipped, own.skipped = own.skipped, 0
	return skipped, true
}

func (r *records) noteUnserved(e session.Event) {
	if _, known := r.Tenants.Get(e.Tenant); !known {
		return
	}
	skipped, ok := r.unserved.take(e.Tenant)
	if !ok {
		return
	}
	terms, now := *e.Terms, time.Now().UTC() // which may be what was refused
	terms.Tenant = e.Tenant
	terms.Labels = slices.DeleteFunc(slices.Clone(terms.Labels[:min(len(terms.Labels), session.MaxLabels)]), func(label string) bool { return session.CheckLabel(label) != nil })
	if session.CheckName(terms.Name) != nil {
		terms.Name = ""
	}
	record := begin(&terms, r.Name, now.Add(-e.Took))
	record.EndedAt, record.WaitedSeconds, record.Failed = now, web.Seconds(e.Took), true
	if refusal, refused := errors.AsType[*fault.Error](e.Err); refused {
		record.State, record.Ending, record.Message, record.EndedBy = archive.Refused, refusal.Code, mask.Text(refusal.Message), fault.ByNode
	} else {
		record.State, record.Ending, record.EndedBy = archive.GaveUp, fault.EndClientLeft.Reason, fault.ByClient
		record.Message = "the client left before it had a browser; raise its timeout for connecting, or add capacity"
	}
	if skipped > 0 {
		record.Gaps = append(record.Gaps, fmt.Sprintf("Just before this one, %d more of the tenant's callers got no session on this node. They came too fast to have records.", skipped))
	}
	r.archive.Save(record)
}

// standIn keeps the record of a session whose host keeps none.
func (r *records) standIn(s *session.Session) {
	if s.HostHasRecord || s.WebDriver { // whose host takes it over, so that this node never learns its end
		return
	}
	record := begin(&s.Terms, r.Name, s.Arrived)
	record.State, record.StartedAt, record.WaitedSeconds = archive.Running, time.Now().UTC(), web.Seconds(time.Since(s.Arrived))
	record.Gaps = append(record.Gaps, fmt.Sprintf("The browser was on node %s, which is of an earlier release or keeps no records. So there is no timeline, there are no files, and only a bad ending counts as a failure.", s.Node().Name))
	s.RecordID = record.ID
	r.archive.Save(record)
	r.Work.Go(func() {
		<-s.Context().Done()
		conclude(&record, s.Ending(), time.Now())
		r.archive.Save(record)
	})
}
