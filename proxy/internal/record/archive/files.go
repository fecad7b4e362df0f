package archive

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// pieceBytes is the most of a file that one call to Redis carries.
	pieceBytes = 256 << 10
	// A record waits for its files for uploadPatience from its Save, and more by their size. It waits longer for a store that is away.
	uploadPatience, patiencePerMiB = 30 * time.Second, 2 * time.Second
	outagePatience                 = 10 * time.Minute
)

var errNoRoom = errors.New("there was no room for it")

// upload stores the files of versions. When ctx ends, it passes on the rest without theirs.
func (a *Archive) upload(ctx context.Context) {
	for {
		var v *version
		select {
		case v = <-a.queue.uploads:
		case <-ctx.Done():
			select {
			case v = <-a.queue.uploads:
			default:
				return
			}
		}
		if contain.Run(a.log, func() error { a.storeFiles(ctx, v); return nil }) != nil {
			a.counts.files.Add(float64(v.loseFiles("the node failed, and its log has the cause")))
		}
		a.queue.uploaded(v)
	}
}

// storeFiles keeps those that it can, in their order, and notes why it has not kept each of the others.
func (a *Archive) storeFiles(ctx context.Context, v *version) {
	kept, taken := []File{}, size{}
	deadline := v.savedAt.Add(uploadPatience + patiencePerMiB*time.Duration(v.fileBytes)>>20)
	for _, file := range v.Files {
		need := a.sizeOf(len(file.Content), a.files.ForBucket(file.Content))
		var pieces []*results.Ref
		var err error
		for tries := 0; ; tries++ {
			pieces, err = a.storeFile(ctx, deadline, file, taken, need)
			if !errors.Is(err, store.ErrUnavailable) || time.Since(v.savedAt) > outagePatience ||
				wait.Sleep(ctx, wait.Backoff(tries, commitInterval, longestPause)) != nil {
				break
			}
			deadline = later(deadline, time.Now().Add(uploadPatience))
		}
		if err != nil {
			v.note(lostFile(file, whyNotKept(ctx, err)))
			a.counts.files.Inc()
			continue
		}
		file.Bytes, file.Content = len(file.Content), nil
		kept, v.pieces, taken = append(kept, file), append(v.pieces, pieces), taken.plus(need)
	}
	v.Files = kept
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

var errTooLarge = errors.New(tooLarge)

func whyNotKept(ctx context.Context, err error) string {
	switch {
	case errors.Is(err, errTooLarge):
		return tooLarge
	case errors.Is(err, errNoRoom), errors.Is(err, store.ErrFull):
		return "the disk or Redis was short of space"
	case ctx.Err() != nil:
		return "the node stopped before it could be stored"
	}
	return "it could not be stored in time, and the node's log has the cause"
}

// storeFile needs so much room, beside what the record's other files have taken.
func (a *Archive) storeFile(parent context.Context, deadline time.Time, file File, taken, need size) (pieces []*results.Ref, err error) {
	total := taken.plus(need)
	if !total.fits(a.bounds().over(shareOfOne)) {
		return nil, errTooLarge
	}
	if parent.Err() != nil || time.Now().After(deadline) {
		return nil, results.ErrUnavailable
	}
	ctx, cancel := context.WithDeadline(parent, deadline)
	defer cancel()
	room, err := a.room(ctx)
	if err != nil {
		return nil, err
	}
	if !total.fits(room.over(shareOfOne)) || need.Near > 0 && !a.diskHasRoom(need.Near) {
		return nil, errNoRoom
	}
	if made, err := a.makeRoom(ctx, room, total); err != nil {
		return nil, err
	} else if !made {
		return nil, errNoRoom
	}

	step := max(len(file.Content), 1)
	if a.cfg.Redis != nil && !a.files.ForBucket(file.Content) {
		step = pieceBytes
	}
	for piece := range slices.Chunk(file.Content, step) {
		ref, err := a.files.Put(ctx, "", piece)
		if err != nil {
			// If this fails too, they go as unclaimed.
			_ = a.store.Update(ctx, func(tx *store.Tx) error { results.Drop(tx, pieces...); return nil })
			return nil, err
		}
		pieces = append(pieces, ref)
	}
	return pieces, nil
}

// A content is a stored file. It fetches nothing before the offset that is read.
type content struct {
	ctx    context.Context
	files  *results.Results
	pieces []*results.Ref
	bytes  int
	offset int // of the next Read

	piece    io.ReadCloser // nil if none is open
	pieceAt  int           // the offset in the file that it has come to
	pieceEnd int
}

func (a *Archive) open(ctx context.Context, pieces []*results.Ref) *content {
	c := &content{ctx: ctx, files: a.files, pieces: pieces}
	for _, ref := range pieces {
		c.bytes += ref.Bytes
	}
	return c
}

// openAt opens the piece that has an offset, if any has.
func (c *content) openAt(offset int) (err error) {
	c.Close()
	c.pieceAt, c.pieceEnd = offset, 0
	for _, ref := range c.pieces {
		start := c.pieceEnd
		if c.pieceEnd += ref.Bytes; offset < c.pieceEnd {
			c.piece, err = c.files.OpenAt(c.ctx, *ref, offset-start)
			break
		}
	}
	return err
}

func (c *content) Read(into []byte) (int, error) {
	if c.offset >= c.bytes {
		return 0, io.EOF
	}
	if c.piece == nil || c.pieceAt != c.offset || c.offset >= c.pieceEnd {
		if err := c.openAt(c.offset); err != nil {
			return 0, err
		}
	}
	n, err := c.piece.Read(into)
	if c.offset, c.pieceAt = c.offset+n, c.pieceAt+n; errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (c *content) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += int64(c.offset)
	case io.SeekEnd:
		offset += int64(c.bytes)
	}
	if offset < 0 {
		return 0, errors.New("seek before the start of a file")
	}
	c.offset = int(offset)
	return offset, nil
}

func (c *content) Close() {
	if c.piece != nil {
		c.piece.Close()
		c.piece = nil
	}
}
