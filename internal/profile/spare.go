package profile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Chrome 156 deletes these databases, and starts afresh, if it can't write as it opens one, or nine times in a row
// later. Its other stores only fail the write. So while a Chrome has the profile, their files have second names.
// Those are hard links: they take no space, and they show all that Chrome appends. The manifest, which lists a
// database's files, is copied instead, since Chrome would add files to it that have no second name.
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
	return s.shares(levelLock) && s.hasManifests() && !slices.ContainsFunc(s.live, func(live string) bool {
		return !slices.Equal(filesIn(live), filesIn(s.of(live)))
	})
}

func isManifest(name string) bool { return strings.HasPrefix(name, "MANIFEST-") }

// hasManifests reports whether the database is made of the same files as when they were linked. A manifest only grows.
func (s spare) hasManifests() bool {
	return s.shares("CURRENT") && !slices.ContainsFunc(filesIn(s.live[0]), func(name string) bool {
		return isManifest(name) && sizeOf(filepath.Join(s.live[0], name)) != sizeOf(filepath.Join(s.of(s.live[0]), name))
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
	// Manifests come first. Then every file that they name is there to be linked, unless they have changed meanwhile.
	for _, live := range s.live {
		if err := errors.Join(os.MkdirAll(next.of(live), 0o700), next.add(live, true), next.add(live, false)); err != nil {
			return err
		}
	}
	if !next.hasManifests() {
		return nil // the last spare is whole, and the next call tries again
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

// add takes in a live folder's manifests, or else its other files. Chrome may delete any of them meanwhile.
func (s spare) add(live string, manifests bool) error {
	for _, name := range filesIn(live) {
		from, to := filepath.Join(live, name), filepath.Join(s.of(live), name)
		var err error
		switch {
		case isManifest(name) != manifests:
		case manifests:
			var content []byte
			if content, err = os.ReadFile(from); err == nil {
				err = os.WriteFile(to, content, 0o600)
			}
		default:
			err = os.Link(from, to)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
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

// sizeOf is -1 for a file that is not there.
func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return info.Size()
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, otherErr := os.Stat(b)
	return err == nil && otherErr == nil && os.SameFile(first, second)
}
