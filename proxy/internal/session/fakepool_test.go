package session

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
)

// A fakePool gives each session a real multiplexer over a scripted Chrome of its own.
type fakePool struct {
	journal  *journal
	failures script[error] // of the next calls of Acquire
	upstream bool          // it launches nothing
	slow     time.Duration // how long Acquire takes
	broken   atomic.Pointer[error]
	leases   atomic.Int32 // that are out
}

func (p *fakePool) Launches() bool { return !p.upstream }

func (p *fakePool) Ready() error {
	if err := p.broken.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *fakePool) Acquire(ctx context.Context, request pool.Request) (Lease, error) {
	if err := p.journal.step("browser taken"); err != nil {
		return nil, err
	}
	if err, _ := p.failures.next(); err != nil {
		return nil, err
	}
	select {
	case <-time.After(p.slow):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.leases.Add(1)
	l := &fakeLease{pool: p, request: request, chrome: newFakeChrome()}
	mux := cdp.NewMux(l.chrome, cdp.Shared, slog.New(slog.DiscardHandler))
	l.running.Go(func() { _ = mux.Run(context.Background()) }) // it ends with the Chrome
	_, err := mux.Start(ctx)
	if err == nil {
		l.session, err = mux.NewSession(ctx, request.Session)
	}
	if err == nil && request.Prepare != nil {
		err = request.Prepare(ctx, l.session)
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

type fakeLease struct {
	Lease   // the rest is for features
	pool    *fakePool
	request pool.Request
	chrome  *fakeChrome
	session *cdp.Session
	running sync.WaitGroup
	crash   atomic.Pointer[pool.Crash]
}

func leaseOf(s *Session) *fakeLease { return s.Hosted().Lease.(*fakeLease) }

func (l *fakeLease) Session() *cdp.Session        { return l.session }
func (l *fakeLease) Browser() string              { return "fake" }
func (l *fakeLease) Mode() cdp.Mode               { return l.request.Mode }
func (l *fakeLease) Death() (*pool.Crash, string) { return l.crash.Load(), "the fake died" }

func (l *fakeLease) Release() {
	if l.session != nil {
		_ = l.session.Close(context.Background()) // it fails only with its context
	}
	l.chrome.die()
	l.running.Wait()
	l.pool.leases.Add(-1)
	_ = l.pool.journal.step("browser released")
}

// A fakeChrome knows contexts, pages and attachments, and agrees to everything else.
type fakeChrome struct {
	out  chan []byte
	dead chan struct{}
	die  func()
	lag  atomic.Int64 // how long a reply takes, as a Duration

	// The multiplexer's writer's.
	ids   int
	pages map[string]string // targetInfo by id
}

func newFakeChrome() *fakeChrome {
	c := &fakeChrome{out: make(chan []byte, 256), dead: make(chan struct{}), pages: map[string]string{}}
	c.die = sync.OnceFunc(func() { close(c.dead) })
	return c
}

func (c *fakeChrome) Close() error { c.die(); return nil }

func (c *fakeChrome) Read() ([]byte, error) {
	select {
	case message := <-c.out:
		return message, nil
	case <-c.dead:
		return nil, io.EOF
	}
}

func (c *fakeChrome) Write(batch [][]byte) error {
	for _, message := range batch {
		var in struct {
			ID                int
			Method, SessionID string
			Params            struct{ BrowserContextID, TargetID string }
		}
		if err := json.Unmarshal(message, &in); err != nil {
			return err
		}
		c.ids++
		id := fmt.Sprintf("%032X", c.ids)
		switch in.Method {
		case "Target.createTarget":
			c.pages[id] = fmt.Sprintf(`{"targetId":%q,"type":"page","url":"about:blank","browserContextId":%q}`, id, in.Params.BrowserContextID)
			c.say("", `"method":"Target.targetCreated","params":{"targetInfo":%s}`, c.pages[id])
		case "Target.attachToTarget", "Target.attachToBrowserTarget":
			info, isPage := c.pages[in.Params.TargetID]
			if !isPage {
				info = fmt.Sprintf(`{"targetId":%q,"type":"browser"}`, id)
			}
			c.say(in.SessionID, `"method":"Target.attachedToTarget","params":{"sessionId":%q,"targetInfo":%s}`, id, info)
		}
		time.Sleep(time.Duration(c.lag.Swap(0)))
		c.say(in.SessionID, `"id":%d,"result":{"targetId":%[2]q,"sessionId":%[2]q,"browserContextId":%[2]q}`, in.ID, id)
	}
	return nil
}

func (c *fakeChrome) say(targetSession, format string, args ...any) {
	body := fmt.Sprintf(format, args...)
	if targetSession != "" {
		body += `,"sessionId":"` + targetSession + `"`
	}
	c.out <- []byte("{" + body + "}")
}
