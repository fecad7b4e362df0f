package capture

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/watches"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/proxy"
)

// maxDefinitionBytes bounds a record that each run reads and writes.
const maxDefinitionBytes = 256 << 10

type runDetail struct {
	watches.RunSummary
	Progress      jobs.Progress     `json:"progress"`
	Pages         []watches.Report  `json:"pages" doc:"Empty while it is pending."`
	Notifications []notify.Delivery `json:"notifications"`
}

func (j *Jobs) addWatchRoutes() {
	watch, revision := watches.Watch{}, map[string]string{"ETag": "For If-Match. It changes with the watch's fields, and not with its runs or a pause."}
	j.route(api.Route{
		Pattern: "POST /watches", Summary: "Put pages on a schedule, and hear when their text changes",
		Description: "A request that is sent again with the same Idempotency-Key header gets the same watch.",
		Body:        watches.Definition{}, Status: http.StatusCreated, Reply: watch, Headers: revision,
	}, j.createWatch)
	j.route(api.Route{
		Pattern: "POST /watches/preview", Summary: "Load a watch's first page now, and see the text that it would compare",
		Description: "Nothing is stored. The fields about the schedule, notifications and history are ignored.", Body: watches.Definition{}, Reply: watchPreview{},
	}, j.previewWatch)
	j.addWatchListRoutes()
	j.route(api.Route{Pattern: "GET /watches/{id}", Summary: "A watch, with its last run and its next", Reply: watch, Headers: revision},
		func(w http.ResponseWriter, r *http.Request, tenant string) error {
			found, err := j.watches.Get(r.Context(), tenant, r.PathValue("id"))
			return replyWatch(w, http.StatusOK, found, err)
		})
	j.route(api.Route{
		Pattern: "PATCH /watches/{id}", Summary: "Change some of a watch's fields",
		Description: "Each field that is given is replaced whole. null puts one back to its default. " +
			"With an ETag in the If-Match header, it is refused if the watch has been edited since.",
		Body: watches.Definition{}, Reply: watch, Headers: revision,
	}, j.editWatch)
	j.route(api.Route{Pattern: "DELETE /watches/{id}", Summary: "Delete a watch and its history", Status: http.StatusNoContent},
		func(w http.ResponseWriter, r *http.Request, tenant string) error {
			return reply(w, http.StatusNoContent, nil, j.watches.Delete(r.Context(), tenant, r.PathValue("id")))
		})
	j.route(api.Route{Pattern: "POST /watches/{id}/pause", Summary: "Stop a watch's schedule", Reply: watch}, j.pauseWatch(true))
	j.route(api.Route{Pattern: "POST /watches/{id}/resume", Summary: "Start it again", Reply: watch}, j.pauseWatch(false))
	j.route(api.Route{
		Pattern: "POST /watches/{id}/run", Summary: "Queue a run now", Description: "If one is pending already, the answer is that one.",
		Status: http.StatusAccepted, Reply: watches.RunSummary{},
	}, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		run, err := j.watches.RunNow(r.Context(), tenant, r.PathValue("id"))
		return reply(w, http.StatusAccepted, run, err)
	})
	j.route(api.Route{Pattern: "GET /watches/{id}/runs/{run}", Summary: "One run, with each page's outcome", Reply: runDetail{}}, j.showRun)
	j.route(api.Route{Pattern: "GET /watches/{id}/runs/{run}/pages/{index}/archive", Summary: "A page as that run saw it", ReplyTypes: []string{"*/*"}},
		j.serveRunFile("archive", func(page watches.Page) *results.Ref { return page.Archive }))
	j.route(api.Route{Pattern: "GET /watches/{id}/runs/{run}/pages/{index}/screenshot", Summary: "What a page showed when it failed", ReplyTypes: []string{"image/*"}},
		j.serveRunFile("screenshot", watches.Page.Screenshot))
	j.route(api.Route{Pattern: "GET /watches/{id}/runs/{run}/pages/{index}/diff", Summary: "How its text changed, as a unified diff", ReplyTypes: []string{"text/plain"}},
		j.serveRunFile("diff", func(page watches.Page) *results.Ref { return page.Diff }))
	j.route(api.Route{Pattern: "GET /watches/{id}/runs/{run}/pages/{index}/earlier", Summary: "Its text before a change that has no diff", ReplyTypes: []string{"text/plain"}},
		j.serveRunFile("earlier", func(page watches.Page) *results.Ref { return page.Earlier }))
}

// statusFields are in a watch as it is shown and not in its definition. They are ignored, so that what was got can be sent back.
var statusFields = []string{"id", "createdAt", "nextRunAt", "running", "lastRun", "lastChangeAt", "error"}

