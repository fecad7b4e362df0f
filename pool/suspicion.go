package pool

import (
	"os"
	"time"
)

const (
	// Growth below calmBytes between two measurements is noise, beside which a renderer shows its habit.
	calmBytes = 1 << 20
	habitTime = 2 * time.Second // over which that is averaged
	// A renderer that stays within twice its habit is this many times less suspect.
	habitDiscount = 16
)

// suspect puts a change in the common memory down to renderers, given the page faults of each since the last measurement.
// Data that a page hands to another process, as a Blob, a texture or an upload, passes through fresh pages of its renderer.
// But so does the garbage of a busy page, which takes them whether or not anything grows.
func (book *ledger) suspect(faults map[*renderer]int64, grown int64) {
	if book.common == 0 {
		return
	}
	elapsed := max(time.Since(book.at), time.Millisecond).Seconds()
	parts, all := map[*renderer]float64{}, 0.0
	for r, faults := range faults {
		fresh := float64(faults) * float64(os.Getpagesize())
		if grown < 0 {
			r.suspected = max(r.suspected+float64(grown)*r.suspected/float64(max(book.common-book.mainLeast, -grown)), 0)
		} else if parts[r] = min(fresh, float64(grown)); fresh <= 2*r.habit*elapsed {
			parts[r] /= habitDiscount
		}
		all += parts[r]
		if grown < calmBytes && book.renderers[r.PID] != nil { // a new one's faults are those of its start
			r.habit += (fresh/elapsed - r.habit) * min(elapsed/habitTime.Seconds(), 1)
		}
	}
	for r, part := range parts {
		if part > 0 {
			r.suspected += float64(grown) * part / all
		}
	}
}

// uncountedLocked scales a suspicion down if all of them together are more than the common memory that is not known to be some session's storage.
func (b *browser) uncountedLocked(suspected float64) int64 {
	book := &b.ledger
	var all float64
	for _, r := range book.renderers {
		all += r.suspected
	}
	counted := min(b.allStoredLocked(), book.main-book.mainLeast)
	if uncounted := float64(max(book.common-book.mainLeast-counted, 0)); all > uncounted {
		suspected *= uncounted / all
	}
	return int64(suspected)
}
