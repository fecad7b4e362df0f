package capture

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/capture/internal/search"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/proxy"
)

// acceptedJob is the answer to POST /jobs.
type acceptedJob struct {
	jobs.Summary
	WebhookSecret string `json:"webhookSecret,omitempty" doc:"What its webhook is signed with."`
}

type jobList struct {
	Jobs []jobs.Summary `json:"jobs"`
	search.Stretch
}

type jobDetail struct {
	jobs.Summary
	Matching      int               `json:"matching" doc:"How many of its pages match search and state, whatever offset and limit."`
	Pages         []jobPage         `json:"pages"`
	Notifications []notify.Delivery `json:"notifications"`
}

type jobPage struct {
	Index       int          `json:"index"`
	URL         string       `json:"url,omitempty"`
	State       string       `json:"state" enum:"queued,running,done,failed,cancelled"`
	Attempts    int          `json:"attempts"`
	Status      int          `json:"status,omitzero" doc:"The site's HTTP status."`
	Error       *proxy.Error `json:"error,omitempty" doc:"Why its last attempt failed."`
	Result      string       `json:"result,omitempty" doc:"The path from which it is fetched."`
	ContentType string       `json:"contentType,omitempty"`
	Bytes       int          `json:"bytes,omitzero"`
	jobs.Gaps
}

// extensions are for the names of downloads, by media type.
var extensions = map[string]string{
	"text/html": ".html", "text/plain": ".txt", "text/markdown": ".md", "application/json": ".json",
	"application/pdf": ".pdf", "image/png": ".png", "image/jpeg": ".jpg", "image/webp": ".webp",
}

func (j *Jobs) addJobRoutes() {
	j.route(api.Route{
		Pattern: "POST /jobs", Summary: "Store a render, a list of them or a script, to be done later",
		Description: "The body also takes the fields of /content, /screenshot, /pdf, /scrape or /script, by its format. " +
			"A request that is sent again with the same Idempotency-Key header gets the same job.",
		Options: true, Body: jobFields{}, Status: http.StatusAccepted, Reply: acceptedJob{},
	}, j.submitJob)
	j.route(api.Route{
		Pattern: "GET /jobs", Summary: "Your jobs, newest first", Reply: jobList{},
		Query: listParameters("its id, its script's name, a label or the address of any of its pages", jobs.Filters,
			"Those that are done are succeeded or partly_failed, and with_failures are all that have a failed page."),
	}, j.listJobs)
	j.route(api.Route{
		Pattern: "GET /jobs/{id}", Summary: "A job's state, and each page's", Reply: jobDetail{},
		Query: map[string]string{
			"search": "Only the pages that have each of these words in their address or error, in any case.",
			"state":  "Only the pages in this state: " + strings.Join(jobs.States, ", ") + ".",
			"offset": "How many of the pages to pass over.", "limit": "How many pages to list: all by default, and 0 for none.",
		},
	}, j.showJob)
	j.route(api.Route{Pattern: "GET /jobs/{id}/result", Summary: "The result of a job's first or only page", ReplyTypes: []string{"*/*"}}, j.serveJobResult)
	j.route(api.Route{Pattern: "GET /jobs/{id}/results/{index}", Summary: "The result of one page, counted from 0", ReplyTypes: []string{"*/*"}}, j.serveJobResult)
	j.route(api.Route{
		Pattern: "POST /jobs/{id}/cancel", Summary: "Stop a job, and keep the results that it has", Reply: jobs.Summary{},
		Description: "A job that has ended is left as it is, so read the answer's state.",
	}, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		job, err := j.jobs.Cancel(r.Context(), jobOf(r, tenant))
		return reply(w, http.StatusOK, job.Summary, err)
	})
	j.route(api.Route{Pattern: "DELETE /jobs/{id}", Summary: "Stop a job, and delete it with its results", Status: http.StatusNoContent},
		func(w http.ResponseWriter, r *http.Request, tenant string) error {
			return reply(w, http.StatusNoContent, nil, j.jobs.Delete(r.Context(), jobOf(r, tenant)))
		})
}

func jobOf(r *http.Request, tenant string) jobs.Ref {
	return jobs.Ref{Tenant: tenant, ID: r.PathValue("id")}
}

// reply answers unless there is an error.
func reply(w http.ResponseWriter, status int, body any, err error) error {
	switch {
	case err != nil:
		return err
	case body == nil:
		w.WriteHeader(status)
		return nil
	default:
		return api.WriteJSON(w, status, body)
	}
}

