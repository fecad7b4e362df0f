package parking

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// sweepEvery is how often a node removes the states that have expired, and counts the rest.
const sweepEvery = time.Minute

// A listed is one parked session in a listing.
type listed struct {
	Name      string    `json:"name"`
	SavedAt   time.Time `json:"savedAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	Tabs      int       `json:"tabs"`
	Gaps      int       `json:"gaps,omitempty"`
}

func (f *feature) addListing() {
	f.Web.Handle("GET /parked", func(w http.ResponseWriter, r *http.Request, caller string) error {
		tenant, err := f.Web.Subject(r, caller)
		if err != nil {
			return err
		}
		list, err := f.list(r.Context(), tenant)
		if err != nil {
			return fault.ParkingUnavailable.Errorf("the parked sessions cannot be listed: %v", err)
		}
		web.WriteJSON(w, http.StatusOK, struct {
			Parked []listed `json:"parked"`
		}{list})
		return nil
	})
	f.Work.Go(contain.Guard{Log: f.Log}.Func(func() { f.sweep(f.Sessions.Closing()) }))
}

// list leaves out the sessions that are running, whose states are stored only in case they die.
func (f *feature) list(ctx context.Context, tenant string) ([]listed, error) {
	labels, err := f.store.list(ctx, tenant)
	if err != nil {
		return nil, err
	}
	list := []listed{}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		l := labels[name]
		if l.InUse {
			if _, err := f.Locate(ctx, session.Key{Tenant: tenant, Name: name}); err == nil {
				continue
			} else if !fault.NotFound.Is(err) {
				return nil, err
			}
		}
		list = append(list, listed{name, l.SavedAt, l.ExpiresAt, l.Tabs, l.Gaps})
	}
	f.parked.WithLabelValues(tenant).Set(float64(len(list)))
	return list, nil
}

func (f *feature) sweep(ctx context.Context) {
	for {
		for _, tenant := range f.Tenants.Names() {
			f.parked.WithLabelValues(tenant)
			if _, err := f.list(ctx, tenant); err != nil && ctx.Err() == nil {
				f.Log.Debug("cannot sweep parked sessions", "tenant", tenant, "error", err)
			}
		}
		if wait.Sleep(ctx, sweepEvery) != nil {
			return
		}
	}
}
