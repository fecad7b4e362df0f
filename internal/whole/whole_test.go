package whole

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

func write(t *testing.T, f File, content string) {
	t.Helper()
	if err := f.Write(strings.NewReader(content)); err != nil {
		t.Fatal(err)
	}
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	got := map[string]string{}
	for _, entry := range entries {
		content, failure := os.ReadFile(filepath.Join(dir, entry.Name()))
		got[entry.Name()], err = string(content), errors.Join(err, failure)
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("the folder holds %q (%v), want %q", got, err, want)
	}
}

func TestOldContentStaysUntilTheNewIsWhole(t *testing.T) {
	dir := t.TempDir()
	f := File{Path: filepath.Join(dir, "a"), Staging: "a.part"}
	write(t, f, "old")
	content, sender := io.Pipe()
	written := make(chan error)
	go func() { written <- f.Write(content) }()
	for _, part := range []string{"new", ""} { // the second is taken once the first has been stored
		if _, err := io.WriteString(sender, part); err != nil {
			t.Fatal(err)
		}
	}
	wantFiles(t, dir, map[string]string{"a": "old", "a.part": "new"})
	if err := errors.Join(sender.Close(), <-written); err != nil {
		t.Fatal(err)
	}
	wantFiles(t, dir, map[string]string{"a": "new"})
}

func TestFailureChangesNothing(t *testing.T) {
	dir := t.TempDir()
	f := File{Path: filepath.Join(dir, "a"), Sync: true, Once: true}
	write(t, f, "old")
	if err := f.Write(strings.NewReader("new")); !errors.Is(err, fs.ErrExist) || errors.As(err, new(ContentError)) {
		t.Errorf("writing twice what is written once gave %#v", err)
	}
	f.Once = false
	err := f.Write(io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) || !errors.As(err, new(ContentError)) {
		t.Errorf("content that was cut short gave %#v", err)
	}
	wantFiles(t, dir, map[string]string{"a": "old"})
}

func TestLeftoverLendsNeitherContentNorPermissions(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for perm, want := range map[fs.FileMode]fs.FileMode{0: 0o600, 0o666: 0o644} {
		dir := t.TempDir()
		write(t, File{Path: filepath.Join(dir, "next"), Perm: 0o777}, "left by a crash")
		f := File{Path: filepath.Join(dir, "a"), Staging: "next", Perm: perm}
		write(t, f, "new")
		wantFiles(t, dir, map[string]string{"a": "new"})
		if info, err := os.Stat(f.Path); err != nil || info.Mode() != want {
			t.Errorf("with Perm %v the file is %v (%v), want %v", perm, info, err, want)
		}
	}
}
