package collect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

// Job is a job as a node describes it.
type Job struct {
	ID, State, Format, URL string
	Name, WebhookSecret    string
	Progress               Progress
	CreatedAt              time.Time
	Pages                  []Page
	Notifications          []Delivery
}

func (j Job) verdict() string {
	if j.State == "done" && j.Progress.Failed > 0 {
		return "partly_failed"
	}
	return j.State
}

// Progress counts pages.
type Progress struct{ Total, Done, Failed int }

func (p Progress) String() string {
	if p.Failed > 0 {
		return fmt.Sprintf("%d of %d, %d failed", p.Done, p.Total, p.Failed)
	}
	return fmt.Sprintf("%d of %d", p.Done, p.Total)
}

// Page is a page of a job or of a run.
type Page struct {
	Index                 int // of a job's page
	URL, State, Outcome   string
	Result, Archive, Diff string
	Error                 struct{ Message string }
	Incomplete            bool
	FailedResources       int
	NoDiff                string
	Unmatched             []string
	Missing               []struct{ URL, Reason string }
}

// gaps says what the page's result lacks, if anything.
func (p Page) gaps() string {
	var gaps []string
	if p.Incomplete {
		gaps = append(gaps, "a wait failed, so it may be incomplete")
	}
	if p.FailedResources > 0 {
		gaps = append(gaps, fmt.Sprintf("%d of its resources did not load", p.FailedResources))
	}
	if p.NoDiff != "" {
		gaps = append(gaps, "it has no diff: "+p.NoDiff)
	}
	for _, selector := range p.Unmatched {
		gaps = append(gaps, "no text matches "+selector)
	}
	for _, part := range p.Missing {
		gaps = append(gaps, part.URL+" is missing, since "+part.Reason)
	}
	return strings.Join(gaps, "; ")
}

// Delivery is a notification.
type Delivery struct{ Channel, To, State, Error string }

// Watch is a watch as a node describes it.
type Watch struct {
	ID, Name, Schedule, Timezone string
	URLs                         []string
	Paused                       bool
	NextRunAt, LastChangeAt      time.Time
	Running, LastRun             Run
	Error                        struct{ Message string }
}

// verdict keeps a failure in sight while the next run is pending.
func (w Watch) verdict() string {
	words := []string{w.LastRun.verdict(), w.Running.Outcome}
	if w.Error.Message != "" {
		words = append(words, "off_schedule")
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), ",")
}

// Run is one run of a watch.
type Run struct {
	ID, Outcome     string
	EndedAt         time.Time
	Changed, Failed int
	Partial         int
	Pages           []Page
	Notifications   []Delivery
}

func (r Run) verdict() string {
	verdict := r.Outcome
	if r.Failed > 0 && r.Outcome != "failed" {
		verdict += ",failed"
	}
	if r.Partial > 0 {
		verdict += ",partial"
	}
	return verdict
}

func writeTable[T any](w io.Writer, head string, items []T, cells func(T) []any) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, head)
	for _, item := range items {
		var row []string
		for _, cell := range cells(item) {
			if t, ok := cell.(time.Time); ok {
				cell = moment(t)
			}
			row = append(row, cmp.Or(operator.PlainLine(fmt.Sprint(cell)), "-"))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// writeJobs prints a line for each job.
func writeJobs(w io.Writer, jobs ...Job) error {
	return writeTable(w, "ID\tSTATE\tFORMAT\tPAGES\tCREATED\tURL\tNAME", jobs, func(j Job) []any {
		return []any{j.ID, j.verdict(), j.Format, j.Progress, j.CreatedAt, j.URL, j.Name}
	})
}

// writePages prints a line for each page, and for each notification about them.
func writePages(w io.Writer, pages []Page, deliveries []Delivery) error {
	n := 0
	err := writeTable(w, "PAGE\tSTATE\tURL\tERROR", pages, func(p Page) []any {
		n = max(n, p.Index) + 1
		return []any{n, cmp.Or(p.State, p.Outcome), p.URL, cmp.Or(p.Error.Message, p.gaps())}
	})
	if err != nil || len(deliveries) == 0 {
		return err
	}
	return writeTable(w, "\nNOTIFICATION\tSTATE\tTO\tERROR", deliveries, func(d Delivery) []any { return []any{d.Channel, d.State, d.To, d.Error} })
}

// writeWatches prints a line for each watch.
func writeWatches(w io.Writer, watches ...Watch) error {
	return writeTable(w, "ID\tSCHEDULE\tPAGES\tLAST RUN\tLAST CHANGE\tNEXT RUN\tNAME", watches, func(x Watch) []any {
		return []any{x.ID, x.Schedule, len(x.URLs), x.verdict(), x.LastChangeAt, cmp.Or(moment(x.NextRunAt), "paused"), cmp.Or(x.Name, x.URLs[0])}
	})
}

// writeRuns prints a line for each run.
func writeRuns(w io.Writer, runs ...Run) error {
	return writeTable(w, "RUN\tOUTCOME\tCHANGED\tFAILED\tENDED", runs, func(r Run) []any { return []any{r.ID, r.verdict(), r.Changed, r.Failed, r.EndedAt} })
}
