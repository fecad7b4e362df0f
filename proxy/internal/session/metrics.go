package session

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

// Label values that are not error codes or endings.
const (
	refusedPage  = "page_limit"
	refusedPopup = "popup_limit"
)

type metrics struct {
	wait, length         *prometheus.HistogramVec
	ready                prometheus.Observer
	endings, refusals    *prometheus.CounterVec
	disconnects          *prometheus.CounterVec
	relayFailures        prometheus.Counter
	fromClient, toClient traffic
	cpu, lasted, bytes   *prometheus.CounterVec // by tenant
}

// traffic counts the messages that go one way.
type traffic struct {
	direction       string
	messages, bytes prometheus.Counter
	tenantBytes     prometheus.Counter // nil until trafficOf
}

func (m *metrics) trafficOf(tenant string) (fromClient, toClient traffic) {
	fromClient, toClient = m.fromClient, m.toClient
	fromClient.tenantBytes = m.bytes.WithLabelValues(fromClient.direction, tenant)
	toClient.tenantBytes = m.bytes.WithLabelValues(toClient.direction, tenant)
	return fromClient, toClient
}

// chargeTo returns a [pool.Request.Charge].
func (m *metrics) chargeTo(tenant string) func(cpu, lasted time.Duration) {
	return func(cpu, lasted time.Duration) {
		m.cpu.WithLabelValues(tenant).Add(cpu.Seconds())
		m.lasted.WithLabelValues(tenant).Add(lasted.Seconds())
	}
}

func newMetrics(reg prometheus.Registerer, budget *buffered.Budget) *metrics {
	promauto.With(reg).NewCounterFunc(prometheus.CounterOpts{
		Name: "browserpool_panics_total", Help: "Faults in browserpool that were kept from ending the node.",
	}, func() float64 { return float64(contain.Count()) })
	promauto.With(reg).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "browserpool_buffered_bytes", Help: "Bytes that wait for clients and live views to read them.",
	}, func() float64 { return float64(budget.Bytes()) })
	histogram := func(name, help string, labels []string, buckets ...float64) *prometheus.HistogramVec {
		return promauto.With(reg).NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return promauto.With(reg).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	byTenant := []string{"tenant"}
	messages := counter("browserpool_messages_total", "CDP messages relayed.", "direction")
	bytes := counter("browserpool_message_bytes_total", "Bytes of CDP messages relayed.", "direction")
	way := func(direction string) traffic {
		return traffic{direction: direction, messages: messages.WithLabelValues(direction), bytes: bytes.WithLabelValues(direction)}
	}
	return &metrics{
		wait: histogram("browserpool_queue_wait_seconds", "Time from a client's arrival to its grant.", byTenant,
			.001, .005, .025, .1, .5, 1, 2.5, 5, 10, 30, 60, 120, 300),
		ready: histogram("browserpool_session_ready_seconds", "Time from a grant to a private browser.", nil,
			.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30).WithLabelValues(),
		length: histogram("browserpool_session_duration_seconds", "Time from a session's start to its end.", byTenant,
			.1, .5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400),
		endings:       counter("browserpool_session_endings_total", "Sessions that ended.", "reason", "tenant"),
		refusals:      counter("browserpool_refusals_total", "Requests, pages and popups that were refused.", "reason", "tenant"),
		disconnects:   counter("browserpool_session_disconnects_total", "Clients that left a session that was kept alive.", "reason", "tenant"),
		relayFailures: counter("browserpool_relay_failures_total", "Attempts to start or resume a session on another node that failed and were made again.").WithLabelValues(),
		cpu:           counter("browserpool_tenant_cpu_seconds_total", "CPU that this node's browsers have spent on a tenant's sessions.", "tenant"),
		lasted:        counter("browserpool_tenant_session_seconds_total", "Time that a tenant's sessions have run on this node, those still running included.", "tenant"),
		bytes:         counter("browserpool_tenant_message_bytes_total", "Bytes of CDP messages of a tenant's sessions on this node.", "direction", "tenant"),
		fromClient:    way("from_client"),
		toClient:      way("to_client"),
	}
}

// addTenants starts each tenant's series at zero, so that a rate shows its first event.
func (m *metrics) addTenants(names []string, needsToken bool) {
	for _, tenant := range names {
		m.wait.WithLabelValues(tenant)
		m.length.WithLabelValues(tenant)
		m.trafficOf(tenant)
		m.chargeTo(tenant)(0, 0)
		for _, ending := range fault.Endings() {
			m.endings.WithLabelValues(ending.Reason, tenant)
			if fault.IsDisconnect(ending) {
				m.disconnects.WithLabelValues(ending.Reason, tenant)
			}
		}
		for _, code := range fault.Codes() {
			m.refusals.WithLabelValues(code.Name, tenant)
		}
		m.refusals.WithLabelValues(refusedPage, tenant)
		m.refusals.WithLabelValues(refusedPopup, tenant)
	}
	if needsToken {
		m.refusals.WithLabelValues(fault.Unauthorized.Name, "")
	}
}
