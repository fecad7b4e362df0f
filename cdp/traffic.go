package cdp

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/fetch"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/traffic"
)

// trafficSteps are the part of a session's setup that its hook needs. Network keeps no bodies.
func (c SessionConfig) trafficSteps() []setupStep {
	if c.Traffic == nil {
		return nil
	}
	return []setupStep{
		{methodEnableNetwork, jsontext.Value(`{"maxTotalBufferSize":0,"maxResourceBufferSize":0,"maxPostDataSize":1}`)},
		{fetch.CommandEnable, jsontext.Value(c.Traffic.Fetch)},
	}
}

// keepImports has a worker keep its latest bodies. It takes no command during importScripts, so the hook can only ask afterwards.
func (s *Session) keepImports(keeper *targetSession) {
	if s.isHooked() && keeper.target.info.Type == typeWorker {
		s.mux.call(keeper, methodEnableNetwork, jsontext.Value(`{"maxTotalBufferSize":16777216,"maxResourceBufferSize":16777216,"maxPostDataSize":1}`), nil)
	}
}

func (s *Session) isHooked() bool { return s != nil && s.config.Traffic != nil }

// tellHook is for a session that has one.
func (s *Session) tellHook(ts *targetSession, method string, message []byte) {
	t := ts.target
	told := traffic.Message{
		Method: method, JSON: message, Attachment: ts.id, Ahead: ts.ahead || t.keeper == nil,
		Target: string(t.info.TargetID), Type: t.info.Type,
	}
	if ts == t.keeper {
		told.Keeper = hookedKeeper{s, ts}
	}
	if t.keeper != nil {
		ts = t.keeper // a client may have attached to a frame directly
	}
	if told.Page = string(ts.page().info.TargetID); t.context != nil {
		told.Proxy = t.context.ownProxy
	}
	s.config.Traffic.Hear(told)
}

// hookEvent gives the hook an event, if that is one for it. It returns the event as others may have it.
func (ts *targetSession) hookEvent(e envelope) envelope {
	s := ts.target.owner()
	switch {
	case !s.isHooked():
	case ts != ts.target.keeper:
		if string(e.method) == "Fetch.authRequired" {
			s.tellHook(ts, string(e.method), bytes.Clone(e.message)) // the client's is readdressed in place
		}
	case bytes.HasPrefix(e.method, []byte("Fetch.")), bytes.HasPrefix(e.method, []byte("Network.")):
		s.tellHook(ts, string(e.method), e.message)
		if string(e.method) == "Network.requestWillBeSent" && (!s.isHeard() || ts.target.backstage()) {
			ts.countRequest()
		}
		if string(e.method) == "Network.dataReceived" && s.isHeard() {
			// The piece of body, which Chrome writes last, is only the hook's.
			if head, _, found := bytes.Cut(e.message, []byte(`,"data":"`)); found {
				e.message = append(slices.Clip(head), "}}"...)
			}
		}
	}
	return e
}

// hookCommand tells the hook of a command that it has asked for. In a shared Chrome, none that is sent to the browser acts there.
func (c *command) hookCommand() {
	s := c.conn.session
	if !s.isHooked() || !slices.Contains(s.config.Traffic.Commands, c.method) {
		return
	}
	if c.method == fetch.CommandEnable && c.from.target.kind == kindBrowser && s.mux.mode != Dedicated {
		return
	}
	params := bytes.Clone(c.params)
	if c.members != nil {
		params = encode(c.members)
	}
	s.tellHook(c.from, c.method, params)
}

type hookedKeeper struct {
	session *Session
	ts      *targetSession
}

// Call puts the message together before it takes the lock, and leaves the reply undecoded: either may hold a body.
func (k hookedKeeper) Call(ctx context.Context, method string, parts ...[]byte) ([]byte, error) {
	head := []byte(idPrefix + strconv.Itoa(firstCallID) + `,"method":"` + method + `","params":`)
	message := bytes.Join(slices.Concat([][]byte{head}, parts, [][]byte{appendTail(nil, k.ts.id)}), nil)
	m, replied := k.session.mux, make(chan []byte, 1)
	err := m.awaitFor(ctx, k.session, func(finish func(error)) {
		c := &call{
			on:    k.ts,
			then:  func(r reply) { finish(r.Error) },
			whole: func(reply []byte) { replied <- reply; finish(nil) },
		}
		if m.expect(c) {
			strconv.AppendInt(message[:len(idPrefix)], m.lastID, 10)
			m.post(message)
		}
	})
	if err != nil {
		return nil, err
	}
	return <-replied, nil
}

func (k hookedKeeper) Forget() {
	k.session.locked(func() {
		if !k.ts.detached && k.ts.target.owner() == k.session {
			k.ts.forgetRequests()
		}
	})
}
