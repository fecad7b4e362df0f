package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/pool/internal/chrome"
)

const (
	// A session is given a browser that has answered this lately. Otherwise it waits for a ping.
	recentAnswer = 100 * time.Millisecond
	// A browser whose ping is this late is wedged, and gets no sessions until it answers.
	answerTimeout = 3 * time.Second
	// A browser in which a session is starting is pinged this often.
	startInterval = 500 * time.Millisecond
	// Every browser is pinged this often. One that is only busy must not lose its
	// sessions, so it gets longer to answer than after a command that timed out.
	watchInterval = 10 * time.Second
	watchTimeout  = 30 * time.Second
	probeTimeout  = 10 * time.Second
	// A helper process that is stopped is looked at this often.
	helperPoll = 100 * time.Millisecond
)

var errWedged = errors.New("the browser does not answer")

// watch pings the browser, on a timer and on request, until it has ended for any reason.
func (p *Pool) watch(b *browser) {
	for examined := time.Now(); ; {
		select {
		case <-b.ctx.Done():
			return
		case <-time.After(watchInterval):
		case <-b.pingNow:
		}
		thorough := time.Since(examined) >= watchInterval && b.upstream == nil
		if thorough {
			examined = time.Now()
		}
		answered := make(chan bool, 1)
		go func() { answered <- b.probeWithin(watchTimeout) && p.probeHelpers(b, thorough) }()
		var ok bool
		select {
		case ok = <-answered:
		case <-time.After(answerTimeout):
			b.log.Warn("browser is not answering; it gets no sessions until it does")
			p.update(func() { b.judgeLocked(false) })
			ok = <-answered
		}
		if ok {
			p.update(func() { b.judgeLocked(true) })
		}
	}
}

func (b *browser) requestPing() {
	select {
	case b.pingNow <- struct{}{}:
	default:
	}
}

// judgeLocked records how a ping went, and tells the sessions that wait for it.
func (b *browser) judgeLocked(answered bool) {
	if b.wedged = !answered; answered {
		b.answeredAt = time.Now()
	}
	close(b.judged)
	b.judged = make(chan struct{})
}

// confirm returns nil if the browser is fit to be handed out. Sessions that start together share one ping.
func (p *Pool) confirm(ctx context.Context, b *browser) error {
	p.mu.Lock()
	known, judged := b.wedged || time.Since(b.answeredAt) < recentAnswer, b.judged
	p.mu.Unlock()
	if !known {
		b.requestPing()
		select {
		case <-judged:
		case <-b.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if b.wedged {
		return errWedged
	}
	return context.Cause(b.ctx)
}

func (p *Pool) answeredSince(b *browser, t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return b.answeredAt.After(t)
}

// whileAnswering runs f while the browser is confirmed, and fails if that does. It gives f up with errWedged if the browser stops answering.
func (p *Pool) whileAnswering(ctx context.Context, b *browser, f func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	confirm := func() error {
		err := p.confirm(ctx, b)
		if errors.Is(err, errWedged) {
			cancel(errWedged)
		}
		return err
	}
	confirmed := make(chan error, 1)
	watching.Go(func() {
		confirmed <- confirm()
		every(ctx, startInterval, func() { _ = confirm() })
	})
	err := f(ctx)
	if err == nil {
		err = <-confirmed
	}
	if err != nil && errors.Is(context.Cause(ctx), errWedged) {
		return errWedged
	}
	return err
}

// probe reports whether the browser answers, and ends it if it doesn't.
func (b *browser) probe() bool { return b.probeWithin(probeTimeout) }

func (b *browser) probeWithin(timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	err := b.mux.Ping(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		b.cancel(fmt.Errorf("the browser gave no answer in %s", timeout))
	} else if err != nil {
		b.cancel(lostError{err})
	}
	return b.ctx.Err() == nil
}

// helpersLocked returns the processes, beside the main one, without which no page loads or paints.
func (b *browser) helpersLocked() []chrome.ProcessUsage {
	return slices.DeleteFunc(slices.Clone(b.usage.Processes), func(process chrome.ProcessUsage) bool {
		return process.Role != chrome.Network && process.Role != chrome.GPU
	})
}

// probeHelpers waits while a helper is stopped and, if thorough, until the network process has answered. It reports
// whether the browser is still there. A GPU process that stays stopped is killed, and Chrome starts another; one that
// hangs in any other way meets Chrome's own watchdog. The network process has the cookies, so the browser goes with it.
func (p *Pool) probeHelpers(b *browser, thorough bool) bool {
	began := time.Now()
	ctx, cancel := context.WithTimeout(b.ctx, watchTimeout)
	defer cancel()
	p.mu.Lock()
	helpers := b.helpersLocked()
	p.mu.Unlock()
	for _, helper := range helpers {
		for ctx.Err() == nil && p.host.Stopped(helper.PID) {
			if helper.Role == chrome.GPU && time.Since(began) >= probeTimeout {
				b.log.Warn("the browser's GPU process is frozen; it is replaced", "pid", helper.PID)
				p.host.Kill(b.link.pid(), helper.PID)
				break
			}
			_ = wait.Sleep(ctx, helperPoll)
		}
	}
	if thorough {
		_, _ = b.mux.Cookies(ctx) // even a refusal is an answer
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		b.cancel(fmt.Errorf("the browser's network process gave no answer in %s", watchTimeout))
	}
	return b.ctx.Err() == nil
}
