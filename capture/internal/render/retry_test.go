package render

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

func TestTriesShareTheTimeLimitAndTheirWaitsDoNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := &tries{engine: &engine.Engine{Timeout: time.Minute}, options: proxy.Options{Timeout: 10 * time.Second}}
		ctx, cancel := context.WithCancelCause(t.Context())
		stop := tries.startClock(cancel)
		time.Sleep(7 * time.Second)
		stop()
		time.Sleep(time.Hour)

		began := time.Now()
		defer tries.startClock(cancel)()
		<-ctx.Done()
		if took := time.Since(began); took != 3*time.Second || !fault.Timeout.Is(context.Cause(ctx)) {
			t.Errorf("the second try was ended after %s by %v", took, context.Cause(ctx))
		}
	})
}