func readWatchFields(w http.ResponseWriter, r *http.Request) (given fields, err error) {
	body, err := api.ReadBody(w, r)
	if err == nil {
		err = api.Decode(body, &given)
	}
	for _, name := range statusFields {
		delete(given, name)
	}
	return given, err
}

// parseDefinition takes null for a field that is not given.
func parseDefinition(f fields) (d watches.Definition, err error) {
	maps.DeleteFunc(f, func(_ string, value json.RawMessage) bool { return value == nil || string(value) == "null" })
	body := f.encode()
	if len(body) > maxDefinitionBytes {
		return d, fault.BodyTooLarge.Errorf("a watch takes up to %d KiB; split it", maxDefinitionBytes>>10)
	}
	err = api.Decode(body, &d)
	d.Request = fields(d.Request).unquoted(d.Format)
	return d, err
}

func readDefinition(w http.ResponseWriter, r *http.Request) (watches.Definition, error) {
	given, err := readWatchFields(w, r)
	if err != nil {
		return watches.Definition{}, err
	}
	return parseDefinition(given)
}

func replyWatch(w http.ResponseWriter, status int, watch watches.Watch, err error) error {
	if err == nil {
		w.Header().Set("ETag", `"`+watch.Revision()+`"`)
	}
	return reply(w, status, watch, err)
}

// checkRevision looks for the revision anywhere in If-Match, since a proxy that compresses adds to an ETag.
func checkRevision(r *http.Request, d watches.Definition) error {
	wanted := strings.Join(r.Header.Values("If-Match"), ",")
	if wanted == "" || wanted == "*" || strings.Contains(wanted, d.Revision()) {
		return nil
	}
	return fault.WatchChanged.Errorf("the watch has been edited since the ETag in If-Match was given; get it again, and make your change to that")
}

func (j *Jobs) createWatch(w http.ResponseWriter, r *http.Request, tenant string) error {
	d, err := readDefinition(w, r)
	if err != nil {
		return err
	}
	watch, err := j.watches.Create(r.Context(), tenant, j.service.egress(r, tenant), d, r.Header.Get("Idempotency-Key"))
	if err == nil || fault.KeyReused.Is(err) {
		w.Header().Set("Location", "watches/"+watch.ID)
	}
	return replyWatch(w, http.StatusCreated, watch, err)
}

func (j *Jobs) editWatch(w http.ResponseWriter, r *http.Request, tenant string) error {
	changes, err := readWatchFields(w, r)
	if err != nil {
		return err
	}
	watch, err := j.watches.Edit(r.Context(), tenant, r.PathValue("id"), j.service.egress(r, tenant), func(d watches.Definition) (watches.Definition, error) {
		if err := checkRevision(r, d); err != nil {
			return d, err
		}
		if changes["url"] != nil {
			d.URLs = nil
		}
		var merged fields
		encoded, err := json.Marshal(d)
		if err == nil {
			err = json.Unmarshal(encoded, &merged)
		}
		if err != nil {
			return d, err
		}
		maps.Copy(merged, changes)
		return parseDefinition(merged)
	})
	return replyWatch(w, http.StatusOK, watch, err)
}

func (j *Jobs) pauseWatch(paused bool) proxy.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		watch, err := j.watches.Pause(r.Context(), tenant, r.PathValue("id"), paused)
		return reply(w, http.StatusOK, watch, err)
	}
}

func (j *Jobs) showRun(w http.ResponseWriter, r *http.Request, tenant string) error {
	run, progress, err := j.watches.GetRun(r.Context(), tenant, r.PathValue("id"), r.PathValue("run"))
	if err != nil {
		return err
	}
	deliveries, err := notify.Deliveries(r.Context(), j.store, run.ID)
	return reply(w, http.StatusOK, runDetail{run.RunSummary, progress, run.Reports(r.PathValue("id")), deliveries}, err)
}

func (j *Jobs) serveRunFile(kind string, file func(watches.Page) *results.Ref) proxy.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		run, _, err := j.watches.GetRun(r.Context(), tenant, r.PathValue("id"), r.PathValue("run"))
		if err != nil {
			return err
		}
		index, err := pageIndex(r, len(run.Pages))
		if err != nil {
			return err
		}
		page := run.Pages[index]
		if file(page) == nil {
			return fault.NotFound.Errorf("that page's outcome was %q, and it has no %s; the run lists those that it has", page.Outcome, kind)
		}
		return j.serveStored(w, r, *file(page), fmt.Sprintf("%s-%d-%s", run.EndedAt.Format("20060102-150405"), index, kind), page.Status)
	}
}
