package profile

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// archiveOf packs entries written as "folder/", "link -> target", "file" or "file = content".
func archiveOf(t *testing.T, entries ...string) []byte {
	var out bytes.Buffer
	packed := gzip.NewWriter(&out)
	archive := tar.NewWriter(packed)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, " = ")
		header := &tar.Header{Name: name, Size: int64(len(content))}
		if name, target, isLink := strings.Cut(entry, " -> "); isLink {
			header = &tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
		}
		err := archive.WriteHeader(header)
		if _, failure := archive.Write([]byte(content)); err != nil || failure != nil {
			t.Fatal(err, failure)
		}
	}
	if err := errors.Join(archive.Close(), packed.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func filesUnder(dir string) (names []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}

func TestImportTakesOnlyWhatSitesStoredHoweverItWasPacked(t *testing.T) {
	for _, prefix := range []string{"", "./", "shop/", "./my profile/", "home/me/.config/chromium/"} {
		var entries []string
		for _, entry := range []string{
			"Default/", "Default/Cookies = c", "Default/Local Storage/leveldb/1.log = s", "Default/Local Storage/._leveldb",
			"SingletonLock -> host-1", "Local State", "Default/Preferences", "Default/Extensions/a/manifest.json", "NativeMessagingHosts/a.json",
		} {
			entries = append(entries, prefix+entry)
		}
		folder := Folder(filepath.Join(t.TempDir(), "shop"))
		unpacked, err := folder.Unpack(nil, bytes.NewReader(archiveOf(t, entries...)))
		if err == nil {
			err = unpacked.Install()
		}
		if got, want := filesUnder(string(folder)), []string{"Default/Cookies", "Default/Local Storage/leveldb/1.log"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("under %q: got %q and %v", prefix, got, err)
		}
	}
}

func TestBadArchiveIsRefusedAndLeavesNothing(t *testing.T) {
	root := t.TempDir()
	whole := archiveOf(t, "Default/Cookies = c")
	for says, archive := range map[string][]byte{
		"leads out":    archiveOf(t, "Default/Cookies", "Default/IndexedDB/../../../outside"),
		"relative":     archiveOf(t, "Default/Cookies", root+"/outside"),
		"is a link":    archiveOf(t, "Default/IndexedDB -> "+root, "Default/IndexedDB/outside"),
		"Default":      archiveOf(t, "notes.txt"),
		"second":       archiveOf(t, "shop/Default/Cookies", "bank/Default/Cookies"),
		"not a .tar":   []byte("PK\x03\x04 a zip file"),
		"cut short":    whole[:len(whole)-4],
		"has format 2": archiveOf(t, "Default/", cookieFile+` = {"version": 2, "cookies": {}}`),
		"is damaged":   archiveOf(t, "Default/", cookieFile+` = {`),
	} {
		_, err := Folder(filepath.Join(root, "tenant", "shop")).Unpack(nil, bytes.NewReader(archive))
		if !errors.Is(err, ErrBadArchive) || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error with %q", err, says)
		}
		if left := filesUnder(root); len(left) > 0 {
			t.Fatalf("%s: %q was left", says, left)
		}
	}
}
