package unpacked

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// docs/extensions.md states these.
const (
	maxBytes = 512 << 20
	maxFiles = 50_000
	maxDepth = 32
)

// Copy copies an extension to a new folder. It follows links, as Chrome does. It leaves out broken ones, and what Chrome and git keep there.
func Copy(from, to string) error { return new(copier).copy(from, to, 0) }

type copier struct{ files, bytes int64 }

func (c *copier) copy(from, to string, depth int) error {
	info, err := os.Stat(from)
	if errors.Is(err, os.ErrNotExist) && depth > 0 && isLink(from) {
		return nil
	} else if err != nil {
		return err
	}
	c.files, c.bytes = c.files+1, c.bytes+info.Size()
	switch {
	case c.files > maxFiles || c.bytes > maxBytes || depth > maxDepth:
		return fmt.Errorf("at %s it passes the limit of %d files, %d MiB or %d levels; name the built extension alone", from, maxFiles, maxBytes>>20, maxDepth)
	case info.Mode().IsRegular():
		return copyFile(from, to)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a folder; remove it", from)
	}
	entries, err := os.ReadDir(from)
	if err == nil {
		err = os.MkdirAll(to, 0o700)
	}
	for _, entry := range entries {
		if name := entry.Name(); err == nil && name != ".git" && (depth > 0 || name != "_metadata") {
			err = c.copy(filepath.Join(from, name), filepath.Join(to, name), depth+1)
		}
	}
	return err
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
