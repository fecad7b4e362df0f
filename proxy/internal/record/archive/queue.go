package archive

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// The queue has at most so many records, those of running sessions included, so many bytes of them, and so many of their files.
const maxQueued, maxQueuedBytes, maxQueuedFileBytes = 10_000, 64 << 20, 256 << 20

// A version is what one Save was given. Whoever has taken it from the queue may change it.
type version struct {
	Record
	savedAt time.Time
	pieces  [][]*results.Ref // of each file, once they are stored
	packed  *packed          // once the writer has had it

	// These are the queue's.
	bytes, fileBytes int
}

func newVersion(r Record) *version {
	const fixed, perNote = 1000, 120
	v := &version{Record: r, savedAt: time.Now(), bytes: fixed + len(r.Message)}
	for _, text := range slices.Concat(r.Labels, r.Gaps) {
		v.bytes += len(text)
	}
	for _, note := range r.Timeline {
		v.bytes += perNote + len(note.URL) + len(note.Method) + len(note.Text)
	}
	for _, file := range r.Files {
		v.fileBytes += len(file.Content)
	}
	return v
}

// note adds a gap. The slice that Save was given may be that of other versions too.
func (v *version) note(gap string) { v.Gaps = append(slices.Clip(v.Gaps), gap) }

// loseFiles returns how many there were.
func (v *version) loseFiles(why string) int {
	files := v.Files
	for _, file := range files {
		v.note(lostFile(file, why))
	}
	v.Files, v.pieces, v.packed = []File{}, nil, nil
	return len(files)
}

func lostFile(file File, why string) string { return file.Name + " was not kept: " + why + "." }

// bare returns a record without its timeline, and with a gap that says why.
func bare(r Record, gap string) Record {
	r.Timeline, r.Gaps = []tap.Note{}, append(slices.Clip(r.Gaps), gap)
	if r.Files == nil {
		r.Files = []File{}
	}
	return r
}

// A slot is a record's, from its first version until its last has been written. So there is always room for the last.
type slot struct {
	key       session.Key
	ended     bool
	latest    *version // nil once it has been written
	uploading bool     // its files are not yet stored
	ready     bool     // it is in the writer's line
}

// A queue holds the latest version of each record until it has been written.
type queue struct {
	work    chan struct{} // a hint to the writer that something is ready
	hurry   chan struct{} // and that somebody waits for it
	uploads chan *version

	mu               sync.Mutex
	slots            map[string]*slot
	line             []*slot
	bytes, fileBytes int
	uploading        int
	failing          bool // the writer's last commit failed
	closed           bool
	progress         chan struct{} // closed at the next change that anybody waits for; nil while nobody does
}

func newQueue() *queue {
	return &queue{work: make(chan struct{}, 1), hurry: make(chan struct{}, 1), uploads: make(chan *version, maxQueued), slots: map[string]*slot{}}
}

func hint(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// add returns why it has dropped a record, if it has, and how many of its files.
func (q *queue) add(v *version) (dropped string, files int) {
	const behind = "the node had too much waiting to be stored"
	q.mu.Lock()
	defer q.mu.Unlock()
	s, ended := q.slots[v.ID], v.State != Running
	switch {
	case s != nil && s.ended:
		return "", 0
	case q.closed || s == nil && len(q.slots) >= maxQueued:
		if !ended {
			return "", 0 // a later version may find room
		}
		if s == nil && !q.closed {
			return dropQueueFull, len(v.Files)
		}
		return dropStopping, len(v.Files)
	case s == nil:
		s = &slot{key: session.Key{Tenant: v.Tenant, Name: v.Name}}
		q.slots[v.ID] = s
	case s.latest != nil:
		q.bytes -= s.latest.bytes
	}
	if q.bytes+v.bytes > maxQueuedBytes && len(v.Timeline) > 0 {
		*v = *newVersion(bare(v.Record, "The timeline was not kept: "+behind+"."))
	}
	if q.fileBytes+v.fileBytes > maxQueuedFileBytes {
		files, v.fileBytes = v.loseFiles(behind), 0
	}
	q.bytes, q.fileBytes = q.bytes+v.bytes, q.fileBytes+v.fileBytes
	s.latest, s.ended, s.uploading = v, ended, len(v.Files) > 0
	if s.uploading {
		q.uploading++
		q.uploads <- v // it has room for one of each slot
	} else {
		q.lineUpLocked(s)
	}
	return "", files
}

func (q *queue) lineUpLocked(s *slot) {
	if !s.ready {
		s.ready, q.line = true, append(q.line, s)
	}
	hint(q.work)
}

// uploaded passes a version on to the writer.
func (q *queue) uploaded(v *version) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.slots[v.ID]
	s.uploading, q.uploading, q.fileBytes = false, q.uploading-1, q.fileBytes-v.fileBytes
	q.lineUpLocked(s)
	q.progressLocked()
}

// take returns a batch that has about so many bytes at most, with its files. The caller passes it to finish.
func (q *queue) take(maxBytes int64) (batch []*version, more bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var bytes, fileBytes int
	for len(q.line) > 0 && len(batch) < maxBatch && bytes < maxBatchBytes && (batch == nil || int64(bytes+fileBytes) < maxBytes) {
		s := q.line[0]
		q.line[0], q.line, s.ready = nil, q.line[1:], false
		if !s.uploading {
			batch, bytes, fileBytes = append(batch, s.latest), bytes+s.latest.bytes, fileBytes+s.latest.fileBytes
		}
	}
	return batch, len(q.line) > 0
}

// finish forgets a batch, or has it taken again if it failed.
func (q *queue) finish(batch []*version, failed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, v := range batch {
		switch s := q.slots[v.ID]; {
		case s.latest != v:
		case failed:
			q.lineUpLocked(s)
		default:
			if s.latest, q.bytes = nil, q.bytes-v.bytes; s.ended {
				delete(q.slots, v.ID)
			}
		}
	}
	q.failing = failed
	q.progressLocked()
}

func (q *queue) progressLocked() {
	if q.progress != nil {
		close(q.progress)
		q.progress = nil
	}
}

// await hurries the writer until a condition holds, which it checks under the lock. It gives up on a store that is failing.
func (q *queue) await(ctx context.Context, patience time.Duration, holdsLocked func() bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		q.mu.Lock()
		done := q.failing || holdsLocked()
		if !done && q.progress == nil {
			q.progress = make(chan struct{})
		}
		progress := q.progress
		q.mu.Unlock()
		if done {
			return
		}
		hint(q.hurry)
		select {
		case <-progress:
		case <-ctx.Done():
			return
		}
	}
}

func (q *queue) hasNoUploadLocked() bool { return q.uploading == 0 }

// pending returns a record's slot as it is now, or nil.
func (q *queue) pending(id string) *slot {
	q.mu.Lock()
	defer q.mu.Unlock()
	if s := q.slots[id]; s != nil {
		return new(*s)
	}
	return nil
}

// flush waits until what is ready now has been written or replaced.
func (q *queue) flush(ctx context.Context, patience time.Duration) {
	waiting := map[*slot]*version{}
	q.mu.Lock()
	for _, s := range q.slots {
		if s.latest != nil && !s.uploading {
			waiting[s] = s.latest
		}
	}
	q.mu.Unlock()
	q.await(ctx, patience, func() bool {
		for s, v := range waiting {
			if s.latest == v || s.ready {
				return false
			}
		}
		return true
	})
}

// close takes no more versions.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
}

// unwritten counts the records whose last version is still here.
func (q *queue) unwritten() (n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, s := range q.slots {
		if s.ended {
			n++
		}
	}
	return n
}
