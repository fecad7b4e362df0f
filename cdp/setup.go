package cdp

import (
	"cmp"
	"slices"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"
)

// setupStep is a command that every page of a session gets before it runs.
// Chrome has no such settings for a context, and undoes each when its attachment
// ends, so they are sent on an attachment of ours: the target's keeper.
type setupStep struct {
	method string
	params jsontext.Value
}

const (
	methodUserAgent        = "Emulation.setUserAgentOverride"
	methodNetworkUserAgent = "Network.setUserAgentOverride"
	methodTimezone         = "Emulation.setTimezoneOverride"
	methodLocale           = "Emulation.setLocaleOverride"
	methodIgnoreCerts      = "Security.setIgnoreCertificateErrors"
)

func (c SessionConfig) setup(ownUserAgent string) []setupStep {
	type params struct {
		UserAgent      string `json:"userAgent,omitzero"`
		AcceptLanguage string `json:"acceptLanguage,omitzero"`
		Timezone       string `json:"timezoneId,omitzero"`
		Locale         string `json:"locale,omitzero"`
	}
	steps := append(c.trafficSteps(), c.listeningSteps()...)
	if c.UserAgent != "" {
		ownUserAgent = c.UserAgent
	}
	if languages := cmp.Or(c.Languages, c.Locale); c.UserAgent != "" || languages != "" {
		// For a page the two commands are one. A worker needs both: one for its
		// requests, the other for its navigator.
		agent := encode(params{UserAgent: ownUserAgent, AcceptLanguage: languages})
		steps = append(steps, setupStep{methodNetworkUserAgent, agent}, setupStep{methodUserAgent, agent})
	}
	if c.Timezone != "" {
		steps = append(steps, setupStep{methodTimezone, encode(params{Timezone: c.Timezone})})
	}
	if c.Locale != "" {
		steps = append(steps, setupStep{methodLocale, encode(params{Locale: c.Locale})})
	}
	if c.IgnoreCertificateErrors {
		steps = append(steps, setupStep{methodIgnoreCerts, jsontext.Value(`{"ignore":true}`)})
	}
	return steps
}

// addSetup applies steps to the session's pages, present and to come. A step
// replaces an earlier one with the same method.
func (s *Session) addSetup(steps []setupStep, then func()) {
	m := s.mux
	var applied group
	if len(steps) > 0 {
		for _, step := range steps {
			s.setup = append(slices.DeleteFunc(s.setup, func(old setupStep) bool { return old.method == step.method }), step)
		}
		m.watch(&m.restWatcher, &applied)
		for _, c := range s.contexts {
			s.applySetup(c, steps, &applied)
		}
	}
	applied.finally(then)
}

// applySetup sends steps to the targets of a context that have a keeper, and
// gives a keeper, with all the steps, to those that lack one.
func (s *Session) applySetup(c *browserContext, steps []setupStep, applied *group) {
	m := s.mux
	for t := range c.targets {
		if t.keeper != nil {
			m.sendSetup(t.keeper, steps, applied)
			continue
		}
		if !s.needsKeeper(t) || t.info.Type == typeIframe || t.info.Type == typeWorker { // theirs come through the page's
			continue
		}
		done := applied.add()
		m.attachTo(m.root, t, func(ts *targetSession, err error) {
			switch {
			case err != nil: // the target has gone
			case s.needsKeeper(t):
				m.keep(s, ts, applied)
			default:
				m.detach(ts)
			}
			done(reply{})
		})
	}
}

// altersPages reports whether the setup has more than what a tap listens with.
func (s *Session) altersPages() bool {
	return len(s.setup) > 0 && (s.config.Tap == nil || len(s.setup) > len(s.config.Tap.Setup))
}

func (s *Session) needsKeeper(t *target) bool {
	return len(s.setup) > 0 && t.lacksKeeper() && !t.unseen()
}

func (t *target) lacksKeeper() bool {
	types := []string{typePage, typeIframe, typeWorker, "service_worker", "shared_worker"}
	return t.keeper == nil && slices.Contains(types, t.info.Type)
}

// keep makes an attachment of ours its target's keeper.
func (m *Mux) keep(s *Session, ts *targetSession, applied *group) {
	t := ts.target
	t.keeper, t.residence = ts, residence{renderer: m.openersRenderer(t), since: m.nextTurn()}
	if t.hasRegionals() {
		m.locate(t)
	}
	for _, client := range t.clients {
		client.ahead = true
	}
	m.sendSetup(ts, s.setup, applied)
	s.keepImports(ts)
	s.deputize(t)
	// Chrome pauses a worklet even if the filter leaves it out, and then only an attachment can start it.
	children := proto.Filter{{Type: typeIframe}, {Type: typeWorker}, {Type: "worklet"}, {Type: "auction_worklet"}, {Type: "shared_storage_worklet"}}
	m.call(ts, proto.CommandSetAutoAttach, proto.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: children}, nil)
}

// sendSetup waits only for a page that no client has seen: any other may be
// frozen, and Chrome takes the steps in order with the client's later commands.
// Steps that only listen are not worth the wait for a renderer to start.
func (m *Mux) sendSetup(keeper *targetSession, steps []setupStep, applied *group) {
	s := keeper.target.owner()
	awaited := !keeper.target.shown && s != nil && s.altersPages()
	for _, step := range steps {
		var then func(reply)
		if awaited {
			then = applied.add()
		}
		if r, ok := regionalOf(step.method); ok {
			m.moveIn(r, keeper.target, then)
		} else {
			m.call(keeper, step.method, step.params, then)
		}
	}
}

// keepChild takes an out-of-process iframe, a worker or a worklet that a keeper has attached to.
// It does so even while the setup is empty, since Chrome offers each only once.
func (m *Mux) keepChild(ts *targetSession) {
	t := ts.target
	if s := t.owner(); s != nil && t.lacksKeeper() {
		m.keep(s, ts, new(group))
	}
	// Any attachment's resume starts a worker, and a client may want it paused. Chrome reports that client's attachment before it answers this.
	t.parked = append(t.parked, ts)
	t.attaching++
	m.call(m.root, methodPing, nil, func(reply) {
		t.attaching--
		m.unpark(t)
	})
}

// restart is for a kept target that has a process again. Chrome pauses a service worker each time that it starts, if we attached to it paused.
func (m *Mux) restart(keeper *targetSession) {
	if keeper.target.kind == kindWorker {
		m.call(keeper, methodResume, nil, nil)
	}
}

// ignoreCertificateErrors, sent to the browser, would apply to every context.
func ignoreCertificateErrors(cmd *command) error {
	if cmd.from.target.kind != kindBrowser {
		cmd.forward(cmd.from)
		return nil
	}
	params, err := allParams[struct {
		Ignore bool `json:"ignore"`
	}](cmd)
	if err != nil {
		return err
	}
	cmd.conn.session.addSetup([]setupStep{{methodIgnoreCerts, encode(params)}}, cmd.done)
	return nil
}
