// Package buffered bounds the bytes that wait for all of a node's readers together.
//
// Counting takes no lock. Whoever takes the total past the limit cuts off the largest holders until it fits.
package buffered

import (
	"math"
	"sync"
	"sync/atomic"
)

// messageOverhead makes tiny messages count for what they cost.
const messageOverhead = 64

// closed is so far below zero that no later count brings an account back.
const closed = math.MinInt64 / 2

// A Budget is one node's.
type Budget struct {
	limit int64
	total atomic.Int64

	mu       sync.Mutex
	accounts map[*Account]struct{}
}

// New returns a Budget of limit bytes, or of any number if that is zero.
func New(limit int64) *Budget { return &Budget{limit: limit, accounts: map[*Account]struct{}{}} }

// Bytes returns what the open accounts hold.
func (b *Budget) Bytes() int64 { return b.total.Load() }

// An Account counts what waits for one reader. It is safe for concurrent use.
type Account struct {
	budget *Budget
	cutOff func()
	held   atomic.Int64
}

// Open returns an empty account, which the caller must Close. cutOff is called once at most, from any
// account's Hold and under its caller's locks. It must not block, and must lead to the bytes being let go.
func (b *Budget) Open(cutOff func()) *Account {
	a := &Account{budget: b, cutOff: cutOff}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Hold counts one message.
func (a *Account) Hold(bytes int) {
	b, cost := a.budget, int64(bytes+messageOverhead)
	if a.held.Add(cost) >= 0 && b.total.Add(cost) > b.limit && b.limit > 0 {
		b.shed()
	}
}

// Release undoes the Hold of some messages, which have that many bytes together.
func (a *Account) Release(messages, bytes int) {
	if cost := int64(bytes + messages*messageOverhead); a.held.Add(-cost) >= 0 {
		a.budget.total.Add(-cost)
	}
}

// Close releases all that is held, and counts no more. A second call is harmless.
func (a *Account) Close() {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.closeLocked()
}

func (a *Account) closeLocked() {
	delete(a.budget.accounts, a)
	if held := a.held.Swap(closed); held > 0 {
		a.budget.total.Add(-held)
	}
}

func (b *Budget) shed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for {
		// The total may lag behind a Release, so it is not what decides.
		var largest *Account
		var most, sum int64
		for a := range b.accounts {
			held := a.held.Load()
			if sum += held; held > most {
				largest, most = a, held
			}
		}
		if sum <= b.limit {
			return
		}
		largest.closeLocked()
		largest.cutOff()
	}
}
