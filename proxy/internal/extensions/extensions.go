// Package extensions is the feature by which a dedicated session runs some of the operator's extensions. The pool loads them.
package extensions

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const maxExtensions = 16 // of one session

type feature struct {
	*node.Node
	pingInterval time.Duration
}

// Add adds the feature. A node that has no extensions still sends sessions to those that do.
func Add(n *node.Node, pingInterval time.Duration) {
	f := feature{n, pingInterval}
	n.Sessions.Add(session.Feature{Check: f.check, Enter: f.enter})
}

// check makes a session with extensions a dedicated one, and pins it to a node that has them.
func (f feature) check(t *session.Terms) error {
	if len(t.Extensions) == 0 {
		return nil
	}
	t.Extensions = slices.Compact(slices.Sorted(slices.Values(t.Extensions)))
	for _, name := range t.Extensions {
		if err := session.CheckName(name); err != nil {
			return session.BadOption("extension", name, err)
		}
	}
	owner, _ := f.Tenants.Get(t.Tenant)
	switch running := f.Sessions.Running(t.Key()); {
	case len(t.Extensions) > maxExtensions:
		return fault.BadOption.Errorf(`option "extension" has %d values; give %d at most`, len(t.Extensions), maxExtensions)
	case t.Profile != "":
		return fault.BadOption.Errorf(`options "extension" and "profile" don't go together, since a profile's Chrome is shared; leave one out, and keep a login with cookies=NAME`)
	case t.Mode != "" && t.Mode != cdp.Dedicated:
		return fault.BadOption.Errorf(`option "extension" needs a Chrome of the session's own; leave out mode=%s, or use mode=dedicated`, t.Mode)
	case len(owner.Modes) > 0 && !slices.Contains(owner.Modes, cdp.Dedicated):
		return fault.ForbiddenOption.Errorf(`option "extension" needs mode=dedicated, which this access token may not use; add that to its tenant's modes`)
	case running != nil && !hasAll(running.Extensions, t.Extensions):
		return fault.BadOption.Errorf(`the session %q is running without all of the extensions %s; end it first, or use another name`, t.Name, strings.Join(t.Extensions, ", "))
	}
	t.Mode, t.Pin = cdp.Dedicated, (&placer{Node: f.Node, wanted: t.Extensions}).pin
	return nil
}

func hasAll(has, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(has, name) })
}

func (f feature) enter(_ context.Context, h *session.Hosted, request *pool.Request) (session.Part, error) {
	if len(h.Extensions) == 0 {
		return session.Part{}, nil
	}
	if !hasAll(f.Pool.Extensions(), h.Extensions) { // it has joined the fleet since the session's last look
		return session.Part{}, fault.NotNow.Errorf("node %s lacks an extension of the session's", f.Name)
	}
	s := &sockets{feature: f, hosted: h, own: request.Session.Own}
	request.Extensions, request.Session.Own = h.Extensions, s.runOwn
	request.ExtensionSockets = pool.ExtensionSockets{Has: s.has, Serve: s.serve}
	return session.Part{}, nil
}
