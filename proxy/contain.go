package proxy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
)

// errPanicked does not say where, since its caller can do nothing about that.
var errPanicked = fault.Internal.Errorf("%s", fault.EndInternal.Message)

// Contain runs work for the session. If that panics, the panic is logged and counted,
// the session ends with internal_error, and Contain returns an [*Error].
func (s *Session) Contain(work func()) error {
	if s.guard().Do(work) != nil {
		return errPanicked
	}
	return nil
}

// guard ends s, and with it the browser that it holds, kept or not. An onlooker loses only its own hold.
func (s *Session) guard() contain.Guard {
	return contain.Guard{Log: s.log, End: func() { s.end(fault.EndInternal) }}
}

// guard may be used once h has started.
func (h *hosted) guard() contain.Guard {
	return contain.Guard{Log: h.log, End: func() { h.end(fault.EndInternal) }}
}

// guard ends the client's connection, and so its session.
func (c *client) guard() contain.Guard {
	return contain.Guard{Log: c.server.log, End: func() { c.cancel(fault.EndInternal) }}
}

// guard is for work that is no one session's.
func (s *Server) guard() contain.Guard { return contain.Guard{Log: s.log} }

// addContainmentMetrics tells how near the node is to what it guards against.
func (s *Server) addContainmentMetrics(reg prometheus.Registerer) {
	promauto.With(reg).NewCounterFunc(prometheus.CounterOpts{
		Name: "browserpool_panics_total", Help: "Faults in browserpool that were kept from ending the node.",
	}, func() float64 { return float64(contain.Count()) })
	promauto.With(reg).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "browserpool_buffered_bytes", Help: "Bytes that wait for clients and live views to read them.",
	}, func() float64 { return float64(s.buffered.Bytes()) })
}
