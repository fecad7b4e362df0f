package operator

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/browserpool/browserpool/internal/whole"
)

// SaveSecret writes an export to a file that only this user may read, or to standard output for "-".
// One that breaks off leaves an earlier file as it was.
func SaveSecret(file string, content io.Reader) error {
	if file == "-" {
		_, err := io.Copy(os.Stdout, content)
		return err
	}
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() { // a pipe or a device must not be replaced
		out, err := os.OpenFile(file, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, content)
		return errors.Join(err, out.Close())
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	err := whole.File{Path: file, Sync: true}.Write(content)
	if errors.As(err, new(whole.ContentError)) {
		return fmt.Errorf("the export broke off: %w", err)
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w", file, errors.Unwrap(err))
	}
	return nil
}
