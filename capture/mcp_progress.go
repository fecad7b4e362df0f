package capture

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/browserpool/browserpool/internal/contain"
)

const (
	// progressInterval is the longest that a caller goes without news.
	progressInterval = time.Second
	// halfStepBeats is how many notifications about one step bring the number half way to the next. It never gets there.
	halfStepBeats = 1000
)

// A progress is how far a call has got. Saying so never blocks the work.
type progress struct {
	changed chan struct{}

	mu  sync.Mutex
	now stage
}

// A stage with no total is the wait for a browser.
type stage struct {
	done, total int
	doing       string
}

func newProgress() *progress { return &progress{changed: make(chan struct{}, 1)} }

func (p *progress) set(done, total int, doing string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.now = stage{done, total, doing}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

func (p *progress) get() stage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now
}

// notify keeps the caller told of p, if it has asked. Once stop has returned, nothing more is sent.
func (s *Service) notify(ctx context.Context, call *mcp.CallToolRequest, p *progress) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(contain.Guard{Log: s.log}.Func(func() {
		beat := time.NewTicker(progressInterval)
		defer beat.Stop()
		for done, beats := 0, 0.0; ctx.Err() == nil; beats++ {
			now := p.get()
			if now.done > done {
				done, beats = now.done, 0
			}
			// The protocol wants each number above the last, so the fraction creeps up while a step lasts.
			_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ // a caller who has left ends ctx
				ProgressToken: token, Progress: float64(done) + beats/(beats+halfStepBeats), Total: float64(now.total), Message: s.describeStage(ctx, now),
			})
			select {
			case <-stopped:
				return
			case <-p.changed:
			case <-beat.C:
			}
		}
	}))
	return func() { close(stopped); sending.Wait() }
}

func (s *Service) describeStage(ctx context.Context, now stage) string {
	if now.total > 0 {
		return now.doing
	}
	if place := s.calls.Place(ctx); place > 0 {
		return fmt.Sprintf("waiting for a browser: place %d in the queue", place)
	}
	return "waiting for a browser"
}
