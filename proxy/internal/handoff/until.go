package handoff

import (
	"time"

	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Until returns when a session's open handoff ends at the latest, or zero if it is in none.
func (f *Handoffs) Until(h *session.Hosted) time.Time {
	if o := f.loans.Of(h).get(); o != nil && o.ctx.Err() == nil {
		return o.expires
	}
	return time.Time{}
}
