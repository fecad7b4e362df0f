package proxy

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Label values that are not error codes or endings.
const (
	refusedPage  = "page_limit"
	refusedPopup = "popup_limit"

	leftPlaywright = "playwright_timeout"
	leftOther      = "other"
)

type metrics struct {
	wait, ready, length     prometheus.Histogram
	endings, refusals, left *prometheus.CounterVec
	fromClient, toClient    traffic
}

// traffic counts the messages that go one way.
type traffic struct {
	direction       string
	messages, bytes prometheus.Counter
}

func newMetrics(reg prometheus.Registerer) *metrics {
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return promauto.With(reg).NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	// Each series starts at zero, so that a rate shows its first event.
	counter := func(name, help, label string, values ...string) *prometheus.CounterVec {
		vec := promauto.With(reg).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
		for _, value := range values {
			vec.WithLabelValues(value)
		}
		return vec
	}
	var reasons []string
	for _, ending := range endings {
		reasons = append(reasons, ending.reason)
	}
	refusals := []string{refusedPage, refusedPopup}
	for _, code := range codes {
		refusals = append(refusals, code.name)
	}
	messages := counter("browserpool_messages_total", "CDP messages relayed.", "direction")
	bytes := counter("browserpool_message_bytes_total", "Bytes of CDP messages relayed.", "direction")
	way := func(direction string) traffic {
		return traffic{direction, messages.WithLabelValues(direction), bytes.WithLabelValues(direction)}
	}
	return &metrics{
		wait: histogram("browserpool_queue_wait_seconds", "Time from a client's arrival to its grant.",
			.001, .005, .025, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300),
		ready: histogram("browserpool_session_ready_seconds", "Time from a grant to a private browser.",
			.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30),
		length: histogram("browserpool_session_duration_seconds", "Time from a session's start to its end.",
			.1, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400),
		endings:    counter("browserpool_session_endings_total", "Sessions that ended.", "reason", reasons...),
		refusals:   counter("browserpool_refusals_total", "Requests, pages and popups that were refused.", "reason", refusals...),
		left:       counter("browserpool_waiters_left_total", "Clients that left before they were served.", "reason", leftPlaywright, leftOther),
		fromClient: way("from_client"),
		toClient:   way("to_client"),
	}
}
