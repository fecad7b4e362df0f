package profile

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/internal/seal"
)

// ErrLocked means that another holds the lock.
var ErrLocked = errors.New("another browserpool has it")

// A Lock is the right to a profile's folder. The kernel frees it when its process dies.
type Lock struct {
	folder Folder
	file   *os.File
}

// Lock never waits. The profile need not exist.
func (f Folder) Lock() (*Lock, error) {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return nil, err
	}
	lock, err := f.lock(os.O_CREATE, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	if err := f.settle(); err != nil {
		lock.Unlock()
		return nil, err
	}
	return lock, nil
}

// Borrow joins in a lock that has been lent, and keeps it even if the lender dies.
func (f Folder) Borrow() (*Lock, error) {
	if free, err := f.lock(0, unix.LOCK_EX); err == nil {
		free.Unlock()
		return nil, errors.New("no node on this machine has reserved it")
	}
	return f.lock(0, unix.LOCK_SH)
}

func (f Folder) lock(create, how int) (*Lock, error) {
	file, err := os.OpenFile(f.beside("lock"), os.O_RDWR|create, 0o600)
	if err != nil {
		return nil, err
	}
	l := &Lock{f, file}
	if err := l.flock(how); err != nil {
		_ = file.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lock) flock(how int) error {
	err := unix.Flock(int(l.file.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	if err != nil {
		return err
	}
	// The last holder removes the file of a profile that is gone.
	held, err := l.file.Stat()
	if named, gone := os.Stat(l.file.Name()); err == nil && (gone != nil || !os.SameFile(held, named)) {
		return ErrLocked
	}
	return err
}

// Lend lets another process Borrow the lock, to run a Chrome that we don't watch. The borrower has no
// keys, so the saved cookies are in the clear until [Folder.Reseal].
func (l *Lock) Lend(keys seal.Keys) error {
	if err := l.folder.YieldCookies(keys); err != nil {
		return err
	}
	return l.flock(unix.LOCK_SH)
}

// Unlock doesn't rely on Close alone: a child between fork and exec shares the lock.
func (l *Lock) Unlock() {
	if !l.folder.Exists() && l.flock(unix.LOCK_EX) == nil {
		_ = os.Remove(l.file.Name())
	}
	_ = unix.Flock(int(l.file.Fd()), unix.LOCK_UN)
	_ = l.file.Close()
}
