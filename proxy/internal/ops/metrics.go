package ops

import (
	"github.com/prometheus/client_golang/prometheus"
)

var (
	tenantSessions = prometheus.NewDesc("browserpool_tenant_sessions", "A tenant's sessions on this node.", []string{"tenant", "state"}, nil)
	tenantPages    = prometheus.NewDesc("browserpool_tenant_pages", "A tenant's open pages on this node.", []string{"tenant"}, nil)
	tenantMemory   = prometheus.NewDesc("browserpool_tenant_memory_bytes", "Memory that a tenant's sessions hold on this node.", []string{"tenant"}, nil)
)

// tenantGauges counts the registry's sessions at each scrape.
type tenantGauges struct{ ops *Ops }

func (tenantGauges) Describe(out chan<- *prometheus.Desc) {
	out <- tenantSessions
	out <- tenantPages
	out <- tenantMemory
}

func (g tenantGauges) Collect(out chan<- prometheus.Metric) {
	type key struct{ tenant, state string }
	sessions, pages, memory := map[key]float64{}, map[string]float64{}, map[string]float64{}
	for _, status := range g.ops.localSessions("") {
		sessions[key{status.Tenant, status.State}]++
		pages[status.Tenant] += float64(status.Pages)
		if status.MemoryBytes != nil {
			memory[status.Tenant] += float64(*status.MemoryBytes)
		}
	}
	for _, tenant := range g.ops.Tenants.Names() {
		for _, state := range []string{StateWaiting, stateRunning, stateKept} {
			out <- prometheus.MustNewConstMetric(tenantSessions, prometheus.GaugeValue, sessions[key{tenant, state}], tenant, state)
		}
		out <- prometheus.MustNewConstMetric(tenantPages, prometheus.GaugeValue, pages[tenant], tenant)
		out <- prometheus.MustNewConstMetric(tenantMemory, prometheus.GaugeValue, memory[tenant], tenant)
	}
}
