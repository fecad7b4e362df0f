// Package profile keeps profiles on disk: their folders, locks, saved cookies and archives.
//
// A profile's folder is a Chrome's user-data-dir. Whoever reads or changes one
// holds its [Lock].
package profile

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/internal/whole"
)

// layout names the folder under which the profiles lie, and is the version of its layout.
const layout = "v1"

var name = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$`)

// ParseName returns a profile's name in lower case, since some file systems know no other.
// An error says what a name must be.
func ParseName(text string) (string, error) {
	if !name.MatchString(text) {
		return "", errors.New("1 to 64 letters, digits and _.@- that begin with a letter, a digit or _")
	}
	return strings.ToLower(text), nil
}

// A Key stands for one of a tenant's profiles. It is its folder's path within a store.
type Key string

// KeyOf takes a name from ParseName.
func KeyOf(tenant, name string) Key { return Key(digest(tenant) + "/" + name) }

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// Name is the profile's name.
func (k Key) Name() string { return path.Base(string(k)) }

// Of reports whether the profile is the tenant's.
func (k Key) Of(tenant string) bool { return k == KeyOf(tenant, k.Name()) }

// A Store is the profiles in one data folder, which several processes may share.
type Store struct {
	root string
	// Home names the store for as long as its folder lasts.
	Home string
}

// Open makes the store if there is none.
func Open(dataDir string) (*Store, error) {
	s, err := open(filepath.Join(dataDir, "profiles"))
	if err != nil {
		return nil, fmt.Errorf("cannot keep profiles in %s: %w", dataDir, err)
	}
	s.settleAll()
	return s, nil
}

func open(root string) (*Store, error) {
	layouts, _ := fs.Glob(os.DirFS(root), "v[0-9]*")
	for _, other := range layouts {
		if other != layout {
			return nil, fmt.Errorf("%s is from a later release; run that release", filepath.Join(root, other))
		}
	}
	root, err := filepath.Abs(filepath.Join(root, layout))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	// A Chrome is recognised by its folder's path, so every process must spell it alike.
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	file := filepath.Join(root, "home")
	home, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		// Of two that start together, the first to finish its file names the home.
		err = whole.File{Path: file, Sync: true, Once: true}.Write(strings.NewReader(rand.Text()))
		if err == nil || errors.Is(err, fs.ErrExist) {
			home, err = os.ReadFile(file)
		}
	}
	return &Store{root, strings.TrimSpace(string(home))}, err
}

// Folder is where a profile is, or would be.
func (s *Store) Folder(key Key) Folder { return Folder(filepath.Join(s.root, string(key))) }

// Keys lists the profiles of every tenant, in order.
func (s *Store) Keys() []Key { return s.keys("*") }

// KeysOf lists one tenant's.
func (s *Store) KeysOf(tenant string) []Key { return s.keys(digest(tenant)) }

func (s *Store) keys(tenants string) []Key {
	paths, _ := fs.Glob(os.DirFS(s.root), tenants+"/[a-z0-9_]*") // it fails only on a bad pattern
	var keys []Key
	for _, p := range paths {
		keys = append(keys, Key(p))
	}
	return keys
}

// A Folder is the absolute path of a profile. Its lock and its staging folders lie beside it, under names that begin with a dot.
type Folder string

// Exists reports whether the profile has been made. A folder that can't be looked at counts.
func (f Folder) Exists() bool {
	_, err := os.Stat(string(f))
	return !errors.Is(err, fs.ErrNotExist)
}

// InReach reports whether this process could work in the profile's store.
func (f Folder) InReach() bool {
	return filepath.IsAbs(string(f)) && unix.Access(filepath.Dir(filepath.Dir(string(f))), unix.W_OK) == nil
}

// Make makes an empty profile, unless there is one.
func (f Folder) Make() error { return os.MkdirAll(string(f), 0o700) }

// Remove deletes the profile, all at once as far as others can see.
func (f Folder) Remove() error {
	if !f.Exists() {
		return nil
	}
	return errors.Join(os.Rename(string(f), f.beside(removed)), f.settle())
}

// What a profile's folder is called on its way out.
const replaced, removed = "replaced", "removed"

// settle finishes an import or a removal, or undoes an import that took the old folder away and brought no new one.
// The caller holds the lock.
func (f Folder) settle() error {
	var err error
	switch old := Folder(f.beside(replaced)); {
	case old.Exists() && f.Exists():
		err = os.Rename(string(old), f.beside(removed))
	case old.Exists():
		err = os.Rename(string(old), string(f))
	case !Folder(f.beside(removed)).Exists():
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(whole.Sync(filepath.Dir(string(f))), os.RemoveAll(f.beside(removed)))
}

// settleAll deals with what a node left that died in an import or a removal. Locking a profile settles it.
func (s *Store) settleAll() {
	tenants, _ := os.ReadDir(s.root)
	for _, tenant := range tenants {
		sweepImports(filepath.Join(s.root, tenant.Name()))
	}
	for _, what := range []string{replaced, removed} {
		left, _ := fs.Glob(os.DirFS(s.root), "*/.*+"+what)
		for _, p := range left {
			name := strings.TrimSuffix(path.Base(p)[1:], "+"+what)
			if lock, err := s.Folder(Key(path.Join(path.Dir(p), name))).Lock(); err == nil { // or else a live node is at it
				lock.Unlock()
			}
		}
	}
}

// beside joins with a character that no name has.
func (f Folder) beside(what string) string {
	return filepath.Join(filepath.Dir(string(f)), "."+filepath.Base(string(f))+"+"+what)
}
