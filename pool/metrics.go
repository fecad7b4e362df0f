package pool

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserpool/browserpool/cdp"
)

type metrics struct {
	browsers                          *prometheus.GaugeVec
	launches, launchFailures, crashes prometheus.Counter
}

func newMetrics(reg prometheus.Registerer) metrics {
	factory := promauto.With(reg)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	m := metrics{
		browsers: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "browserpool_browsers",
			Help: "Browsers on this node, with those that are starting or closing.",
		}, []string{"mode"}),
		launches:       counter("browserpool_browser_launches_total", "Browser launches begun."),
		launchFailures: counter("browserpool_browser_launch_failures_total", "Launches after which the browser never answered."),
		crashes:        counter("browserpool_browser_crashes_total", "Browsers that exited unasked or stopped answering."),
	}
	m.browsers.WithLabelValues(string(cdp.Shared))
	m.browsers.WithLabelValues(string(cdp.Dedicated))
	return m
}
