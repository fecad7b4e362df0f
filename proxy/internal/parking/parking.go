// Package parking saves a session's cookies, storage and tabs when it ends, and puts them into the next session of
// its name, or into a fork.
//
// A state is written before its session gives up the name, and looked for once the next one has the name, so there
// is no moment at which it is neither running nor parked. It stays in the store while that one runs, in case its node dies.
package parking

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// maxPark is the longest that a session may be parked for.
const maxPark = 30 * 24 * time.Hour

type feature struct {
	*node.Node
	store   store
	inRedis bool
	stays   session.Slot[stay]
	sources fleet.Question[source]

	events *prometheus.CounterVec
	parked *prometheus.GaugeVec
}

// The events that are counted.
const (
	eventParked, eventRestored, eventForked = "parked", "restored", "forked"
	eventIncomplete, eventFailed            = "incomplete", "failed"
)

// Add keeps states in Redis, or without that under dataDir. It must come after the features that restored pages need, such as a jar.
func Add(n *node.Node, dataDir string, client redis.UniversalClient, prefix string) {
	f := &feature{
		Node: n, store: store{jar.NewShelf(dataDir, client, prefix, n.Keys)}, inRedis: client != nil,
		events: promauto.With(n.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "browserpool_parking_events_total", Help: "Sessions that were parked, restored or forked, those of them that lacked something, and saves that failed.",
		}, []string{"event"}),
		parked: promauto.With(n.Metrics).NewGaugeVec(prometheus.GaugeOpts{
			Name: "browserpool_parked_sessions", Help: "Sessions that are parked in the store, at this node's last count.",
		}, []string{"tenant"}),
	}
	for _, event := range []string{eventParked, eventRestored, eventForked, eventIncomplete, eventFailed} {
		f.events.WithLabelValues(event)
	}
	f.sources = fleet.Offer(n.Fleet, "GET /fork", f.answerFork)
	n.Sessions.Add(session.Feature{Check: check, Prepare: f.prepareFork, Recall: f.recall, Discard: f.discard, Enter: f.enter})
	n.Sessions.Observe(f.observe)
	session.AddCommand(n.Sessions, "getRestored", func(_ context.Context, h *session.Hosted, _ *cdp.Conn, _ struct{}) (any, error) {
		return f.stays.Of(h).report, nil
	})
	n.Reseal("parked sessions", func(ctx context.Context, tally *seal.Tally) {
		for _, tenant := range n.Tenants.Names() {
			f.store.shelf.Reseal(ctx, tenant, tally)
		}
	})
	f.addListing()
}

func check(t *session.Terms) error {
	option := "park"
	if t.Park == 0 {
		option = "from"
	}
	switch {
	case t.Park == 0 && t.From == "":
	case t.Profile != "":
		return fault.BadOption.Errorf(`option %q does not go with "profile", which keeps its own cookies and storage; leave one out`, option)
	case t.From != "" && t.Cookies != "":
		return fault.BadOption.Errorf(`option "from" does not go with "cookies", since a fork's cookies are its own; leave one out`)
	case t.From != "" && t.From == t.Name:
		return fault.BadOption.Errorf(`option "from" names the session itself; leave it out to resume that, or give the fork another name`)
	case t.Park == 0:
	case t.Name == "":
		return fault.BadOption.Errorf(`option "park" needs a name to come back by; add session=NAME`)
	case t.Page != "":
		return fault.BadOption.Errorf(`option "park" is for browser-level clients; connect to the path /`)
	case t.Park > maxPark:
		return fault.BadOption.Errorf(`option "park" is %s; it may be %.0fh at most`, t.Park, maxPark.Hours())
	}
	return nil
}

// recall gives a request for a parked session the options that it had.
func (f *feature) recall(ctx context.Context, r session.Request) (_ session.Request, found bool, _ error) {
	saved, err := f.store.load(ctx, session.Key{Tenant: r.Tenant, Name: r.Name})
	if err != nil || saved == nil || saved.Blank && r.From != "" {
		return r, false, f.startRefusal(r.Name, err)
	}
	var obstacle string
	switch {
	case r.Profile != "":
		obstacle = "on a profile"
	case r.Page != "":
		obstacle = "by a page-level client"
	case r.Cookies != "" && r.Cookies != saved.Options.Jar:
		obstacle = "with a jar that it did not have"
	default:
		r.From = ""
		return saved.Options.forReturn(r, len(saved.Tabs)), true, nil
	}
	return r, false, fault.NameInUse.Errorf("a session named %q is parked, and cannot be resumed %s; choose another name, or discard it with DELETE /sessions/%[1]s", r.Name, obstacle)
}

func (f *feature) discard(ctx context.Context, key session.Key) (bool, error) {
	if session.CheckName(key.Name) != nil {
		return false, nil
	}
	found, err := f.store.discard(ctx, key)
	return found, refusal(key.Name, err)
}

// startRefusal is refusal for a session that has its grant. While Redis is away it waits, as one in the queue does.
func (f *feature) startRefusal(name string, err error) error {
	refused := refusal(name, err)
	if f.inRedis && fault.ParkingUnavailable.Is(refused) && !errors.Is(err, errUnreadable) {
		return fault.NotNow.Errorf("%s", unavailable(name, err))
	}
	return refused
}

// refusal words an error of the store. For nil it returns nil.
func refusal(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case disk.IsFull(err):
		return fault.StorageFull.Errorf("%v", disk.Explain(err))
	case errors.Is(err, jar.ErrFull):
		return fault.StorageFull.Errorf("the session %q could not be parked: %v", name, err)
	}
	return fault.ParkingUnavailable.Errorf("%s", unavailable(name, err))
}

func unavailable(name string, err error) string {
	return "what may be parked as \"" + name + "\" is not available: " + err.Error()
}
