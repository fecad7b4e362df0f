package cdp

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Fetch on a browser target would pause the requests of every context. So where Chrome is shared it is a step of the
// session's setup instead, and one of its browser target sessions, the interceptor, is told what the keepers hear.
// The id of a request or a stream is given the id of its target in front, which is how it finds its way back.
// An attachment has only one interception. Where a hook has the keepers', their deputies take their place.

const (
	// maxInterceptionBytes bounds the patterns, which are sent to every target.
	maxInterceptionBytes = 256 << 10
	// setupPatience is how long Fetch.enable waits for pages that are busy.
	setupPatience = 2 * time.Second
)

var (
	errIntercepted     = errors.New("another target session has enabled Fetch on this session's browser; disable it there, or send Fetch.enable to a page")
	errJoinerIntercept = errors.New("a joiner cannot intercept all the session's requests; send Fetch.enable to a page")
	errNotIntercepting = errorf(codeServer, "Fetch domain is not enabled")
	errNoInterception  = errorf(codeInvalidParams, "Invalid InterceptionId.")
	errNoStream        = errorf(codeInvalidParams, "Invalid stream handle")
)

func intercept(cmd *command) error {
	ts, s := cmd.from, cmd.conn.session
	switch {
	case cmd.method == fetch.CommandEnable:
		return startIntercepting(cmd)
	case cmd.method == fetch.CommandDisable:
		s.stopIntercepting(ts)
		return doNothing(cmd)
	case s.interceptor != ts:
		return errNotIntercepting
	}
	keeper, err := keeperOf(cmd, "requestId", errNoInterception)
	if err != nil {
		return err
	}
	if cmd.method != fetch.CommandTakeResponseBodyAsStream {
		cmd.forward(keeper)
		return nil
	}
	cmd.ask(keeper, func(r reply) {
		if r.Error == nil {
			r.Result = withTarget(keeper.target, r.Result, "stream")
		}
		cmd.relay(r)
	})
	return nil
}

// startIntercepting makes Chrome's own checks, since no keeper's answer is passed on.
func startIntercepting(cmd *command) error {
	s := cmd.conn.session
	params, err := allParams[fetch.EnableParams](cmd)
	if err == nil {
		err = checkPatterns(params.Patterns)
	}
	encoded := encode(cmd.members)
	switch {
	case err != nil:
		return err
	case params.Patterns != nil && len(params.Patterns) == 0 && isTrue(params.HandleAuthRequests):
		return errorf(codeInvalidParams, "Can't specify empty patterns with handleAuth set")
	case len(encoded) > maxInterceptionBytes:
		return errorf(codeInvalidParams, "the patterns of Fetch.enable on the browser may take at most %d KiB", maxInterceptionBytes>>10)
	case cmd.conn.joiner != nil:
		return errJoinerIntercept
	case s.interceptor != nil && s.interceptor != cmd.from:
		return errIntercepted
	}
	s.interceptor = cmd.from
	until := time.Now().Add(setupPatience)
	steps := []setupStep{{fetch.CommandEnable, encoded}}
	if s.isHooked() {
		steps, s.interception = nil, encoded
		s.eachTarget(s.deputize)
	}
	s.addSetup(steps, func() {
		// A frame or a worker gets its keeper only after its page has answered.
		unanswered := func(t *target) bool {
			on := t.intercepting()
			return on != nil && len(on.calls) > 0 || s.isHooked() && t.attaching > 0
		}
		s.pollUntil(func() bool { return !slices.ContainsFunc(s.targets, unanswered) || time.Now().After(until) }, cmd.done)
	})
	return nil
}

func (s *Session) eachTarget(visit func(*target)) {
	for _, c := range s.contexts {
		for t := range c.targets {
			visit(t)
		}
	}
}

// intercepting returns the attachment that has t's part in its session's interception, or nil.
func (t *target) intercepting() *targetSession {
	if t.owner().isHooked() {
		return t.deputy
	}
	return t.keeper
}

// deputize brings the session's interception to a kept target's deputy. A target that is paused stays so meanwhile.
func (s *Session) deputize(t *target) {
	m := s.mux
	switch {
	case s.interception == nil, t.keeper == nil, t.info.Type == typeWorker: // its requests are its page's
	case t.deputy != nil:
		m.call(t.deputy, fetch.CommandEnable, s.interception, nil)
	default:
		t.attaching++
		m.attachTo(m.root, t, func(ts *targetSession, err error) {
			switch {
			case err != nil: // the target has gone
			case t.deputy != nil, t.keeper == nil:
				m.detach(ts)
			default:
				t.deputy = ts
				s.deputize(t)
			}
			t.attaching--
			m.unpark(t)
		})
	}
}

// checkPatterns refuses what Chrome 156 does. For one such pattern it would intercept nothing at all.
func checkPatterns(patterns []*fetch.RequestPattern) error {
	types := []network.ResourceType{"", "Document", "Stylesheet", "Image", "Media", "Font", "Script", "XHR", "Fetch", "EventSource", "Ping", "CSPViolationReport", "Other"}
	for _, p := range patterns {
		switch {
		case p == nil:
			return errBadParam("patterns")
		case !slices.Contains(types, p.ResourceType):
			return errorf(codeInvalidParams, "Unknown resource type in fetch filter: '%.200s'", p.ResourceType)
		}
	}
	return nil
}

// stopIntercepting lets go of all that is paused, if ts is the interceptor.
func (s *Session) stopIntercepting(ts *targetSession) {
	if s.interceptor != ts {
		return
	}
	s.interceptor, s.interception = nil, nil
	if !s.isHooked() {
		s.setup = slices.DeleteFunc(s.setup, func(step setupStep) bool { return step.method == fetch.CommandEnable })
	}
	s.eachTarget(func(t *target) {
		if on := t.intercepting(); on != nil {
			s.mux.call(on, fetch.CommandDisable, nil, nil)
		}
	})
}

// interceptorOf returns the interceptor that an event is for, or nil.
func (ts *targetSession) interceptorOf(e envelope) *targetSession {
	s := ts.target.owner()
	if s == nil || ts != ts.target.intercepting() || !strings.HasPrefix(string(e.method), "Fetch.") {
		return nil
	}
	return s.interceptor
}

// withTarget returns an object of Chrome's with t's id in front of some of its members.
func withTarget(t *target, object jsontext.Value, names ...string) jsontext.Value {
	var members map[string]jsontext.Value
	_ = json.Unmarshal(object, &members, tolerant) // it has been read once
	for _, name := range names {
		var id string
		if json.Unmarshal(members[name], &id) == nil {
			members[name] = encode(string(t.info.TargetID) + ":" + id)
		}
	}
	return encode(members)
}

// keeperOf undoes withTarget for a member of a command, and returns the keeper that knows the id.
func keeperOf(cmd *command, name string, unknown error) (*targetSession, error) {
	given, err := param[string](cmd, name)
	if err != nil {
		return nil, err
	}
	id, own, _ := strings.Cut(given, ":")
	t := cmd.conn.mux.targets[proto.ID(id)]
	if t == nil || t.owner() != cmd.conn.session || t.intercepting() == nil {
		return nil, unknown
	}
	cmd.set(name, own)
	return t.intercepting(), nil
}

// onStream sends a command to the target that has its stream. In a shared Chrome the browser has none of a client's.
func onStream(cmd *command) error {
	if cmd.from.target.kind != kindBrowser {
		return forward(cmd)
	}
	keeper, err := keeperOf(cmd, "handle", errNoStream)
	if err == nil {
		cmd.forward(keeper)
	}
	return err
}
