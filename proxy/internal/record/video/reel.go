package video

import (
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/tap"
)

// A reel is one page's pictures.
type reel struct {
	camera *Camera
	page   int

	// Under camera.mu.
	frames  []frame
	lacks   []lack
	endedAt time.Time
	closed  bool // it takes nothing more
}

func (r *reel) whileOpen(do func()) {
	r.camera.mu.Lock()
	defer r.camera.mu.Unlock()
	if !r.closed {
		do()
	}
}

func (r *reel) Show(at time.Time, picture []byte) {
	f, err := frameOf(at, picture)
	r.whileOpen(func() {
		if err != nil {
			r.lackLocked(unreadable)
			return
		}
		r.frames = append(r.frames, f)
		r.camera.bytes += f.size()
		r.camera.fitLocked()
	})
}

func (r *reel) Miss(why tap.Miss) { r.whileOpen(func() { r.lackLocked(missed[why]) }) }

func (r *reel) End(at time.Time) {
	r.whileOpen(func() {
		if r.endedAt, r.closed = at, true; len(r.frames) > 0 {
			return
		}
		why := undrawn
		if i := slices.IndexFunc(r.lacks, func(l lack) bool { return l == unsupported || l == crowded || l == unreadable }); i >= 0 {
			why = r.lacks[i]
		}
		r.giveUpLocked(why)
	})
}

func (r *reel) lackLocked(why lack) {
	if !slices.Contains(r.lacks, why) {
		r.lacks = append(r.lacks, why)
	}
}

// giveUpLocked leaves nothing of the reel but a gap.
func (r *reel) giveUpLocked(why lack) {
	c := r.camera
	for _, f := range r.frames {
		c.bytes -= f.size()
	}
	r.frames, r.closed = nil, true
	c.reels = slices.DeleteFunc(c.reels, func(other *reel) bool { return other == r })
	c.gaps.add(why, r.page)
}
