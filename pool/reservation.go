package pool

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/browserpool/browserpool/internal/profile"
)

// maxReservations may hold or wait for one profile.
const maxReservations = 100

// A Reservation is a profile's folder with no browser in it, and none to come.
type Reservation struct {
	pool    *Pool
	dir     string
	turn    chan struct{} // closed when the pool has let go of the folder
	release sync.Once
	lock    *profile.Lock // its holder's

	hasTurn bool // under the pool's mu
}

// Reserve takes a profile out of the pool, after any earlier reservation. From
// now on Acquire refuses it with [ErrProfileReserved]. Then its sessions are waited
// out, its browser is closed, and the folder is confirmed free, or else the error
// wraps [ErrProfileBusy]. After an error, sessions may have the profile again.
func (p *Pool) Reserve(ctx context.Context, dir string) (*Reservation, error) {
	if !p.Launches() {
		return nil, ErrNeedsLocalChrome
	}
	r := &Reservation{pool: p, dir: dir, turn: make(chan struct{})}
	var err error
	p.update(func() {
		if len(p.reserved[dir]) < maxReservations {
			p.reserved[dir] = append(p.reserved[dir], r)
		} else {
			err = fmt.Errorf("%w: %d reservations wait for it", ErrProfileBusy, maxReservations)
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case <-r.turn:
		r.lock, err = claimSoon(ctx, dir, p.log)
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.ctx.Done():
		err = errStopped
	}
	if err != nil {
		r.Release()
		return nil, err
	}
	return r, nil
}

// Lend lets another process run a Chrome on the folder, until Reclaim.
//
// Deprecated: only browserpool's own packages have a use for it.
func (r *Reservation) Lend() error { return r.lock.Lend(r.pool.keys) }

// Reclaim waits until the borrower, and any Chrome that it left behind, has let go of the folder.
//
// Deprecated: only browserpool's own packages have a use for it.
func (r *Reservation) Reclaim(ctx context.Context) (err error) {
	r.lock.Unlock()
	if r.lock, err = claim(ctx, r.dir, r.pool.log); err == nil {
		err = profile.Folder(r.dir).Reseal(r.pool.keys)
	}
	return err
}

// Release gives the profile back. A second call is harmless.
func (r *Reservation) Release() {
	r.release.Do(func() {
		if r.lock != nil {
			r.lock.Unlock()
		}
		p := r.pool
		p.update(func() {
			p.reserved[r.dir] = slices.DeleteFunc(p.reserved[r.dir], func(other *Reservation) bool { return other == r })
			if len(p.reserved[r.dir]) == 0 {
				delete(p.reserved, r.dir)
			}
		})
	})
}
