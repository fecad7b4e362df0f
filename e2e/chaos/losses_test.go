//go:build chaos

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// echo is how long after a fault has passed it may still end a session or turn a client away.
const echo = 2 * time.Second

// isolation is what a node logs as it stops sharing a tenant's Chromes. The run's own kills can bring that about.
const isolation = "tenant isolated; each of its sessions gets a Chrome to itself"

// What each kind of fault can do to a session, and to a client that has not been admitted yet.
var (
	chromeEndings = []string{"browser_gone"}
	goneEndings   = []string{socketBroken, "node_lost", "shutdown"}
	pauseEndings  = []string{socketBroken, "node_lost", "lease_lost", "idle_timeout"}
	redisEndings  = []string{"lease_lost", "node_lost"}

	chromeRefusals = []string{"browser_unavailable"}
	nodeRefusals   = []string{socketBroken, "draining", "not_ready", "node_unreachable"}
	redisRefusals  = []string{"not_ready", "node_unreachable"}
)

// A place is where a session runs.
type place struct {
	node    *harness.Node
	browser string
}

// An incident is a fault that the run inflicted, and all that it can be blamed for.
type incident struct {
	span
	place             // with no browser, it is a whole node's; with no node, the fleet's
	endings, refusals []string
}

// A mishap is a session that did not end as its client meant it to, or a try that was not admitted.
type mishap struct {
	name, reason, detail string
	at                   time.Time
	admitted             bool
	entry                *harness.Node
}

// explains is strict about sessions, whose host is known. That of a try is not, so there it goes by time and reason alone.
func (i incident) explains(m mishap, host place) bool {
	switch {
	case m.at.Before(i.from) || m.at.After(i.to.Add(echo)):
		return false
	case !m.admitted:
		return slices.Contains(i.refusals, m.reason)
	case !slices.Contains(i.endings, m.reason):
		return false
	case i.browser != "":
		return host == i.place
	default:
		return i.node == nil || i.node == host.node || i.node == m.entry
	}
}

// losses returns the mishaps that no incident explains.
func losses(mishaps []mishap, incidents []incident, hosts map[string]place) []mishap {
	return slices.DeleteFunc(slices.Clone(mishaps), func(m mishap) bool {
		return slices.ContainsFunc(incidents, func(i incident) bool { return i.explains(m, hosts[m.name]) })
	})
}

// reportLosses is for when the clients have stopped.
func (c *clients) reportLosses(began time.Time) {
	hosts := c.fleet.hosts()
	lost, reasons := losses(c.mishaps, c.fleet.incidents(), hosts), tally{}
	for i, m := range lost {
		if reasons[m.reason]++; i < 20 {
			c.t.Errorf("%6.1fs  the innocent session %s, on browser %q, was lost: %s: %s", m.at.Sub(began).Seconds(), m.name, hosts[m.name].browser, m.reason, m.detail)
			if host := hosts[m.name]; host.node != nil {
				for _, crash := range host.node.Logs("browser crashed") {
					if crash.Text("browser") == host.browser {
						c.t.Logf("its browser crashed: %s; the last commands were %s", crash.Text("error"), crash.Text("lastCommands"))
					}
				}
			}
		}
	}
	fmt.Printf("innocents lost       %d in %d sessions  %v\n", len(lost), len(c.visits), reasons)
	isolating := slices.DeleteFunc(slices.Clone(c.fleet.started), func(node *harness.Node) bool { return len(node.Logs(isolation)) == 0 })
	fmt.Printf("nodes that isolated  %d of %d\n", len(isolating), len(c.fleet.started))

	outcomes, made, inChrome, inCompany := map[string]tally{}, tally{}, 0, 0
	for _, e := range c.effects {
		if outcomes[e.mistake] == nil {
			outcomes[e.mistake] = tally{}
		}
		if outcomes[e.mistake][e.outcome]++; !e.made {
			continue
		}
		if made[e.mistake]++; e.visit == nil {
			continue
		}
		if inChrome++; slices.ContainsFunc(c.visits, func(v *visit) bool { return v.overlaps(e.visit) && hosts[v.name] == hosts[e.visit.name] }) {
			inCompany++
		}
	}
	fmt.Printf("careless clients     %d; of the %d that made their mistake over CDP, %d shared a Chrome with an innocent\n", len(c.effects), inChrome, inCompany)
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		fmt.Printf("  %-24s made %d; %v\n", name, made[name], outcomes[name])
		// A fault may cut one or two short.
		if dealt := outcomes[name].total(); made[name] == 0 && dealt >= 3 {
			c.t.Errorf("none of %d clients got as far as the mistake %q", dealt, name)
		}
	}
	if inChrome >= len(mistakes) && inCompany < inChrome/2 {
		c.t.Error("most careless clients had no innocent neighbour, so the run shows little")
	}
}

func (v *visit) overlaps(other *visit) bool {
	return v.session.from.Before(other.ended) && other.session.from.Before(v.ended)
}

func TestAFaultExplainsOnlyWhatItCouldHaveDone(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	a, b, c := new(harness.Node), new(harness.Node), new(harness.Node)
	hosts := map[string]place{"a1": {a, "b1"}, "a2": {a, "b2"}, "b1": {b, "b1"}}
	incidents := []incident{
		{span{at(10), at(11)}, place{a, "b1"}, chromeEndings, chromeRefusals},
		{span{at(20), at(21)}, place{node: a}, goneEndings, nodeRefusals},
		{span{at(30), at(31)}, place{}, redisEndings, redisRefusals},
	}
	for i, test := range []struct {
		mishap
		lost bool
	}{
		{mishap{name: "a1", reason: "browser_gone", at: at(10), admitted: true}, false},
		{mishap{name: "a1", reason: "browser_gone", at: at(9), admitted: true}, true},
		{mishap{name: "a1", reason: "memory_limit", at: at(10), admitted: true}, true},
		{mishap{name: "a2", reason: "browser_gone", at: at(10), admitted: true}, true},
		{mishap{name: "b1", reason: "browser_gone", at: at(10), admitted: true}, true},
		{mishap{name: "a1", reason: "node_lost", at: at(20), admitted: true, entry: c}, false},
		{mishap{name: "b1", reason: socketBroken, at: at(20), admitted: true, entry: a}, false},
		{mishap{name: "b1", reason: socketBroken, at: at(20), admitted: true, entry: c}, true},
		{mishap{name: "a1", reason: "browser_gone", at: at(20), admitted: true}, true},
		{mishap{name: "b1", reason: "lease_lost", at: at(30), admitted: true}, false},
		{mishap{name: "b1", reason: "lease_lost", at: at(40), admitted: true}, true},
		{mishap{reason: "browser_unavailable", at: at(10)}, false},
		{mishap{reason: "browser_unavailable", at: at(30)}, true},
	} {
		if lost := len(losses([]mishap{test.mishap}, incidents, hosts)) > 0; lost != test.lost {
			t.Errorf("case %d: lost is %v", i, lost)
		}
	}
}
