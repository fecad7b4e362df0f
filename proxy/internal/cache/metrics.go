package cache

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct{ requests, served *prometheus.CounterVec }

// counters are one tenant's.
type counters struct{ hit, revalidated, miss, bypassed, served prometheus.Counter }

func newMetrics(reg prometheus.Registerer, s *store) *metrics {
	with := promauto.With(reg)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "browserpool_cache_bytes", Help: "Bytes that the shared cache holds."},
		func() float64 { held, _ := s.totals(); return float64(held.Bytes) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "browserpool_cache_entries", Help: "Answers that the shared cache holds."},
		func() float64 { held, _ := s.totals(); return float64(held.Entries) })
	with.NewCounterFunc(prometheus.CounterOpts{Name: "browserpool_cache_evictions_total", Help: "Answers that left the shared cache to make room."},
		func() float64 { _, evicted := s.totals(); return float64(evicted) })
	return &metrics{
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "browserpool_cache_requests_total", Help: "Requests that reached the shared cache, by outcome.",
		}, []string{"outcome", "tenant"}),
		served: with.NewCounterVec(prometheus.CounterOpts{
			Name: "browserpool_cache_served_bytes_total", Help: "Bytes of bodies, uncompressed, that came from the shared cache.",
		}, []string{"tenant"}),
	}
}

func (m *metrics) of(tenant string) counters {
	outcome := func(name string) prometheus.Counter { return m.requests.WithLabelValues(name, tenant) }
	return counters{outcome("hit"), outcome("revalidated"), outcome("miss"), outcome("bypassed"), m.served.WithLabelValues(tenant)}
}
