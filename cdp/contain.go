package cdp

import (
	"github.com/browserpool/browserpool/internal/contain"
)

// locked runs f under the lock, for no one session: a panic in it gives up the browser.
func (m *Mux) locked(f func()) { m.lockedFor(nil, f) }

// locked runs f under the lock. A panic in it, or in the callback of a command that it sends, ends s.
func (s *Session) locked(f func()) { s.mux.lockedFor(s, f) }

// lockedFor reports whether f returned. Once it knows whose work it does, f may set m.acting.
func (m *Mux) lockedFor(s *Session, f func()) bool {
	m.mu.Lock()
	m.acting = s
	err := contain.Call(func() error { f(); return nil })
	s, m.acting = m.acting, nil
	m.mu.Unlock()
	if err != nil {
		m.blame(s, err)
	}
	return err == nil
}

// unlocked runs work for s, or for no one session, without the lock. After a panic it returns ErrInternal.
func (m *Mux) unlocked(s *Session, work func() error) error {
	returned := false
	err := contain.Call(func() error {
		err := work()
		returned = true
		return err
	})
	if returned {
		return err
	}
	m.blame(s, err)
	return ErrInternal
}

// aside is for work that may wait, such as for a disk or a token. It runs without the lock, and then has the lock again.
func (m *Mux) aside(s *Session, work func() error, then func(error)) {
	m.waits.Go(func() {
		err := m.unlocked(s, work)
		m.lockedFor(s, func() { then(err) })
	})
}

// blame is called without the lock. If even ending s panics, the tables can't be trusted, and the browser goes.
func (m *Mux) blame(s *Session, panicked error) {
	if s == nil {
		contain.Report(m.log, panicked)
		m.giveUp(panicked)
		return
	}
	contain.Report(s.config.Log, panicked)
	m.locked(func() {
		s.breakOff()
		s.stop(ErrInternal)
	})
}

// actFor makes the work under way that of t's owner, if t is known and has one.
func (m *Mux) actFor(t *target) {
	if t != nil && t.owner() != nil {
		m.acting = t.owner()
	}
}