func (j *Jobs) submitJob(w http.ResponseWriter, r *http.Request, tenant string) error {
	options, err := j.service.options(r, tenant)
	if stored := options; err == nil {
		stored.Labels = nil // any node may take those
		err = j.service.server.CheckStored(stored)
	}
	if err != nil {
		return err
	}
	body, err := api.ReadBody(w, r)
	if err != nil {
		return err
	}
	query := r.URL.Query()
	query.Del("token")
	order, err := j.parseJob(body, query, options)
	if err != nil {
		return err
	}
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(append([]byte(query.Encode()+"\n"), body...)))
	job, err := j.jobs.Submit(r.Context(), order, r.Header.Get("Idempotency-Key"), fingerprint)
	if err != nil {
		return err
	}
	accepted := acceptedJob{Summary: job.Summary}
	if job.Webhook != nil {
		accepted.WebhookSecret = job.Webhook.Secret
	}
	w.Header().Set("Location", "jobs/"+job.ID) // relative, so that it holds behind a prefix
	return api.WriteJSON(w, http.StatusAccepted, accepted)
}

func (j *Jobs) listJobs(w http.ResponseWriter, r *http.Request, tenant string) error {
	q, err := readListQuery(r, jobs.Filters)
	if err != nil {
		return err
	}
	found, stretch, err := j.jobs.List(r.Context(), tenant, q)
	return reply(w, http.StatusOK, jobList{found, stretch}, err)
}

func (j *Jobs) showJob(w http.ResponseWriter, r *http.Request, tenant string) error {
	q, badFilter := readFilter(r, jobs.States)
	offset, badOffset := number(r, "offset", 0, 0, maxJobURLs)
	limit, badLimit := number(r, "limit", maxJobURLs, 0, maxJobURLs)
	if err := cmp.Or(badFilter, badOffset, badLimit); err != nil {
		return err
	}
	job, err := j.jobs.Get(r.Context(), jobOf(r, tenant))
	if err != nil {
		return err
	}
	pages, matching, err := j.jobs.FindPages(r.Context(), job, q, offset, limit)
	detail := jobDetail{Summary: job.Summary, Matching: matching}
	for _, p := range pages {
		page := jobPage{Index: p.Index, URL: p.URL, State: p.State, Attempts: p.Attempts, Status: p.Status, Error: p.Error, Gaps: p.Gaps}
		if p.Result != nil {
			page.Result, page.ContentType, page.Bytes = fmt.Sprintf("/jobs/%s/results/%d", job.ID, p.Index), p.Result.Type, p.Result.Bytes
		}
		detail.Pages = append(detail.Pages, page)
	}
	if err == nil && job.Webhook != nil {
		detail.Notifications, err = notify.Deliveries(r.Context(), j.store, job.ID)
	}
	return reply(w, http.StatusOK, detail, err)
}

// pageIndex returns the index in r's path, or 0 if it has none.
func pageIndex(r *http.Request, pages int) (int, error) {
	index, err := strconv.Atoi(cmp.Or(r.PathValue("index"), "0"))
	if err != nil || index < 0 || index >= pages {
		return 0, fault.NotFound.Errorf("there is no page %.20q; there are %d, counted from 0", r.PathValue("index"), pages)
	}
	return index, nil
}

func (j *Jobs) serveJobResult(w http.ResponseWriter, r *http.Request, tenant string) error {
	job, err := j.jobs.Get(r.Context(), jobOf(r, tenant))
	if err != nil {
		return err
	}
	index, err := pageIndex(r, job.Progress.Total)
	if err != nil {
		return err
	}
	switch pages, err := j.jobs.Pages(r.Context(), job, index, 1); {
	case err != nil:
		return err
	case len(pages) == 0:
		return results.ErrGone
	case pages[0].Result != nil:
		describeGaps(w.Header(), pages[0].Gaps)
		return j.serveStored(w, r, *pages[0].Result, fmt.Sprintf("%s-%d", job.ID, index), pages[0].Status)
	case pages[0].State == jobs.Failed && pages[0].Error != nil:
		return fault.NoResult.Errorf("that page failed: %s", pages[0].Error.Message)
	default:
		return fault.NoResult.Errorf("that page is %s, and has no result; GET /jobs/%s says when one is done", pages[0].State, job.ID)
	}
}

// serveStored sends a stranger's page as a download in a sandbox, so that it never runs as one of ours.
func (j *Jobs) serveStored(w http.ResponseWriter, r *http.Request, ref results.Ref, name string, status int) error {
	content, err := j.results.Open(r.Context(), ref)
	if err != nil {
		return err
	}
	defer content.Close()
	mediaType, _, _ := strings.Cut(ref.Type, ";")
	header := w.Header()
	header.Set("Content-Type", ref.Type)
	header.Set("Content-Length", strconv.Itoa(ref.Bytes))
	header.Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name+extensions[mediaType]))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if status != 0 {
		header.Set("X-Response-Code", strconv.Itoa(status))
	}
	_, _ = io.Copy(promptWriter{w}, content) // by its length, the caller can tell an answer that was cut short
	return nil
}
