// Package disk is the one reserve of free space, for all that a node writes.
//
// Below the reserve a disk is full: nothing new is begun on it, and what is left is for saving what is open. What clients
// add stops half a reserve short of that, so that no client's files bring it about.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"syscall"

	"github.com/docker/go-units"
	"golang.org/x/sys/unix"
)

// docs/disk.md states these. A small disk keeps a tenth of what it has.
const (
	reservedBytes = 256 << 20
	reservedFiles = 1000
)

// ErrFull is wrapped by every refusal for want of space.
var ErrFull = errors.New("the disk of --data-dir is too full")

// IsFull reports whether err is a refusal of ours or of the file system for want of space.
func IsFull(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Explain words an error for which [IsFull] holds, with none of the node's paths. The result wraps [ErrFull].
func Explain(err error) error {
	if refusal, ours := errors.AsType[shortage](err); ours {
		return refusal
	}
	return shortage("a write found no space left")
}

// A shortage says what is short.
type shortage string

func (s shortage) Unwrap() error { return ErrFull }

func (s shortage) Error() string {
	return fmt.Sprintf("%v (%s); free some space there, or enlarge it", ErrFull, string(s))
}

// Space is one reading of a disk. The zero value has room for anything.
type Space struct {
	Free, Reserve            int64 // bytes
	freeFiles, reservedFiles int64
}

// Measure reads the disk that path is on, or would be. One that can't be read or knows no size, as on some
// networks, has room: a write to it will say if it has not.
func Measure(path string) Space {
	var stat unix.Statfs_t
	err := unix.Statfs(path, &stat)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		return Measure(parent)
	}
	if err != nil || stat.Blocks == 0 {
		return Space{}
	}
	bytes := func(blocks uint64) int64 {
		return int64(min(blocks*uint64(stat.Bsize), math.MaxInt64/2))
	}
	return Space{
		Free: bytes(stat.Bavail), Reserve: min(reservedBytes, bytes(stat.Blocks)/10),
		freeFiles: int64(min(stat.Ffree, math.MaxInt64)), reservedFiles: int64(min(reservedFiles, stat.Files/10)),
	}
}

// Check fails if the disk is below its reserve.
func (s Space) Check() error { return s.need(2, 0) }

// Spent fails if half of the reserve has gone too. That is so for a disk that was brimful, even after a [Ballast] is dropped.
func (s Space) Spent() error {
	if s.need(1, 0) == nil {
		return nil
	}
	return s.Check()
}

// Room fails unless a client may add that many bytes.
func (s Space) Room(bytes int64) error { return s.need(3, min(max(bytes, 0), math.MaxInt64/2)) }

// need fails unless so many halves of the reserve are free, and so many bytes more.
func (s Space) need(halves, bytes int64) error {
	switch bytes, files := bytes+s.Reserve*halves/2, s.reservedFiles*halves/2; {
	case s.freeFiles < files:
		return shortage(fmt.Sprintf("%d inodes are free, and %d must be", s.freeFiles, files))
	case s.Reserve > 0 && s.Free < bytes:
		return shortage(fmt.Sprintf("%s is free, and %s must be", size(s.Free), size(bytes)))
	}
	return nil
}

func size(bytes int64) string { return units.BytesSize(float64(bytes)) }

// Within passes a client's bytes to w, which writes under path, for as long as there is [Space.Room].
func Within(path string, w io.Writer) io.Writer { return within{path, w} }

type within struct {
	path string
	w    io.Writer
}

func (w within) Write(p []byte) (int, error) {
	if err := Measure(w.path).Room(int64(len(p))); err != nil {
		return 0, err
	}
	return w.w.Write(p)
}
