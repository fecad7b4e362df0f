package limiter

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const scrapeTimeout = 2 * time.Second

type gauge struct {
	desc  *prometheus.Desc
	value func(Status) float64
}

// fleetCollector reads the fleet's gauges at each scrape. While Redis is away they are absent rather than stale.
type fleetCollector struct {
	limiter *Limiter
	gauges  []gauge
}

func (l *Limiter) registerMetrics(reg prometheus.Registerer) error {
	l.redisErrors = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "browserpool_redis_errors_total", Help: "Exchanges with Redis that failed.",
	})
	l.repairs = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "browserpool_redis_repairs_total", Help: "Times that this node put back what it holds because Redis had lost part of the fleet's state.",
	})
	if reg == nil {
		return nil
	}
	return errors.Join(reg.Register(l.redisErrors), reg.Register(l.repairs), reg.Register(newFleetCollector(l)))
}

func newFleetCollector(l *Limiter) *fleetCollector {
	c := &fleetCollector{limiter: l}
	add := func(name, help string, value func(Status) float64) {
		c.gauges = append(c.gauges, gauge{prometheus.NewDesc("browserpool_"+name, help, nil, nil), value})
	}
	add("sessions", "Sessions admitted in the fleet.", func(s Status) float64 { return float64(s.Sessions) })
	add("sessions_limit", "The fleet's limit on sessions.", func(s Status) float64 { return float64(s.MaxSessions) })
	add("pages", "Page tokens out in the fleet.", func(s Status) float64 { return float64(s.Pages) })
	add("pages_limit", "The fleet's limit on page tokens.", func(s Status) float64 { return float64(s.MaxPages) })
	add("queue_depth", "Clients waiting in the fleet.", func(s Status) float64 { return float64(s.Waiting) })
	add("queue_limit", "The fleet's limit on waiting clients.", func(s Status) float64 { return float64(s.MaxQueue) })
	add("queue_oldest_wait_seconds", "How long the fleet's oldest waiter has waited.", func(s Status) float64 { return s.OldestWait.Seconds() })
	return c
}

func (c *fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, g := range c.gauges {
		out <- g.desc
	}
}

func (c *fleetCollector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	status, err := c.limiter.Status(ctx)
	if err != nil {
		return
	}
	for _, g := range c.gauges {
		out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.value(status))
	}
}
