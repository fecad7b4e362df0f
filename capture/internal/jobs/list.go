package jobs

import (
	"context"
	"slices"

	"github.com/browserpool/browserpool/capture/internal/search"
)

// What a list can be narrowed to beside a state, since a job is done if any of its pages is.
const succeeded, partlyFailed, withFailures = "succeeded", "partly_failed", "with_failures"

var (
	// States are those of a job or a page.
	States = []string{Queued, Running, Done, Failed, Cancelled}
	// Filters are what [Jobs.List] takes for a state.
	Filters = append(slices.Clone(States), succeeded, partlyFailed, withFailures)
)

// List returns a stretch of a tenant's jobs, newest first.
func (j *Jobs) List(ctx context.Context, tenant string, q search.Query) ([]Summary, search.Stretch, error) {
	return search.List[Job, Summary]{Store: j.cfg.Store, Prefix: Ref{Tenant: tenant}.key(), States: Filters, Describe: (*Job).entry}.Find(ctx, q)
}

func (j *Job) entry() search.Entry[Summary] {
	e := search.Entry[Summary]{View: j.Summary, States: []string{j.State}, Texts: append([]string{j.Name, j.URL}, j.Labels...)}
	if j.Progress.Total > 1 {
		e.Pages = j.Ref.pagePrefix()
	}
	switch failures := j.Progress.Failed > 0; {
	case j.State == Done && failures:
		e.States = append(e.States, partlyFailed, withFailures)
	case j.State == Done:
		e.States = append(e.States, succeeded)
	case failures:
		e.States = append(e.States, withFailures)
	}
	return e
}

// FindPages is [Jobs.Pages] among those that have q's words and state, which it also counts.
func (j *Jobs) FindPages(ctx context.Context, job Job, q search.Query, offset, limit int) (pages []Page, matching int, err error) {
	if !q.Filters() {
		pages, err = j.Pages(ctx, job, offset, limit)
		return pages, job.Progress.Total, err
	}
	pages, err = j.Pages(ctx, job, 0, job.Progress.Total)
	pages = slices.DeleteFunc(pages, func(p Page) bool {
		lacking := q.Words.Without(p.URL)
		if p.Error != nil {
			lacking = lacking.Without(p.Error.Code, p.Error.Message)
		}
		return len(lacking) > 0 || q.State != "" && q.State != p.State
	})
	return pages[min(offset, len(pages)):min(offset+limit, len(pages))], len(pages), err
}
