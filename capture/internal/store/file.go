package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/whole"
)

var (
	metaBucket    = []byte("meta")
	recordsBucket = []byte("records")
	formatKey     = []byte("format")
)

// InFile returns a store in a file, which is made at the first write. One process at a time can hold
// the file. Any other gets [ErrUnavailable] without waiting, and takes over when the holder has gone.
func InFile(path string, log *slog.Logger) *Store { return newStore(&file{path: path, log: log}, log) }

type file struct {
	path   string
	log    *slog.Logger
	damage atomic.Pointer[error] // once set, the file is left alone

	mu     sync.Mutex
	db     *bbolt.DB
	closed bool
}

// use calls do with the file, unless there is none and it may not create one. bbolt trusts what it
// reads: it meets a damaged file with a panic or a fault in its mapping, and may keep its locks after that.
func (f *file) use(create bool, do func(*bbolt.DB) error) error {
	if damage := f.damage.Load(); damage != nil {
		return *damage
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	err := contain.Call(func() error {
		db, err := f.open(create)
		if db == nil {
			return err
		}
		return do(db)
	})
	if contain.Report(f.log, err) {
		err = fmt.Errorf("%s is damaged; stop the node, and restore the file or remove it", filepath.Base(f.path))
		f.damage.Store(&err)
	}
	return err
}

// open returns nil, unless it may create the file, while there is none.
func (f *file) open(create bool) (*bbolt.DB, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errors.New("this node is stopping")
	}
	if f.db != nil {
		return f.db, nil
	}
	if _, err := os.Stat(f.path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, nil
		}
		if err := f.create(); err != nil {
			return nil, fmt.Errorf("make %s: %w", f.path, err)
		}
	}
	db, err := bbolt.Open(f.path, 0o600, &bbolt.Options{Timeout: time.Nanosecond, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errors.New("another node with the same --data-dir holds them; use that node, give this one a folder of its own, or give both --redis")
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", f.path, err)
	}
	// A file that is ready opens with no write, so also on a full disk.
	var ready bool
	err = db.View(func(tx *bbolt.Tx) error {
		meta := tx.Bucket(metaBucket)
		ready = meta != nil && string(meta.Get(formatKey)) == strconv.Itoa(format) && tx.Bucket(recordsBucket) != nil
		return nil
	})
	if err == nil && !ready {
		err = db.Update(prepare)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	f.db = db
	return db, nil
}

// create makes the file under another name. bbolt can never open one whose first write was cut short.
func (f *file) create() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	staged := f.path + "+" + NewID()
	defer os.Remove(staged)
	db, err := bbolt.Open(staged, 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(prepare), db.Close()); err != nil {
		return err
	}
	if err := os.Link(staged, f.path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return whole.Sync(filepath.Dir(f.path))
}

func prepare(tx *bbolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	if found := meta.Get(formatKey); found != nil && string(found) != strconv.Itoa(format) {
		return newerFormat(string(found))
	}
	if _, err := tx.CreateBucketIfNotExists(recordsBucket); err != nil {
		return err
	}
	return meta.Put(formatKey, []byte(strconv.Itoa(format)))
}

// view does not call read while there is no file.
func (f *file) view(read func(*bbolt.Bucket)) error {
	return f.use(false, func(db *bbolt.DB) error {
		return db.View(func(tx *bbolt.Tx) error {
			read(tx.Bucket(recordsBucket))
			return nil
		})
	})
}

func (f *file) get(_ context.Context, keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	return values, f.view(func(records *bbolt.Bucket) {
		for i, key := range keys {
			values[i] = bytes.Clone(records.Get([]byte(key)))
		}
	})
}

func (f *file) scan(_ context.Context, r Range) (entries []Entry, err error) {
	err = f.view(func(records *bbolt.Bucket) {
		cursor := records.Cursor()
		key, value := cursor.Seek([]byte(r.start()))
		step := cursor.Next
		if r.Reverse {
			step = cursor.Prev
		}
		switch {
		case r.Reverse && key == nil:
			key, value = cursor.Last()
		case r.Reverse || string(key) == r.After:
			key, value = step()
		}
		for ; key != nil && r.holds(string(key)) && (r.Limit == 0 || len(entries) < r.Limit); key, value = step() {
			entries = append(entries, Entry{string(key), bytes.Clone(value)})
		}
	})
	return entries, err
}

func (r Range) holds(key string) bool {
	return strings.HasPrefix(key, r.Prefix) && (r.Before == "" || key < r.Before)
}

// start is where a scan begins.
func (r Range) start() string {
	switch {
	case r.After != "":
		return r.After
	case r.Reverse:
		return r.Prefix + Last
	default:
		return r.Prefix
	}
}

func (f *file) count(_ context.Context, prefix string) (n int, err error) {
	err = f.view(func(records *bbolt.Bucket) {
		cursor, start := records.Cursor(), []byte(prefix)
		for key, _ := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, _ = cursor.Next() {
			n++
		}
	})
	return n, err
}

func (f *file) commit(_ context.Context, c change) error {
	var err error
	if growth := c.growth(); c.needsRoom && growth > 0 {
		err = disk.Measure(f.path).Room(growth)
	}
	if err == nil {
		err = f.use(true, func(db *bbolt.DB) error { return db.Update(c.apply) })
	}
	if disk.IsFull(err) && c.needsRoom {
		return fmt.Errorf("%w: %w", ErrFull, disk.Explain(err))
	}
	return err
}

// growth is about how many bytes the change adds.
func (c change) growth() (bytes int64) {
	for key, value := range c.written {
		bytes += int64(len(value) - len(c.read[key]))
	}
	return bytes
}

func (c change) apply(tx *bbolt.Tx) (err error) {
	records := tx.Bucket(recordsBucket)
	for key, value := range c.read {
		if !bytes.Equal(records.Get([]byte(key)), value) {
			return errConflict
		}
	}
	// bbolt splits no page before the commit, so keys out of order would take quadratic time.
	for _, key := range slices.Sorted(maps.Keys(c.written)) {
		if value := c.written[key]; value == nil {
			err = records.Delete([]byte(key))
		} else {
			err = records.Put([]byte(key), value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// mark changes only when this process takes the file, since no other can write after that.
func (f *file) mark(context.Context) (string, error) {
	var taken bool
	err := f.use(false, func(*bbolt.DB) error { taken = true; return nil })
	return strconv.FormatBool(taken), err
}

func (f *file) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.db == nil || f.damage.Load() != nil {
		return nil
	}
	return f.db.Close()
}
