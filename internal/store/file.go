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
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/whole"
)

var (
	metaBucket    = []byte("meta")
	recordsBucket = []byte("records")
	formatKey     = []byte("format")
)

// InFile returns a store in a file, which is made at the first write. One process at a time can hold
// the file. Any other gets [ErrUnavailable] without waiting, and takes over when the holder has gone.
func (k Kind) InFile(path string, keys seal.Keys, log *slog.Logger) *Store {
	return k.newStore(&file{kind: k, path: path, log: log}, keys, log)
}

type file struct {
	kind   Kind
	path   string
	log    *slog.Logger
	damage atomic.Pointer[error] // once set, the file is left alone

	reading sync.RWMutex // a reader may be on pages that are free, so scrub waits for all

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
	if err := db.Close(); err != nil {
		return err
	}
	if err := os.Link(staged, f.path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return whole.Sync(filepath.Dir(f.path))
}

func checkFormat(tx *bbolt.Tx, format string) error {
	if meta := tx.Bucket(metaBucket); meta != nil && string(meta.Get(formatKey)) != format {
		return otherFormat(meta.Get(formatKey))
	}
	return nil
}

// view does not call read while nothing has been committed. It writes nothing, so it works on a full disk.
func (f *file) view(format string, read func(*bbolt.Bucket)) error {
	return f.use(false, func(db *bbolt.DB) error {
		f.reading.RLock()
		defer f.reading.RUnlock()
		return db.View(func(tx *bbolt.Tx) error {
			err := checkFormat(tx, format)
			if records := tx.Bucket(recordsBucket); err == nil && records != nil {
				read(records)
			}
			return err
		})
	})
}

func (f *file) get(_ context.Context, format string, keys []string) ([][]byte, error) {
	values := make([][]byte, len(keys))
	return values, f.view(format, func(records *bbolt.Bucket) {
		for i, key := range keys {
			values[i] = bytes.Clone(records.Get([]byte(key)))
		}
	})
}

func (f *file) scan(_ context.Context, format string, r Range) (entries []Entry, err error) {
	err = f.view(format, func(records *bbolt.Bucket) {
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

func (f *file) count(_ context.Context, format, prefix string) (n int, err error) {
	err = f.view(format, func(records *bbolt.Bucket) {
		cursor, start := records.Cursor(), []byte(prefix)
		for key, _ := cursor.Seek(start); key != nil && bytes.HasPrefix(key, start); key, _ = cursor.Next() {
			n++
		}
	})
	return n, err
}

func (f *file) commit(_ context.Context, format string, c change) error {
	var err error
	if growth := c.growth(); c.needsRoom && growth > 0 {
		err = disk.Measure(f.path).Room(growth)
	}
	if err == nil {
		err = f.use(true, func(db *bbolt.DB) error {
			return db.Update(func(tx *bbolt.Tx) error { return c.apply(tx, format) })
		})
	}
	if disk.IsFull(err) && c.needsRoom {
		return fmt.Errorf("%w: %w", f.kind.noRoom(), disk.Explain(err))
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

func (c change) apply(tx *bbolt.Tx, format string) error {
	if err := checkFormat(tx, format); err != nil {
		return err
	}
	records, err := tx.CreateBucketIfNotExists(recordsBucket)
	if err != nil {
		return err
	}
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err == nil {
		err = meta.Put(formatKey, []byte(c.format))
	}
	if err != nil {
		return err
	}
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
func (f *file) mark(_ context.Context, format string) (string, error) {
	var taken bool
	err := f.view(format, func(*bbolt.Bucket) { taken = true })
	return strconv.FormatBool(taken), err
}

// scrub overwrites the pages that are free, which keep their content until bbolt has a use for them.
func (f *file) scrub() error {
	return f.use(false, func(db *bbolt.DB) error {
		f.reading.Lock()
		defer f.reading.Unlock()
		out, err := os.OpenFile(f.path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer out.Close()
		blank := make([]byte, db.Info().PageSize)
		return db.Update(func(tx *bbolt.Tx) error { // its commit syncs the file
			for id := 0; ; id++ {
				page, err := tx.Page(id)
				if page != nil && page.Type == "free" {
					_, err = out.WriteAt(blank, int64(id)*int64(len(blank)))
				}
				if page == nil || err != nil {
					return err
				}
			}
		})
	})
}

func (f *file) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed = true; f.db == nil || f.damage.Load() != nil {
		return nil
	}
	return f.db.Close()
}
