package folder

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func put(f *Folder, name, content string) error {
	_, err := f.Put(name, strings.NewReader(content), -1, time.Time{})
	return err
}

func expect(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestNamesStayInTheFolder(t *testing.T) {
	f := New(filepath.Join(t.TempDir(), "session"), 0)
	for _, name := range []string{"", ".", "..", "../a", "a/../../b", "/a", "a//b", "a/", "a\x00", "\xff", strings.Repeat("a", 256), strings.Repeat("a/", 384) + "a"} {
		expect(t, "put "+name, put(f, name, "x"), ErrBadName)
		_, err := f.Open(name)
		expect(t, "open "+name, err, fs.ErrNotExist)
		expect(t, "remove "+name, f.Remove(name), fs.ErrNotExist)
	}
	for _, name := range []string{"..a", `a\b`, " ü ", strings.Repeat("a", 255)} {
		expect(t, "put "+name, put(f, name, "x"), nil)
	}
}

func TestAFailedPutChangesNothing(t *testing.T) {
	f := New(t.TempDir(), 10)
	expect(t, "first", put(f, "a", "1234"), nil)
	expect(t, "too large", put(f, "a", "1234567"), ErrFull)
	_, err := f.Put("a", io.MultiReader(strings.NewReader("12"), iotest.ErrReader(io.ErrUnexpectedEOF)), 6, time.Time{})
	expect(t, "cut short", err, io.ErrUnexpectedEOF)
	entries, _ := os.ReadDir(f.dir)
	if got, _ := os.ReadFile(filepath.Join(f.dir, "a")); string(got) != "1234" || len(entries) != 1 {
		t.Errorf("the file holds %q, among %v", got, entries)
	}
	expect(t, "what still fits", put(f, "b", "123456"), nil)
}

func TestRoomComesBack(t *testing.T) {
	f := New(t.TempDir(), 10)
	for range 3 {
		expect(t, "replace", put(f, "in/deep/a", "12345"), nil)
	}
	expect(t, "a sibling", put(f, "inner", "1"), nil)
	expect(t, "reserve", f.Reserve("download", 4), nil)
	expect(t, "beside the download", put(f, "b", "1"), ErrFull)
	f.Abandon("download")
	expect(t, "remove", f.Remove("in"), nil)
	expect(t, "in the folder's place", put(f, "in", "123456789"), nil)
	if list := f.List(); len(list) != 2 || list[0].Name != "in" || list[1].Name != "inner" {
		t.Errorf("the folder lists %v", list)
	}
}

func TestEntriesAreCountedEvenIfEmpty(t *testing.T) {
	f := New(t.TempDir(), 0)
	for i := range maxEntries {
		expect(t, "keep", f.Keep("download", strconv.Itoa(i), 0), nil)
	}
	expect(t, "one more", put(f, "a", ""), ErrFull)
}

func TestAClosedFolderIsNotMadeAgain(t *testing.T) {
	f := New(filepath.Join(t.TempDir(), "session"), 0)
	content, sender := io.Pipe()
	stored := make(chan error)
	go func() {
		_, err := f.Put("in/a", content, -1, time.Time{})
		stored <- err
	}()
	_, _ = sender.Write(nil) // the put has begun
	f.Close()
	expect(t, "remove", os.RemoveAll(f.dir), nil)
	sender.Close()
	if <-stored == nil {
		t.Error("a put that was under way succeeded")
	}
	expect(t, "a later one", put(f, "b", ""), ErrClosed)
	_, err := os.Stat(f.dir)
	expect(t, "the folder", err, fs.ErrNotExist)
}

func TestRoomIsCountedWhileTheDiskStalls(t *testing.T) {
	f := New(t.TempDir(), 10)
	expect(t, "put", put(f, "a", "12345"), nil)
	// Opening a named pipe waits for a writer, as on a disk that has stalled.
	path := f.List()[0].Path
	expect(t, "make a pipe", errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o600)), nil)
	opened := make(chan error)
	go func() {
		file, err := f.Open("a")
		opened <- errors.Join(err, file.Close())
	}()
	for f.disk.TryLock() {
		f.disk.Unlock()
		runtime.Gosched()
	}
	expect(t, "reserve", f.Reserve("download", 6), ErrFull)
	f.Abandon("download")
	expect(t, "end the stall", os.WriteFile(path, nil, 0), nil)
	expect(t, "open", <-opened, nil)
}
