package capture

import (
	"net/http"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/watches"
)

type watchList struct {
	Watches []watches.Watch `json:"watches"`
	Next    string          `json:"next,omitempty"`
}

func (j *Jobs) addWatchListRoute() {
	j.route(api.Route{Pattern: "GET /watches", Summary: "Your watches, newest first", Query: listQuery, Reply: watchList{}}, j.listWatches)
}

func (j *Jobs) listWatches(w http.ResponseWriter, r *http.Request, tenant string) error {
	return serveList(w, r,
		func(after string, limit int) ([]watches.Watch, error) {
			return j.watches.List(r.Context(), tenant, after, limit)
		},
		func(watch watches.Watch) string { return watch.ID },
		func(found []watches.Watch, next string) any { return watchList{found, next} })
}
