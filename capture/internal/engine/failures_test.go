package engine

import (
	"errors"
	"fmt"
	"testing"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

func TestAnEndingsCodeComesFromItsTypeAndNotItsText(t *testing.T) {
	killed := fmt.Errorf("relayed: %w", fault.Saying(fault.EndBrowserGone, "b1 was killed"))
	for err, want := range map[error]fault.Code{
		killed:                                   fault.Crashed,
		fault.EndLeaseLost:                       fault.Crashed,
		fault.EndMemoryLimit:                     fault.MemoryLimit,
		fault.EndInternal:                        fault.Internal,
		fault.EndIdle:                            fault.Timeout,
		fault.EndSlowClient:                      fault.TooLarge,
		cdpclient.ErrUnreadable:                  fault.TooLarge,
		fault.EndShutdown:                        fault.Draining,
		fault.EndDeleted:                         fault.SessionEnded,
		errors.New(fault.EndBrowserGone.Error()): fault.SessionEnded,
	} {
		got := ended(err)
		if _, died := errors.AsType[*fault.Death](got); !want.Is(got) || died != errors.Is(err, killed) {
			t.Errorf("%v became %#v, want the code %s", err, got, want.Name)
		}
	}
}
