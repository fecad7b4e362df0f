package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/browserpool/browserpool/pool/internal/chrome"
)

// A ledger says whose the processes of one browser are. The pool's mu guards it.
//
// A renderer belongs to the session whose pages it runs. The other processes work for all sessions: their CPU
// is charged by time, and of their memory only what Chrome can name, such as Blobs, is in a session's figure.
type ledger struct {
	at        time.Time // of the last measurement
	renderers map[int]*renderer
	charged   time.Duration // of the browser's CPU
	common    int64         // the memory of all but the renderers

	// The memory of the main process: now, at the measurement before, at its least, and when storage was last counted.
	main, mainBefore, mainLeast, mainCounted int64

	reliefs  []relief
	relieved bool // a holder has been ended since the browser passed its ceiling
}

type renderer struct {
	chrome.ProcessUsage
	owners []*Lease // none while unknown; several only on a profile
	// suspected is its likely part in the growth of the common memory. It is an estimate, and serves only to find the heaviest.
	suspected float64
	habit     float64 // the bytes of fresh memory that it takes in a second while the common memory is not growing
	killed    bool
}

// An account is what one session has used.
type account struct {
	startedAt time.Time
	chargedTo time.Time // zero until the session starts
	leftAt    time.Time
	cpu       time.Duration // of its renderers
	stored    int64         // bytes in the main process
	known     bool          // its renderers have been found
	surveying bool
	recount   bool // stored may be out of date
	reclaimed bool // it has been a relief
}

// Usage returns the memory that the session holds and the CPU that its renderers have used.
// known is false in its first second or two, and wherever browsers are not measured.
func (l *Lease) Usage() (memory int64, cpu time.Duration, known bool) {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	return l.browser.memoryLocked(l), l.account.cpu, l.account.known
}

// enterLocked takes a measurement into the ledger, and charges the sessions for the time since the last.
func (b *browser) enterLocked(usage chrome.Usage) {
	book := &b.ledger
	renderers, own := map[int]*renderer{}, map[*Lease]time.Duration{}
	faults, common := map[*renderer]int64{}, usage.Memory
	for _, process := range usage.Processes {
		if process.Role == chrome.Main {
			book.main, book.mainBefore = process.Memory, book.main
			if book.mainLeast == 0 || book.main < book.mainLeast {
				book.mainLeast = book.main
			}
		}
		if process.Role != chrome.Renderer {
			continue
		}
		r := book.renderers[process.PID]
		if r == nil {
			r = &renderer{}
		}
		for _, l := range r.owners {
			used := max(process.CPU-r.CPU, 0) / time.Duration(len(r.owners))
			own[l] += used
			l.account.cpu += used
		}
		faults[r] = max(process.Faults-r.Faults, 0)
		common -= process.Memory
		r.ProcessUsage, renderers[process.PID] = process, r
	}

	book.suspect(faults, common-book.common)
	book.renderers, book.common, book.at = renderers, common, time.Now()

	// A process that is collected during a measurement is missed by it, so the sum can fall for a moment.
	spent := max(usage.CPU-book.charged, 0)
	book.charged += spent
	b.chargeLocked(spent, own)
}

// chargeLocked gives each session its own part of the CPU that the browser has spent, and shares out the rest by time.
func (b *browser) chargeLocked(spent time.Duration, own map[*Lease]time.Duration) {
	now := time.Now()
	lasted := map[*Lease]time.Duration{}
	var allLasted time.Duration
	for _, l := range b.recentLocked() {
		a, until := &l.account, now
		if !a.leftAt.IsZero() {
			until = a.leftAt
		}
		if !a.chargedTo.IsZero() && l.charge != nil && until.After(a.chargedTo) {
			lasted[l], a.chargedTo = until.Sub(a.chargedTo), until
			allLasted, spent = allLasted+lasted[l], spent-own[l]
		}
	}
	for l, lasted := range lasted {
		l.charge(own[l]+time.Duration(float64(max(spent, 0))*float64(lasted)/float64(allLasted)), lasted)
	}
	b.departed = slices.DeleteFunc(b.departed, func(l *Lease) bool { return now.Sub(l.account.leftAt) > lastMoments })
}

// recentLocked returns the browser's sessions, with those that left it a moment ago.
func (b *browser) recentLocked() []*Lease {
	return slices.Concat(slices.Collect(maps.Keys(b.leases)), b.departed)
}

// departLocked takes a session out of the browser. Its renderers stay its own until they have gone, except on a profile.
func (b *browser) departLocked(l *Lease) {
	delete(b.leases, l)
	l.account.leftAt, b.departed = time.Now(), append(b.departed, l)
	if b.profile != nil {
		for _, r := range b.ledger.renderers {
			r.owners = slices.DeleteFunc(r.owners, func(owner *Lease) bool { return owner == l })
		}
	}
}

// claimLocked makes a renderer the session's, with the CPU that it has used so far.
func (r *renderer) claimLocked(l *Lease, alreadyUsed bool) {
	if slices.Contains(r.owners, l) {
		return
	}
	if r.owners = append(r.owners, l); !alreadyUsed {
		l.account.cpu += r.CPU
	}
}

// partsLocked adds up a session's parts of its renderers.
func (b *browser) partsLocked(l *Lease) (memory, suspected int64) {
	for _, r := range b.ledger.renderers {
		if slices.Contains(r.owners, l) {
			memory += r.Memory / int64(len(r.owners))
			suspected += int64(r.suspected) / int64(len(r.owners))
		}
	}
	return memory, suspected
}

// storedLocked is the session's storage, scaled down if all sessions' together are more than the
// main process has grown by. Blobs may share their bytes, and Chrome may have moved some to disk.
func (b *browser) storedLocked(l *Lease) int64 {
	if all, grown := b.allStoredLocked(), b.ledger.main-b.ledger.mainLeast; all > grown {
		return int64(float64(l.account.stored) * float64(grown) / float64(all))
	}
	return l.account.stored
}

func (b *browser) allStoredLocked() (all int64) {
	for l := range b.leases {
		all += l.account.stored
	}
	return all
}

// memoryLocked is what the session is known to hold.
func (b *browser) memoryLocked(l *Lease) int64 {
	memory, _ := b.partsLocked(l)
	return memory + b.storedLocked(l)
}

// weightLocked is the best guess at what the session's end would free.
func (b *browser) weightLocked(l *Lease) int64 {
	memory, suspected := b.partsLocked(l)
	return memory + b.storedLocked(l) + b.uncountedLocked(float64(suspected))
}
