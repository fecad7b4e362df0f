package limiter

import (
	"context"
	"time"
)

const maxListedWaiters = 1000

// NameInUseError says that another grant holds the ticket's name, and which node hosts it.
// That node may not have started the session yet, or may have just ended it.
type NameInUseError struct{ Node, Address string }

func (e *NameInUseError) Error() string {
	return "a session of that name runs on node " + e.Node + "; resume it there, or choose another name"
}

// Session is one grant in the fleet. Node and Address are its host's.
type Session struct{ Tenant, Name, Kind, Node, Address string }

// Waiter is one queued ticket. Node is the node on which it waits.
type Waiter struct {
	Tenant, Name, Kind, Node string
	Pages                    int
	Wait                     time.Duration
}

// Locate finds the session that holds one of a tenant's names.
// While nodes are putting back what they hold, it fails rather than report that there is none.
func (l *Limiter) Locate(ctx context.Context, tenant, name string) (s Session, found bool, err error) {
	key := digest(tenant, name)
	r, err := l.read(ctx, query{Names: []string{key}})
	if err != nil {
		return Session{}, false, err
	}
	for _, t := range r.totals.Holders {
		if t.NameKey == key {
			return r.totals.session(t), true, nil
		}
	}
	if r.grace {
		return Session{}, false, errGrace
	}
	return Session{}, false, nil
}

// Sessions lists the fleet's sessions, in order of arrival.
func (l *Limiter) Sessions(ctx context.Context) ([]Session, error) {
	r, err := l.read(ctx, query{Sessions: true})
	if err != nil {
		return nil, err
	}
	sessions := make([]Session, len(r.totals.Granted))
	for i, t := range r.totals.Granted {
		sessions[i] = r.totals.session(t)
	}
	return sessions, nil
}

// Waiters lists the first 1,000 of the fleet's queue, in order of arrival.
func (l *Limiter) Waiters(ctx context.Context) ([]Waiter, error) {
	r, err := l.read(ctx, query{Waiters: maxListedWaiters})
	if err != nil {
		return nil, err
	}
	waiters := make([]Waiter, len(r.totals.Queued))
	for i, t := range r.totals.Queued {
		wait := time.Duration(max(0, r.totals.NowMicros-t.arrivalMicros())) * time.Microsecond
		waiters[i] = Waiter{Tenant: t.Tenant, Name: t.Name, Kind: t.Kind, Node: t.Owner, Pages: t.Pages, Wait: wait}
	}
	return waiters, nil
}

func (s *totals) session(t listed) Session {
	return Session{Tenant: t.Tenant, Name: t.Name, Kind: t.Kind, Node: t.Host, Address: s.Nodes[t.Host].Address}
}
