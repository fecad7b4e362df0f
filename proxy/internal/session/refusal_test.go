package session

import (
	"context"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
)

func TestAnEndingBeforeTheStartSaysWhetherToRetry(t *testing.T) {
	for why, want := range map[*fault.Ending]fault.Code{
		fault.EndLeaseLost:   fault.NotReady,
		fault.EndNodeLost:    fault.NotReady,
		fault.EndShutdown:    fault.Draining,
		fault.EndBrowserGone: fault.NoBrowser,
		fault.EndDeleted:     fault.SessionEnded,
	} {
		var s Session
		s.ctx, s.cancel = context.WithCancelCause(t.Context())
		s.End(why)
		if got := s.Refusal(context.Canceled); !want.Is(got) {
			t.Errorf("%s: got %s, want %s", why.Reason, got, want.Name)
		}
	}
}
