package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
)

// reviewInterval is how long the suspects of a job can outlast it.
const reviewInterval = time.Hour

// reviews has a task for each record of suspects, since a release that doesn't know them leaves them behind when it ends their job.
var reviews = tasks.Queue[Ref]("review")

// suspects are the pages of a job that must not share a Chrome. They have a record of
// their own, because an older release drops the fields that it doesn't know from a job or a page.
type suspects struct {
	// Pages were in a Chrome when it died.
	Pages []int `json:"pages,omitempty"`
	// All is set once a page has killed a Chrome by itself. The others have the same request.
	All    bool   `json:"all,omitzero"`
	Review string `json:"review"` // the key of that task
}

func (r Ref) suspectsKey() string { return "suspects/" + r.ID }

// suspect notes that a page's Chrome has died.
func suspect(tx *store.Tx, ref Ref, page int, wasAlone bool) {
	var s suspects
	if !tx.Get(ref.suspectsKey(), &s) {
		s.Review = reviews.Add(tx, time.Now().Add(reviewInterval), ref)
	}
	s.Pages, s.All = append(s.Pages, page), s.All || wasAlone
	if s.All {
		s.Pages = nil
	}
	tx.Put(ref.suspectsKey(), s)
}

func isSuspect(tx *store.Tx, ref Ref, page int) bool {
	var s suspects
	return tx.Get(ref.suspectsKey(), &s) && (s.All || slices.Contains(s.Pages, page))
}

func forgetSuspects(tx *store.Tx, ref Ref) {
	var s suspects
	if tx.Get(ref.suspectsKey(), &s) {
		tx.Delete(ref.suspectsKey())
		tx.Delete(s.Review)
	}
}

// review forgets the suspects of a job that is over, or else looks again later.
func review(_ context.Context, ref Ref) (func(*store.Tx) error, error) {
	return func(tx *store.Tx) error {
		var job Job
		var s suspects
		switch {
		case !tx.Get(ref.key(), &job) || job.ended():
			forgetSuspects(tx, ref)
		case tx.Get(ref.suspectsKey(), &s):
			s.Review = reviews.Add(tx, time.Now().Add(reviewInterval), ref)
			tx.Put(ref.suspectsKey(), s)
		}
		return nil
	}, nil
}
