package store_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

func TestRangesAreInOrderAndStayWithinTheirPrefix(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		s := node().Store
		storetest.Write(t, s, func(tx *store.Tx) {
			for _, key := range strings.Fields("b/3 a/1 b/1 c/1 b/2 b0 c/2") {
				tx.Put(key, key)
			}
		})
		for r, want := range map[store.Range]string{
			{Prefix: "b/"}:                                   "b/1 b/2 b/3",
			{Prefix: "b/", Limit: 2}:                         "b/1 b/2",
			{Prefix: "b/", After: "b/1"}:                     "b/2 b/3",
			{Prefix: "b/", After: "b/15"}:                    "b/2 b/3",
			{Prefix: "b/", After: "b/3"}:                     "",
			{Prefix: "b/", Before: "b/3"}:                    "b/1 b/2",
			{Prefix: "b/", Reverse: true}:                    "b/3 b/2 b/1",
			{Prefix: "b/", Reverse: true, After: "b/3"}:      "b/2 b/1",
			{Prefix: "b/", Reverse: true, After: "b/25"}:     "b/2 b/1",
			{Prefix: "b/", Reverse: true, After: "b/1"}:      "",
			{Prefix: "c/", Reverse: true, Limit: 1}:          "c/2",
			{Prefix: "c/", Reverse: true, After: "c/\u00e9"}: "c/2 c/1",
			{Prefix: "d/"}:                                   "",
			{Prefix: "d/", Reverse: true}:                    "",
		} {
			if got, err := store.List[string](t.Context(), s, r); err != nil || strings.Join(got, " ") != want {
				t.Errorf("%+v has %q (%v), want %q", r, got, err, want)
			}
		}
		if n, err := s.Count(t.Context(), "b/"); n != 3 || err != nil {
			t.Errorf("counted %d (%v), want 3", n, err)
		}
	})
}

func TestATransactionThatFailsWritesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		s, refused := node().Store, errors.New("refused")
		err := s.Update(t.Context(), func(tx *store.Tx) error {
			tx.Put("key", 1)
			tx.Afterwards(func() { t.Error("it was counted as committed") })
			if !tx.Get("key", nil) {
				t.Error("it does not see its own write")
			}
			return refused
		})
		if !errors.Is(err, refused) {
			t.Errorf("got %v", err)
		}
		storetest.WaitCount(t, s, "", 0)
	})
}

func TestNodesThatRaceLoseNoUpdate(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		var writers sync.WaitGroup
		var committed atomic.Int64
		for range 6 {
			s := node().Store
			writers.Go(func() {
				for range 20 {
					err := s.Update(t.Context(), func(tx *store.Tx) error {
						var n int
						tx.Get("counter", &n)
						tx.Put("counter", n+1)
						tx.Afterwards(func() { committed.Add(1) })
						return nil
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		var n int
		if _, err := node().Store.Get(t.Context(), "counter", &n); err != nil || n != 120 || committed.Load() != 120 {
			t.Errorf("the counter is %d after %d commits (%v), want 120", n, committed.Load(), err)
		}
	})
}

func TestAnyBytesComeBack(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		want := strings.Repeat("\x00\xff\r\n", 1<<18)
		storetest.Write(t, node().Store, func(tx *store.Tx) { tx.PutBytes("key", []byte(want)) })
		if got, err := node().Store.Bytes(t.Context(), "key"); string(got) != want {
			t.Errorf("got %d other bytes (%v)", len(got), err)
		}
	})
}

func TestAFollowerHearsOfAnotherNodesCommit(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		s, looked := node().Store, make(chan int, 100)
		storetest.Go(t, func(ctx context.Context) {
			s.Follow(ctx, []string{"a/"}, func() (time.Time, error) {
				n, err := s.Count(ctx, "a/")
				looked <- n
				return time.Time{}, err
			})
		})
		<-looked
		storetest.Write(t, node().Store, func(tx *store.Tx) { tx.Put("a/1", true) })
		for n := range looked {
			if n == 1 {
				break
			}
		}
	})
}
