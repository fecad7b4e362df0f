package jar

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

// An absentStore can go away. It then refuses each call, or if it is silent answers none.
type absentStore struct {
	memoryStore
	silent bool
	away   atomic.Bool
}

func (s *absentStore) load(ctx context.Context, id ID, known string) (record, error) {
	if !s.away.Load() {
		return s.memoryStore.load(ctx, id, known)
	}
	if s.silent {
		<-ctx.Done()
	}
	return record{}, errInjected
}

// A strictBrowser, like a real one, answers no call whose time is up.
type strictBrowser struct{ fakeBrowser }

func (b *strictBrowser) Cookies(ctx context.Context) ([]cdp.Cookie, error) {
	runtime.Gosched()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return b.fakeBrowser.Cookies(ctx)
}

func TestLeaverReadsItsBrowserEvenIfItsTimeForTheStoreIsUp(t *testing.T) {
	store := new(memoryStore)
	member, browser := join(t, store).member, &strictBrowser{fakeBrowser{cookies: index([]cdp.Cookie{cookie("last", "change")})}}
	late, cancel := context.WithCancel(t.Context())
	cancel()
	if member.Leave(late, browser) {
		member.Flush(t.Context())
	}
	expect(t, map[string]string{"last": "change"}, store)
}

// This runs in real time, since a bubble's clock stands still while a seat waits for the group's mutex.
func TestSeatsThatLeaveTogetherAreNotHeldUpByAnAbsentStore(t *testing.T) {
	const groups, seatsEach = 20, 8
	for name, silent := range map[string]bool{"refusing": false, "silent": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var leaving, flushing sync.WaitGroup
			var stores []*absentStore
			flushes, giveUp := context.WithTimeout(t.Context(), time.Minute)
			defer giveUp()
			for range groups {
				store := &absentStore{silent: silent}
				stores = append(stores, store)
				js, browser := newJars(store), &strictBrowser{fakeBrowser{cookies: cookies{}}}
				seats := make([]Seat, seatsEach)
				for i := range seats {
					seats[i] = Seat{Browser: browser, Set: "profile", Flush: func(flush func(context.Context)) {
						if behind := len(seats[i].group.seats); behind > 0 {
							t.Errorf("the flush took the member while %d seats still needed it", behind)
						}
						flushing.Go(func() { flush(flushes) })
					}}
					if err := js.Join(t.Context(), shop, &seats[i], slog.New(slog.DiscardHandler)); err != nil {
						t.Fatal(err)
					}
				}
				g := seats[0].group
				g.stop()
				g.mu.Lock()
				g.stop = g.mu.Unlock // so that the last to set out finds the lock free, and overtakes those who wait for it
				store.away.Store(true)
				browser.set(cookie("last", "change"))
				for i := range seats {
					leaving.Go(seats[i].Leave)
				}
			}

			late := time.AfterFunc(3*LastSyncTimeout, giveUp)
			began := time.Now()
			if leaving.Wait(); !late.Stop() {
				t.Fatalf("the last seat took %s to leave", time.Since(began))
			}
			for _, store := range stores {
				store.away.Store(false)
			}
			flushing.Wait()
			for _, store := range stores {
				expect(t, map[string]string{"last": "change"}, store)
			}
		})
	}
}
