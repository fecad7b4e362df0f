// Package folder keeps a session's files within a quota. What is uploaded passes
// through it, and what Chrome downloads is reported to it, so it never walks its files.
package folder

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/disk"
)

// docs/files.md states these.
const (
	maxEntries   = 10_000 // files and the folders that they are in
	maxNameBytes = 768
	maxPartBytes = 255
)

// The kinds of refusal. A file that is not there is [fs.ErrNotExist].
var (
	ErrBadName = errors.New("cannot be a file's name")
	ErrFull    = errors.New("the session's folder is full")
	ErrClosed  = errors.New("the session has ended")
)

// A File is one that has arrived whole.
type File struct {
	Name  string `json:"name"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// A Folder is made on disk when it is first written to. Its owner removes it, after Close.
type Folder struct {
	dir   string
	quota int64

	// disk is held while names on disk change, and is taken before mu.
	disk sync.Mutex

	mu       sync.Mutex // never held during a wait for the disk
	closed   bool       // set under both locks
	files    map[string]int64
	parents  map[string]struct{}
	arriving map[string]int64 // by a download's id or an upload's temporary path
	used     int64
}

// New returns an empty Folder at dir that holds up to quota bytes, or any number if that is zero.
func New(dir string, quota int64) *Folder {
	return &Folder{dir: dir, quota: quota, files: map[string]int64{}, parents: map[string]struct{}{}, arriving: map[string]int64{}}
}

// CheckName allows a relative path with / between its parts, none of which is empty, "." or "..".
func CheckName(name string) error {
	tooLong := func(part string) bool { return len(part) > maxPartBytes }
	if !fs.ValidPath(name) || name == "." || strings.ContainsRune(name, 0) || len(name) > maxNameBytes || slices.ContainsFunc(strings.Split(name, "/"), tooLong) {
		return fmt.Errorf("%.200q %w; use a relative path such as a.csv or in/a.csv, in up to %d bytes of UTF-8 and %d for each part", name, ErrBadName, maxNameBytes, maxPartBytes)
	}
	return nil
}

// Put stores content under name, in place of any file of that name. After an error nothing has changed.
// size is the content's length, or -1 if that is unknown. A zero modified means now.
func (f *Folder) Put(name string, content io.Reader, size int64, modified time.Time) (File, error) {
	if err := CheckName(name); err != nil {
		return File{}, err
	}
	temporary, err := f.createTemporary()
	if err != nil {
		return File{}, err
	}
	defer os.Remove(temporary.Name())
	defer f.Abandon(temporary.Name())
	defer temporary.Close()
	if err := f.Reserve(temporary.Name(), size); err != nil {
		return File{}, err
	}
	if err := disk.Measure(f.dir).Room(size); err != nil {
		return File{}, err
	}
	if size, err = io.Copy(disk.Within(f.dir, &meter{folder: f, file: temporary}), content); err != nil {
		return File{}, err
	}
	if err := errors.Join(temporary.Close(), os.Chtimes(temporary.Name(), modified, modified)); err != nil {
		return File{}, err
	}

	f.disk.Lock()
	defer f.disk.Unlock()
	if err := f.checkPlace(name); err != nil {
		return File{}, err
	}
	file := f.file(name, size)
	if err := os.MkdirAll(filepath.Dir(file.Path), 0o700); err != nil {
		return File{}, err
	}
	if err := os.Rename(temporary.Name(), file.Path); err != nil { //nolint:forbidigo // only making and moving it hold the lock
		return File{}, err
	}
	f.add(temporary.Name(), name, size)
	return file, nil
}

func (f *Folder) createTemporary() (*os.File, error) {
	f.disk.Lock()
	defer f.disk.Unlock()
	if f.closed {
		return nil, ErrClosed
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(f.dir, ".arriving-")
}

// A meter reserves room for what is written, before it is.
type meter struct {
	folder  *Folder
	file    *os.File
	written int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.written += int64(len(p))
	if err := m.folder.Reserve(m.file.Name(), m.written); err != nil {
		return 0, err
	}
	return m.file.Write(p)
}

// Reserve makes the room held for an arriving file at least size. Keep or Abandon gives it up.
// Neither it nor Abandon ever waits for the disk.
func (f *Folder) Reserve(id string, size int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	held, known := f.arriving[id]
	more := max(size-held, 0)
	switch {
	case f.closed:
		return ErrClosed
	case f.quota > 0 && more > f.quota-f.used:
		return fmt.Errorf("%w: it holds %d bytes, and the file needs %d or more of the %d left; delete some files, or raise --session-quota",
			ErrFull, f.quota, size, f.quota-f.used+held)
	case !known && len(f.files)+len(f.parents)+len(f.arriving) >= maxEntries:
		return fmt.Errorf("%w: it holds %d files and folders; delete some", ErrFull, maxEntries)
	}
	f.arriving[id] = held + more
	f.used += more
	return nil
}

// Reserved is the room held for an arriving file.
func (f *Folder) Reserved(id string) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.arriving[id]
}

// Keep counts a file that another program has finished writing. If there is no room, it removes the file.
func (f *Folder) Keep(id, name string, size int64) error {
	f.disk.Lock()
	defer f.disk.Unlock()
	if err := cmp.Or(f.Reserve(id, size), disk.Measure(f.dir).Room(0)); err != nil {
		f.Abandon(id)
		f.forget(name)
		return errors.Join(err, os.Remove(f.file(name, size).Path))
	}
	f.add(id, name, size)
	return nil
}

// Abandon gives up the room reserved under id, if any.
func (f *Folder) Abandon(id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.abandonLocked(id)
}

func (f *Folder) abandonLocked(id string) {
	f.used -= f.arriving[id]
	delete(f.arriving, id)
}

func (f *Folder) checkPlace(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return ErrClosed
	}
	if _, taken := f.parents[name]; taken {
		return fmt.Errorf("%.200q %w, since it is a folder's; delete that, or choose another", name, ErrBadName)
	}
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		if _, taken := f.files[parent]; taken {
			return fmt.Errorf("%.200q %w, since %.200q is a file; delete that, or choose another", name, ErrBadName, parent)
		}
	}
	return nil
}

func (f *Folder) add(id, name string, size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.abandonLocked(id)
	f.forgetLocked(name)
	f.files[name] = size
	f.used += size
	for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
		f.parents[parent] = struct{}{}
	}
}

func (f *Folder) forgetLocked(name string) {
	f.used -= f.files[name]
	delete(f.files, name)
}

func (f *Folder) file(name string, size int64) File {
	return File{name, filepath.Join(f.dir, filepath.FromSlash(name)), size}
}

// Open opens a file for reading. A download that is still arriving is not there yet.
func (f *Folder) Open(name string) (*os.File, error) {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	_, ok := f.files[name]
	f.mu.Unlock()
	if !ok {
		return nil, fs.ErrNotExist
	}
	return os.Open(f.file(name, 0).Path)
}

// List returns the files in the order of their names.
func (f *Folder) List() []File {
	f.mu.Lock()
	defer f.mu.Unlock()
	list := []File{}
	for _, name := range slices.Sorted(maps.Keys(f.files)) {
		list = append(list, f.file(name, f.files[name]))
	}
	return list
}

// Remove removes a file, or a folder with all that is in it.
func (f *Folder) Remove(name string) error {
	f.disk.Lock()
	defer f.disk.Unlock()
	if !f.forget(name) {
		return fs.ErrNotExist
	}
	return os.RemoveAll(f.file(name, 0).Path)
}

// forget takes a file or a folder out of the count, and reports whether there was one.
func (f *Folder) forget(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, isFile := f.files[name]; isFile {
		f.forgetLocked(name)
	} else if _, isFolder := f.parents[name]; isFolder {
		inside := func(other string) bool { return strings.HasPrefix(other+"/", name+"/") }
		maps.DeleteFunc(f.parents, func(other string, _ struct{}) bool { return inside(other) })
		for other := range f.files {
			if inside(other) {
				f.forgetLocked(other)
			}
		}
	} else {
		return false
	}
	return true
}

// Close makes sure that nothing more is created.
func (f *Folder) Close() {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
}
