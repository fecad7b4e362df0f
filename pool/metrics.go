package pool

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserpool/browserpool/cdp"
)

type metrics struct {
	browsers                                       *prometheus.GaugeVec
	launches, launchFailures, crashes, memoryKills prometheus.Counter
	retirements                                    *prometheus.CounterVec
	diskFree, diskReserve, diskFull                prometheus.Gauge
	memory, pressure                               prometheus.Gauge
}

func newMetrics(reg prometheus.Registerer) metrics {
	factory := promauto.With(reg)
	counter := func(name, help string) prometheus.Counter {
		return factory.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := metrics{
		browsers: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "browserpool_browsers",
			Help: "Browsers on this node, with those that are starting or closing.",
		}, []string{"mode"}),
		launches:       counter("browserpool_browser_launches_total", "Browser launches begun."),
		launchFailures: counter("browserpool_browser_launch_failures_total", "Launches after which the browser never answered."),
		crashes:        counter("browserpool_browser_crashes_total", "Browsers that exited unasked or stopped answering."),
		memoryKills:    counter("browserpool_browser_memory_kills_total", "Browsers killed at the memory ceiling."),
		retirements: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "browserpool_browser_retirements_total",
			Help: "Browsers replaced without cutting anyone off.",
		}, []string{"reason"}),
		memory:      gauge("browserpool_browser_memory_bytes", "Memory (PSS) of this node's browsers."),
		pressure:    gauge("browserpool_memory_pressure", "1 while this node takes no sessions for lack of memory."),
		diskFree:    gauge("browserpool_disk_free_bytes", "Free space on the disk of the data folder."),
		diskReserve: gauge("browserpool_disk_reserve_bytes", "Free space below which that disk counts as full."),
		diskFull:    gauge("browserpool_disk_full", "1 while that disk is full."),
	}
	for _, why := range []retirement{bySessions, byAge, byMemory, byIdleCPU, byPressure, byTenants, byOperator} {
		m.retirements.WithLabelValues(string(why))
	}
	m.browsers.WithLabelValues(string(cdp.Shared))
	m.browsers.WithLabelValues(string(cdp.Exclusive))
	m.browsers.WithLabelValues(string(cdp.Dedicated))
	m.browsers.WithLabelValues(string(cdp.Profile))
	return m
}
