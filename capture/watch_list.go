package capture

import (
	"net/http"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/search"
	"github.com/browserpool/browserpool/capture/internal/watches"
)

type watchList struct {
	Watches []watches.Watch `json:"watches"`
	search.Stretch
}

type runList struct {
	Runs []watches.RunSummary `json:"runs"`
	search.Stretch
}

func (j *Jobs) addWatchListRoutes() {
	j.route(api.Route{
		Pattern: "GET /watches", Summary: "Your watches, newest first", Reply: watchList{},
		Query: listParameters("its id, name, label or addresses", watches.Filters,
			"The last five are about its last run. It is failed if any page failed, or if it could not follow its schedule."),
	}, j.listWatches)
	j.route(api.Route{
		Pattern: "GET /watches/{id}/runs", Summary: "A watch's history, newest first", Reply: runList{},
		Query: listParameters("its id or addresses", watches.RunFilters, "A run with a changed page and a failed one is both."),
	}, j.listRuns)
}

func (j *Jobs) listWatches(w http.ResponseWriter, r *http.Request, tenant string) error {
	q, err := readListQuery(r, watches.Filters)
	if err != nil {
		return err
	}
	found, stretch, err := j.watches.List(r.Context(), tenant, q)
	return reply(w, http.StatusOK, watchList{found, stretch}, err)
}

func (j *Jobs) listRuns(w http.ResponseWriter, r *http.Request, tenant string) error {
	q, err := readListQuery(r, watches.RunFilters)
	if err != nil {
		return err
	}
	found, stretch, err := j.watches.Runs(r.Context(), tenant, r.PathValue("id"), q)
	return reply(w, http.StatusOK, runList{found, stretch}, err)
}
