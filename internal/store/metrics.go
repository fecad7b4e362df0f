package store

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapePatience = time.Second

// Register adds the store's own metrics.
func (s *Store) Register(reg prometheus.Registerer) {
	name := "browserpool_" + s.kind.Metric + "_store_"
	reg.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name + "up", Help: "Whether this node can reach the records of " + s.kind.Name + "."},
			func() float64 {
				if s.failing.Load() {
					return 0
				}
				return 1
			}),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name + "calls_total", Help: "Reads and commits of those records, apart from the regular check for changes."},
			func() float64 { return float64(s.calls.Load()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name + "losses_total", Help: "Times that this node found some of those records gone from Redis."},
			func() float64 {
				if inRedis, ok := s.backend.raw.(*shared); ok {
					return float64(inRedis.losses.Load())
				}
				return 0
			}),
	)
}

// Gauge counts the keys with some prefixes at each scrape. It has no value while the store is unavailable.
func (s *Store) Gauge(name, help string, prefixes ...string) prometheus.Collector {
	return gauge{s, prometheus.NewDesc(name, help, nil, nil), prefixes}
}

type gauge struct {
	store    *Store
	desc     *prometheus.Desc
	prefixes []string
}

func (g gauge) Describe(out chan<- *prometheus.Desc) { out <- g.desc }

func (g gauge) Collect(out chan<- prometheus.Metric) {
	if g.store.failing.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapePatience)
	defer cancel()
	total := 0
	for _, prefix := range g.prefixes {
		n, err := g.store.backend.count(ctx, prefix)
		if err != nil {
			return
		}
		total += n
	}
	out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, float64(total))
}
