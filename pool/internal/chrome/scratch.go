package chrome

import (
	"os"
	"path/filepath"
	"strings"
)

// What a browser's scratch folder holds.
const (
	profileName = "profile"
	crashesName = "crashes"
	tempLink    = "tmp" // a link to the browser's TMPDIR
)

const (
	tempPrefix = "browserpool-"
	// Full Chrome binds a Unix socket some 46 bytes below TMPDIR, and aborts if
	// the path passes the 104 or 108 bytes that a socket's address can hold.
	longestTemp = 56
)

// makeScratch creates a browser's folder and its TMPDIR, which lies elsewhere in order to be short.
func makeScratch(dir string) (temp string, err error) {
	name := tempPrefix + randomName()
	temp = filepath.Join(os.TempDir(), name)
	if len(temp) > longestTemp || !filepath.IsAbs(temp) {
		temp = filepath.Join("/tmp", name)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	// The link comes first, so that no TMPDIR ever exists that a sweep can't find.
	if err := os.Symlink(temp, filepath.Join(dir, tempLink)); err != nil {
		return "", err
	}
	return temp, os.Mkdir(temp, 0o700)
}

func removeScratch(dir string) error {
	temp, err := os.Readlink(filepath.Join(dir, tempLink))
	if err == nil && filepath.IsAbs(temp) && strings.HasPrefix(filepath.Base(temp), tempPrefix) {
		if err := os.RemoveAll(temp); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}
