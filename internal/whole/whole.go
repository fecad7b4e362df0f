// Package whole writes a file under another name and then puts it in place, so that nobody reads a part of it.
package whole

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A File is one that is to be written.
type File struct {
	Path string
	// Staging is its name until it is whole, in the same folder. What a crash left under that name is replaced, so
	// writers who share one must take turns. By default it is random, and begins with a dot.
	Staging string
	// Perm is subject to the umask. By default only the owner may read and write.
	Perm fs.FileMode
	// Sync has a power cut leave the old content or the new. To be sure of the new, [Sync] the folder afterwards.
	Sync bool
	// Once leaves a file that is there already, and fails with [fs.ErrExist].
	Once bool
}

// A ContentError is a failure to read or to store the content, as opposed to making the file or putting it in place.
type ContentError struct{ error }

func (e ContentError) Unwrap() error { return e.error }

// Write gives the file its content. After an error, what was at Path is as it was.
func (f File) Write(content io.Reader) error {
	staged := filepath.Join(filepath.Dir(f.Path), cmp.Or(f.Staging, ".new-"+rand.Text()))
	_ = os.Remove(staged) // if it stays, the next line says so
	file, err := os.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(f.Perm, 0o600))
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	if _, err = io.Copy(file, content); err == nil && f.Sync {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return ContentError{err}
	}
	if f.Once {
		return os.Link(staged, f.Path)
	}
	return os.Rename(staged, f.Path)
}

// Sync has a file, or the names in a folder, outlast a power cut.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
