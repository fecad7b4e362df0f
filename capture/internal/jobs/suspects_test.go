package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

var errDied = &fault.Death{Ending: "browser_gone: b1 was killed"}

// next does the next attempt that comes due, by hand, with this outcome, and checks which page that was and whether it was alone.
func (n node) next(want string, failure error) {
	n.t.Helper()
	var begun *attempt
	storetest.Eventually(n.t, func() (err error) {
		if begun, _, err = n.step(n.t.Context()); begun == nil {
			return fmt.Errorf("no page began: %w", err)
		}
		return nil
	})
	n.held.Store(begun.slot.Token, true)
	n.cfg.Work = func(_ context.Context, input Input) (Output, error) {
		if got := input.URL + map[bool]string{true: " alone"}[input.Alone]; got != want {
			n.t.Errorf("%q began, want %q", got, want)
		}
		return Output{}, failure
	}
	begun.run(n.t.Context())
}

func TestAPageWhoseChromeDiedRunsAloneFromThenOn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		newNode(t, fleet(), 0, succeed).start() // it puts pages back in their lanes
		other := func() node { return newNode(t, fleet(), 1, succeed) }
		n := other()
		ref := n.submit("a", "unlucky", "fine")
		other().next("unlucky", errDied)
		other().next("fine", nil)
		other().next("unlucky alone", fault.Crashed.Errorf("the node was lost"))
		other().next("unlucky alone", nil)
		n.expect(ref, "done: done/2 done/1")
		storetest.WaitCount(t, n.cfg.Store, "suspects/", 0)
		storetest.WaitCount(t, n.cfg.Store, reviews.Prefix(), 0)
	})
}

func TestAPageThatKillsChromeAloneIsGivenUpAndSetsItsListApart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		newNode(t, fleet(), 0, succeed).start()
		n := newNode(t, fleet(), 1, succeed)
		n.cfg.Attempts = 20
		ref := n.submit("a", "first", "second", "third")
		n.next("first", errDied)
		storetest.WaitCount(t, n.cfg.Store, retries.Prefix(), 0)
		n.next("second", nil)
		n.next("first alone", errDied)
		n.next("third alone", errDied)
		pages := n.expect(ref, "done: failed/1/browser_crashed done/1 failed/1/browser_crashed")
		if message := pages[0].Error.Message; !strings.Contains(message, "most likely kills Chrome") || !strings.Contains(message, errDied.Ending) {
			t.Errorf("the page failed with %q", message)
		}
	})
}

func TestAPageThatTookTooMuchMemoryIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.Kinds["file"](t)(), 1, succeed)
	ref := n.submit("a", "leak")
	n.next("leak", fault.MemoryLimit.Errorf("too much"))
	n.expect(ref, "failed: failed/1/memory_limit")
}

func TestSuspectsThatAnOlderReleaseLeftBehindAreForgotten(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 0, succeed)
		waiting, gone := n.submit("a", "page"), order("a").Ref
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) {
			for _, ref := range []Ref{waiting, gone} {
				tx.Put(ref.suspectsKey(), suspects{All: true, Review: reviews.Add(tx, time.Now(), ref)})
			}
		})
		n.start()
		storetest.Eventually(t, func() error {
			left, err := store.List[struct{ At time.Time }](t.Context(), n.cfg.Store, store.Range{Prefix: reviews.Prefix()})
			if len(left) != 1 || time.Until(left[0].At) < reviewInterval/2 {
				return fmt.Errorf("the reviews are %v (%w)", left, err)
			}
			return nil
		})
		if left, err := n.cfg.Store.Scan(t.Context(), store.Range{Prefix: "suspects/"}); !slices.EqualFunc(left, []string{waiting.suspectsKey()}, func(e store.Entry, key string) bool { return e.Key == key }) {
			t.Errorf("the suspects are %s (%v)", left, err)
		}
		if err := n.Delete(t.Context(), waiting); err != nil {
			t.Fatal(err)
		}
		storetest.WaitCount(t, n.cfg.Store, "", 0)
	})
}
