package profile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Chrome 156 deletes these databases, and starts afresh, if it can't write as it opens one, or nine times in a row
// later. Its other stores only fail the write. So while a Chrome has the profile, their files have second names.
// Those are hard links: they take no space, and they show all that Chrome appends.
//
// Each database is a LevelDB, followed by any folders that Chrome deletes with it.
var fragile = map[string][]string{
	"local-storage":   {"Default/Local Storage/leveldb"},
	"service-workers": {"Default/Service Worker/Database", "Default/Service Worker/ScriptCache"},
}

const (
	sparesFolder = "browserpool-spares"
	// levelLock is a file that lasts exactly as long as its database.
	levelLock = "LOCK"
)

// A spare is the second names of one database.
type spare struct {
	dir  string
	live []string
}

func (f Folder) spares() (spares []spare) {
	for name, folders := range fragile {
		s := spare{dir: filepath.Join(string(f), sparesFolder, name)}
		for _, folder := range folders {
			s.live = append(s.live, filepath.Join(string(f), folder))
		}
		spares = append(spares, s)
	}
	return spares
}

// of is where a live folder's files have their second names.
func (s spare) of(live string) string { return filepath.Join(s.dir, filepath.Base(live)) }

// KeepSpares brings the second names up to date. It takes a database that Chrome has begun afresh
// for the right one, so call it only while the disk has room. Calls must take turns.
func (f Folder) KeepSpares() (err error) {
	for _, s := range f.spares() {
		if _, missing := os.Stat(filepath.Join(s.live[0], levelLock)); missing == nil && !s.isCurrent() {
			err = errors.Join(err, s.renew())
		}
	}
	return err
}

func (s spare) isCurrent() bool {
	return s.shares(levelLock) && s.shares("CURRENT") && !slices.ContainsFunc(s.live, func(live string) bool {
		return !slices.Equal(filesIn(live), filesIn(s.of(live)))
	})
}

func (s spare) shares(name string) bool {
	return sameFile(filepath.Join(s.live[0], name), filepath.Join(s.of(s.live[0]), name))
}

func (s spare) renew() error {
	next := spare{s.dir + "+next", s.live}
	if err := os.RemoveAll(next.dir); err != nil {
		return err
	}
	for _, live := range s.live {
		if err := os.MkdirAll(next.of(live), 0o700); err != nil {
			return err
		}
		for _, name := range filesIn(live) {
			if err := os.Link(filepath.Join(live, name), filepath.Join(next.of(live), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	// The lock has a third name, by which a copy of the data folder is told from the folder itself.
	if err := os.Link(filepath.Join(next.of(s.live[0]), levelLock), filepath.Join(next.dir, levelLock)); err != nil {
		return err
	}
	if err := s.remove(); err != nil {
		return err
	}
	return os.Rename(next.dir, s.dir)
}

// remove begins with the name without which the rest is never used.
func (s spare) remove() error {
	if err := os.RemoveAll(filepath.Join(s.dir, levelLock)); err != nil {
		return err
	}
	return os.RemoveAll(s.dir)
}

// Mend puts back the databases that Chrome has deleted, names them, and removes the spares. It needs no free space, and
// carries on from where an earlier call was cut off. The caller holds the lock, and no Chrome has the folder.
func (f Folder) Mend() (mended []string, err error) {
	for _, s := range f.spares() {
		if sameFile(filepath.Join(s.dir, levelLock), filepath.Join(s.of(s.live[0]), levelLock)) && !s.shares(levelLock) {
			if err := s.putBack(); err != nil {
				return mended, err
			}
			mended = append(mended, filepath.Base(s.dir))
		}
		if err := s.remove(); err != nil {
			return mended, err
		}
	}
	slices.Sort(mended)
	return mended, os.RemoveAll(filepath.Join(string(f), sparesFolder))
}

func (s spare) putBack() error {
	for _, live := range slices.Backward(s.live) {
		if _, err := os.Stat(s.of(live)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := errors.Join(os.RemoveAll(live), os.MkdirAll(filepath.Dir(live), 0o700)); err != nil {
			return err
		}
		if err := os.Rename(s.of(live), live); err != nil {
			return err
		}
	}
	return nil
}

// filesIn lists a folder's own files, in order. One that is not there has none.
func filesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
