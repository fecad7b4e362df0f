package cdp

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/internal/traffic"
)

// A page can tell when Runtime is enabled: V8 then describes each error that is logged or thrown, which calls
// Error.prepareStackTrace and the error's getters once for each attachment. Page changes what becomes of dialogs.
// So a keeper enables neither while its session runs, and the tap overhears a client that has.

const (
	methodEnableRuntime = "Runtime.enable"
	methodEnableNetwork = "Network.enable"

	// A renderer remembers each request, without its body, until its page navigates or Network is disabled.
	rememberedRequests = 10_000

	// justLeft is how long after its narrator has gone a target has no more to tell.
	justLeft = time.Second
)

// worthANumber are the events that a page has only once it is used. One that stays blank needs no number.
var worthANumber = []string{
	"Console.messageAdded", "Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown",
	"Network.requestWillBeSent", "Network.responseReceived", "Network.webSocketCreated",
}

// hearing is the part of a target session that a tap has a use for.
type hearing struct {
	// Of a client's.
	runtime   bool // it has that enabled
	throttles bool // it has set network conditions

	// Of a keeper.
	requests      int
	narratedUntil time.Time
	stopped       bool // its worker has no process
	recalling     bool
}

// listeningSteps are the part of a session's setup that its tap asks for.
func (c SessionConfig) listeningSteps() (steps []setupStep) {
	if c.Tap != nil {
		for _, command := range c.Tap.Setup {
			steps = append(steps, setupStep{command.Method, jsontext.Value(command.Params)})
		}
	}
	return steps
}

func (s *Session) isHeard() bool { return s != nil && s.config.Tap != nil && s.config.Tap.Hear != nil }

// noteSettings sees each reply. Chrome replays a target's console before it answers Runtime.enable.
func (c *call) noteSettings(e envelope) {
	if c.command == nil || !bytes.HasPrefix(e.message[e.start:], []byte(`,"result"`)) {
		return
	}
	switch method := c.command.method; method {
	case methodEnableRuntime, "Runtime.disable":
		c.on.setRuntime(method == methodEnableRuntime)
	case "Network.emulateNetworkConditions", "Network.emulateNetworkConditionsByRule":
		c.on.hearing.throttles = true
	}
}

func (ts *targetSession) setRuntime(enabled bool) {
	if keeper := ts.target.keeper; keeper != nil && ts.hearing.runtime {
		keeper.hearing.narratedUntil = time.Now()
	}
	ts.hearing.runtime = enabled
}

// narrator returns the one client's attachment from which the tap hears of a target's console, or nil.
func (t *target) narrator() *targetSession {
	if i := slices.IndexFunc(t.clients, func(ts *targetSession) bool { return ts.hearing.runtime }); i >= 0 {
		return t.clients[i]
	}
	return nil
}

// overhear gives the tap an event, if that is one for it.
func (ts *targetSession) overhear(e envelope) {
	t := ts.target
	s := t.owner()
	if !s.isHeard() || t.backstage() {
		return
	}
	var wanted, replayed bool
	if ts == t.keeper {
		wanted, replayed = ts.keeperTells(e), ts.hearing.recalling
	} else if ts.conn != nil {
		wanted, replayed = ts.clientTells(e)
	}
	if !wanted {
		return
	}
	if t.keeper != nil {
		ts = t.keeper // a client may have attached to a frame directly
	}
	page := ts.page()
	if slices.Contains(worthANumber, string(e.method)) {
		s.pageNumber(page)
	}
	s.config.Tap.Hear(tap.Message{
		Page: page.noted.number, Target: string(t.info.TargetID), Top: t.info.Type == typePage,
		Replayed: replayed, Method: string(e.method), JSON: e.message,
	})
}

func (ts *targetSession) keeperTells(e envelope) bool {
	h := &ts.hearing
	switch method := string(e.method); {
	case h.recalling: // the rest would tell of requests that we have blocked
		return method == "Runtime.consoleAPICalled" || method == "Runtime.exceptionThrown"
	case method == "Inspector.targetCrashed", method == "Inspector.targetReloadedAfterCrash":
		h.stopped = ts.target.kind == kindWorker && method == "Inspector.targetCrashed"
		return false
	case method == "Console.messageAdded":
		return ts.target.narrator() == nil
	case method == "Network.requestWillBeSent":
		ts.countRequest()
	}
	return true
}

func (ts *targetSession) countRequest() {
	if ts.hearing.requests++; ts.hearing.requests%rememberedRequests == 0 {
		ts.forgetRequests()
	}
}

// forgetRequests does nothing under a client's network conditions, which Chrome drops when any attachment disables Network.
func (ts *targetSession) forgetRequests() {
	s := ts.target.owner()
	i := slices.IndexFunc(s.setup, func(step setupStep) bool { return step.method == methodEnableNetwork })
	throttles := func(client *targetSession) bool { return client.hearing.throttles }
	if i < 0 || len(ts.calls) >= maxKeeperCalls || slices.ContainsFunc(s.targets, func(t *target) bool { return slices.ContainsFunc(t.clients, throttles) }) {
		return
	}
	if s.isHooked() {
		s.tellHook(ts, traffic.Gone, nil) // for all that it will hear of the requests under way
	}
	s.mux.call(ts, "Network.disable", nil, nil)
	s.mux.call(ts, methodEnableNetwork, s.setup[i].params, nil)
}

func (ts *targetSession) clientTells(e envelope) (wanted, replayed bool) {
	switch string(e.method) {
	case "Runtime.consoleAPICalled", "Runtime.exceptionThrown":
		narrator := ts.target.narrator()
		return narrator == nil || narrator == ts, narrator == nil
	case "Runtime.executionContextCreated", "Page.domContentEventFired", "Page.loadEventFired":
		return true, false
	}
	return false, false
}

// recall enables Runtime on pages that are about to be destroyed, and can start no request to tell of it. On a profile they could write it down.
func (s *Session) recall(ctx context.Context) error {
	m := s.mux
	return m.awaitFor(ctx, s, func(finish func(error)) {
		var answered group
		var failure error
		for _, t := range s.targets {
			keeper := t.keeper
			switch {
			case keeper == nil, keeper.hearing.stopped, t.info.Type == typeWorker: // its page tells of a dedicated worker's errors
			case t.narrator() != nil, time.Since(keeper.hearing.narratedUntil) < justLeft:
			case m.mode == Profile, t.crashed, len(t.dialog.holders) > 0:
				failure = errNotAllowed
			default:
				done := answered.add()
				// What the target sent before it took this is heard as ever.
				m.call(keeper, "Network.setBlockedURLs", jsontext.Value(`{"urls":["*"]}`), func(r reply) {
					if r.Error != nil {
						failure = r.Error
						done(r)
						return
					}
					keeper.hearing.recalling = true
					m.call(keeper, methodEnableRuntime, nil, done)
				})
			}
		}
		answered.finally(func() { finish(failure) })
	})
}
