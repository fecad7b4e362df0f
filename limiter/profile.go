package limiter

// SetHome names the data folder that this node keeps profiles in, for [NodeStatus].
// Unlike the node's name, it outlasts a restart, and several nodes may have the same.
//
// Deprecated: only browserpool's own packages have a use for it.
func (l *Limiter) SetHome(home string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.home = home
	l.nudge()
}

// HoldBack keeps the tickets for one of a tenant's profiles off this node until resume is called or the
// node's lease ends. They keep their places and block nobody else. A grant already under way may still
// arrive. Calls may overlap; resume is idempotent.
//
// Deprecated: only browserpool's own packages have a use for it.
func (l *Limiter) HoldBack(tenant, profile string) (resume func()) {
	key := new(digest(tenant, profile))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heldBack = append(l.heldBack, key)
	l.nudge()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.heldBack = without(l.heldBack, key)
		l.nudge()
	}
}

func (l *Limiter) heldBackLocked() map[string]bool {
	if len(l.heldBack) == 0 {
		return nil
	}
	keys := map[string]bool{}
	for _, key := range l.heldBack {
		keys[*key] = true
	}
	return keys
}
