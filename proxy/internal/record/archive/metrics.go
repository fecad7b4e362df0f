package archive

import (
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/browserpool/browserpool/internal/tasks"
)

const (
	dropQueueFull = "queue_full"
	dropNoRoom    = "no_room"
	dropStopping  = "stopping"

	removedForAge    = "expired"
	removedForRoom   = "room"
	removedByRequest = "deleted"

	// logInterval is how often one kind of trouble is logged.
	logInterval = time.Hour
)

var dropCures = map[string]string{
	dropQueueFull: "check the store, which has been away or too slow",
	dropNoRoom:    "free some of the disk or of Redis's memory, or raise --max-record-storage or --redis-record-memory",
	dropStopping:  "check the store, which did not take them before this node stopped",
}

type counts struct {
	log              *slog.Logger
	dropped, removed *prometheus.CounterVec
	files            prometheus.Counter
	bytes            prometheus.Gauge
	dropLogs         map[string]*rate.Sometimes
	damage           rate.Sometimes
}

func newCounts(reg prometheus.Registerer, log *slog.Logger) *counts {
	common := tasks.Config{Metrics: reg}
	c := &counts{
		log: log, dropLogs: map[string]*rate.Sometimes{}, damage: rate.Sometimes{Interval: logInterval},
		dropped: common.Counter("browserpool_records_dropped_total", "Sessions' records that this node could not store.",
			"reason", dropQueueFull, dropNoRoom, dropStopping),
		removed: common.Counter("browserpool_records_removed_total", "Sessions' records that this node took out of the store.",
			"reason", removedForAge, removedForRoom, removedByRequest),
		files: prometheus.NewCounter(prometheus.CounterOpts{Name: "browserpool_record_files_dropped_total", Help: "Logs and videos that this node did not keep with their records."}),
		bytes: prometheus.NewGauge(prometheus.GaugeOpts{Name: "browserpool_records_bytes", Help: "The room that all sessions' records take with their files, as this node last saw it."}),
	}
	for reason := range dropCures {
		c.dropLogs[reason] = &rate.Sometimes{Interval: logInterval}
	}
	reg.MustRegister(c.files, c.bytes)
	return c
}

func (c *counts) drop(reason string, records int) {
	if records > 0 {
		c.dropped.WithLabelValues(reason).Add(float64(records))
		c.dropLogs[reason].Do(func() {
			c.log.Warn("sessions' records are being dropped", "reason", reason, "records", records, "cure", dropCures[reason])
		})
	}
}
