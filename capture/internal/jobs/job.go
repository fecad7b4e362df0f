package jobs

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/proxy"
)

// The states of a job, and of each of its pages.
const (
	Queued    = "queued"
	Running   = "running"
	Done      = "done"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Ref names a job.
type Ref struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
	// Watch is the id of the watch whose run it is, if any. Such a job is in no list.
	Watch string `json:"watch,omitempty"`
}

const (
	readyPrefix = "ready/"
	slotPrefix  = "slot/"
)

// lane is the line that a job waits in. Lanes take turns, so neither a tenant nor its watches hold up the rest.
func (r Ref) lane() string {
	if r.Watch != "" {
		return store.Part(r.Tenant) + "/runs/"
	}
	return store.Part(r.Tenant) + "/jobs/"
}

func (r Ref) key() string        { return "job/" + r.lane() + r.ID }
func (r Ref) requestKey() string { return "request/" + r.ID }
func (r Ref) pagePrefix() string { return "page/" + r.ID + "/" }

func (r Ref) pageKey(index int) string { return fmt.Sprintf("%s%06d", r.pagePrefix(), index) }

// Summary is what a caller is told of a job.
type Summary struct {
	ID        string       `json:"id"`
	State     string       `json:"state" enum:"queued,running,done,failed,cancelled" doc:"A list is done if any of its pages is."`
	Format    string       `json:"format"`
	Name      string       `json:"name,omitempty" doc:"Its script's, if that has one."`
	URL       string       `json:"url,omitempty" doc:"That of its first page, or the first that its script goes to, with its secrets masked."`
	Labels    []string     `json:"labels,omitempty"`
	Progress  Progress     `json:"progress"`
	Error     *proxy.Error `json:"error,omitempty" doc:"Why it failed: the error of the page that ended last."`
	CreatedAt time.Time    `json:"createdAt"`
	StartedAt time.Time    `json:"startedAt,omitzero"`
	EndedAt   time.Time    `json:"endedAt,omitzero"`
	ExpiresAt time.Time    `json:"expiresAt,omitzero" doc:"When it and its results are deleted."`
}

// Progress counts a job's pages.
type Progress struct {
	Total  int `json:"total"`
	Done   int `json:"done"`
	Failed int `json:"failed"`
}

// Job is a job as it is stored. Its request and its pages have records of their own, so this one stays small.
type Job struct {
	Ref         Ref `json:"ref"`
	Summary     `json:"summary"`
	Webhook     *notify.Webhook `json:"webhook,omitempty"`
	MaxAttempts int             `json:"maxAttempts"`

	Begun       int       `json:"begun"`    // pages that have had their first attempt
	Position    time.Time `json:"position"` // in its lane, of the next of the others
	Idempotency string    `json:"idempotency,omitempty"`
	Expiry      string    `json:"expiry,omitempty"` // the key of that task
	// Setback is why a page is waiting to be tried again, if one is.
	Setback *proxy.Error `json:"setback,omitempty"`
}

func (j *Job) ended() bool { return !j.EndedAt.IsZero() }

func (j *Job) readyKey() string { return readyKey(j.Ref, j.Position) }

func readyKey(ref Ref, position time.Time) string {
	return readyPrefix + ref.lane() + store.Stamp(position) + "/" + ref.ID
}

// Page is one page of a job, or its script.
type Page struct {
	Index    int             `json:"index"`
	URL      string          `json:"url,omitempty"`
	State    string          `json:"state"`
	Attempts int             `json:"attempts,omitzero"`
	Status   int             `json:"status,omitzero"`
	Error    *proxy.Error    `json:"error,omitempty"`
	Result   *results.Ref    `json:"result,omitempty"`
	Text     *results.Ref    `json:"text,omitempty"`
	Hash     string          `json:"hash,omitempty"`
	Reading  json.RawMessage `json:"reading,omitempty"`
	Gaps
	// TurnedAwayAt is since when all its attempts have found no browser.
	TurnedAwayAt time.Time `json:"turnedAwayAt,omitzero"`
}

// Gaps are what a page's result lacks.
type Gaps struct {
	Incomplete         bool       `json:"incomplete,omitzero" doc:"A wait failed, and bestAttempt went on."`
	FailedResources    *int       `json:"failedResources,omitzero" doc:"How many of its images, fonts and the like did not load. Absent if they were not counted, as for a script."`
	FailedResourceList []Resource `json:"failedResourceList,omitzero" doc:"The first 20 of those, if failedResources was set to list."`
}

// A Resource is something that a page asked for and did not get.
type Resource struct {
	URL    string `json:"url"`
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
}

// A turn is a place in a lane: for a page that is to be tried again, or else for whichever of the job's is next.
type turn struct {
	Ref   Ref  `json:"ref"`
	Again bool `json:"again,omitzero"`
	Page  int  `json:"page,omitzero"`
}

// A slot is the right to work on one page. The fleet has as many as its ceiling, and a dead node's lapse.
type slot struct {
	Ref   Ref       `json:"ref"`
	Page  int       `json:"page"`
	Token string    `json:"token"`
	Until time.Time `json:"until"`
}
