package render

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/webfile"
)

// docs/render.md states these.
const (
	// These two are for each template.
	maxInlinedFiles = 100
	maxInlinedBytes = 8 << 20
	// fetchPatience is how long one file may take. fetchBudget is for all, and leaves time for what waits on a stalled sheet.
	fetchPatience = 2 * overdue
	fetchBudget   = 3 * overdue
)

// A fetcher loads the files of a print's templates side by side. It is safe for concurrent use.
type fetcher struct {
	ctx      context.Context
	cancel   context.CancelFunc
	tab      *Tab
	deadline time.Time
	running  sync.WaitGroup

	mu     sync.Mutex
	files  map[string]func() *fetched // by address; each waits for its file
	counts map[string]int             // of files, by field
	err    error
}

func newFetcher(ctx context.Context, tab *Tab) *fetcher {
	patient, stop := withReserve(ctx)
	defer stop()
	budget, stop := context.WithTimeout(patient, fetchBudget)
	defer stop()
	f := &fetcher{tab: tab, files: map[string]func() *fetched{}, counts: map[string]int{}}
	f.deadline, _ = budget.Deadline()
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

// addressOf returns a reference's URL, or its text if it has none that can be fetched.
func addressOf(r webfile.Reference) string {
	address := *r.URL
	address.User = nil // which fetch refuses; Chrome remembers the page's own login
	if !fetchable(address.String()) {
		return r.Text
	}
	return address.String()
}

func fetchable(address string) bool {
	return engine.Origin(address).Host != "" || strings.HasPrefix(address, "data:")
}

// start does not block, and does nothing for a file that has been started.
func (f *fetcher) start(field string, r webfile.Reference) {
	address := addressOf(r)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.files[address] != nil || f.err != nil {
		return
	}
	if f.counts[field]++; f.counts[field] > maxInlinedFiles {
		f.err = errTemplateTooLarge(field)
		return
	}
	file := sync.OnceValue(func() *fetched { return f.load(field, address) })
	f.files[address] = file
	f.running.Go(func() { f.tab.browser.Contain(func() { file() }) })
}

func (f *fetcher) load(field, address string) *fetched {
	if !fetchable(address) {
		return &fetched{Failure: "not an absolute web address; make it one, or send the file with the page"}
	}
	file, err := f.tab.fetch(f.ctx, address, field, max(min(fetchPatience, time.Until(f.deadline)), 0))
	if file.TooLarge {
		err = errTemplateTooLarge(field)
	}
	if strings.EqualFold(file.Type, "text/html") && webPage.Match(file.Data) {
		file = &fetched{Failure: aWebPage}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = cmp.Or(f.err, err)
	return file
}

// await returns nil for a file that has not been started.
func (f *fetcher) await(r webfile.Reference) *fetched {
	f.mu.Lock()
	file := f.files[addressOf(r)]
	f.mu.Unlock()
	if file == nil {
		return nil
	}
	return file()
}

// failure returns what has gone wrong that is worse than a missing file.
func (f *fetcher) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

func (f *fetcher) close() {
	f.mu.Lock()
	f.err = cmp.Or(f.err, context.Canceled) // so that no more start
	f.mu.Unlock()
	f.cancel()
	f.running.Wait()
}
