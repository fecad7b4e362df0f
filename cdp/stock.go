package cdp

import (
	"context"
	"fmt"
	"slices"
)

// An Inlet is the proxy of a warm context. Chrome fixes a context's proxy when it makes it, so this one is led to a session's later.
//
// Deprecated: only browserpool's own packages have a use for it.
type Inlet interface {
	URL() string
	// LeadTo makes the Inlet one with a proxy that a session's Route returned, if it can. Like Close, it must not block.
	LeadTo(proxy string) bool
	Close()
}

// Restock adds a context with a running blank page to the warm stock, from which
// sessions take their contexts. It blocks until the page runs.
func (m *Mux) Restock(ctx context.Context) error { return m.RestockBehind(ctx, nil) }

// RestockBehind is Restock for sessions with a Route, unless inlet is nil. The context closes inlet when it is disposed of.
//
// Deprecated: only browserpool's own packages have a use for it.
func (m *Mux) RestockBehind(ctx context.Context, inlet Inlet) error {
	var options contextOptions
	if inlet != nil {
		options = allThrough(inlet.URL())
	}
	err := m.await(ctx, func(finish func(error)) {
		m.createContext(options, len(m.sessions) == 0, func(c *browserContext, err error) {
			if err != nil {
				if inlet != nil {
					inlet.Close()
				}
				finish(err)
				return
			}
			c.inlet = inlet
			m.warm(c, func(err error) {
				if err != nil {
					m.dispose(c, nil)
				} else {
					m.stock = append(m.stock, c)
				}
				finish(err)
			})
		})
	})
	if err != nil {
		return fmt.Errorf("warm a page: %w", err)
	}
	return nil
}

// warm gives a context a spare and waits until its renderer runs scripts.
func (m *Mux) warm(c *browserContext, then func(error)) {
	m.takeBlankPage(c, func(t *target, err error) {
		if err != nil {
			then(err)
			return
		}
		c.spare = t
		m.callOnTarget(t, "Runtime.evaluate", expression{"0"}, func(r reply) {
			_, err := result[struct{}](r)
			then(err)
		})
	})
}

// Stock returns how many warm contexts are ready.
func (m *Mux) Stock() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.stock)
}

// TrimStock disposes of the warm contexts beyond most, of those behind an inlet or of the others. It returns how many are left, and doesn't block.
//
// Deprecated: only browserpool's own packages have a use for it.
func (m *Mux) TrimStock(behindInlets bool, most int) (left int) {
	m.locked(func() {
		for _, c := range slices.Clone(m.stock) {
			switch {
			case (c.inlet != nil) != behindInlets:
			case left < most:
				left++
			default:
				m.stock = remove(m.stock, c)
				m.dispose(c, nil)
			}
		}
	})
	return left
}

// takeFromStock returns the oldest warm context that can stand for a new one with these options, or nil.
func (m *Mux) takeFromStock(options contextOptions, main bool) *browserContext {
	for i, c := range m.stock {
		if c.inlet == nil && options == (contextOptions{}) && (main || !c.real) ||
			c.inlet != nil && options == allThrough(options.proxyServer) && c.inlet.LeadTo(options.proxyServer) {
			m.stock = slices.Delete(m.stock, i, i+1)
			return c
		}
	}
	return nil
}
