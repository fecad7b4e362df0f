// Package video films each page of a session.
//
// The multiplexer gives it lossy WebP pictures. Each of those is a VP8 key frame, so a video is made by putting them in
// a WebM file, with no encoder. The invariant: what has been filmed is here, within bounds, whatever becomes of Chrome.
package video

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
)

const (
	// maxBytes bounds a session's videos together, and so each.
	maxBytes  = 8 << 20
	maxVideos = 50
)

// A Camera films one session.
type Camera struct {
	mu     sync.Mutex
	finish func(context.Context) // nil until a page is used
	reels  []*reel               // by when they began
	bytes  int
	gaps   gaps
}

// Film has t ask for a video of each page.
func Film(t *tap.Tap) *Camera {
	c := &Camera{}
	t.Camera = c
	return c
}

// Begin is for the multiplexer.
func (c *Camera) Begin(finish func(context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.discardLocked()
	c.finish = finish
}

// Reel is for the multiplexer.
func (c *Camera) Reel(page int) tap.Reel {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := &reel{camera: c, page: page}
	c.reels = append(c.reels, r)
	return r
}

// Finish returns the videos, and what they lack. It must be called once: when the session has
// ended and before its browser is given back, or when it has failed to start.
// If ctx has ended already, they are not wanted, and it returns none.
func (c *Camera) Finish(ctx context.Context) (files []archive.File, gaps []string) {
	wanted := ctx.Err() == nil
	c.mu.Lock()
	finish := c.finish
	c.mu.Unlock()
	if finish != nil {
		finish(ctx)
	}

	c.mu.Lock()
	reels, lacks := slices.Clone(c.reels), c.gaps
	c.discardLocked()
	c.mu.Unlock()
	if !wanted {
		return nil, nil
	}
	slices.SortFunc(reels, func(a, b *reel) int { return a.page - b.page })
	for _, r := range reels {
		if len(r.frames) == 0 {
			continue
		}
		content, err := webmOf(r.frames, r.endedAt)
		if err != nil {
			lacks.add(unreadable, r.page)
			continue
		}
		files = append(files, archive.File{
			Name: fmt.Sprintf("page-%d.webm", r.page), Type: "video/webm", Bytes: len(content),
			Page: r.page, StartedAt: r.frames[0].at, Content: content,
		})
		for _, why := range r.lacks {
			lacks.add(why, r.page)
		}
		r.frames = nil
	}
	return files, lacks.sentences()
}

func (c *Camera) discardLocked() {
	for _, r := range c.reels {
		r.closed = true
	}
	c.finish, c.reels, c.bytes, c.gaps = nil, nil, 0, gaps{}
}

// fitLocked brings the videos within their bounds. It thins them out before it gives one up.
func (c *Camera) fitLocked() {
	for c.bytes > maxBytes {
		if !c.thinLocked() {
			c.dropLocked()
		}
	}
	videos := 0
	for _, r := range c.reels {
		videos += min(len(r.frames), 1)
	}
	if videos > maxVideos {
		c.dropLocked()
	}
}

// thinLocked drops the picture that is shown for the shortest time, for its age. So the latest seconds stay whole, and
// so does whatever stood still for long. It spares each video's first and last, and reports whether there was another.
func (c *Camera) thinLocked() bool {
	var from *reel
	var index int
	var least float64
	now := time.Now()
	for _, r := range c.reels {
		for i := 1; i < len(r.frames)-1; i++ {
			at := r.frames[i].at
			if worth := float64(r.frames[i+1].at.Sub(at)) / float64(max(now.Sub(at), 1)); from == nil || worth < least {
				from, index, least = r, i, worth
			}
		}
	}
	if from == nil {
		return false
	}
	c.bytes -= from.frames[index].size()
	from.frames = slices.Delete(from.frames, index, index+1)
	from.lackLocked(thinned)
	return true
}

// dropLocked gives up the oldest video of a page that has closed, or else the oldest.
func (c *Camera) dropLocked() {
	i := slices.IndexFunc(c.reels, func(r *reel) bool { return r.closed })
	if i < 0 {
		i = slices.IndexFunc(c.reels, func(r *reel) bool { return len(r.frames) > 0 })
	}
	c.reels[i].giveUpLocked(dropped)
}
