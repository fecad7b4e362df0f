package unpacked

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, all := t.TempDir(), fstest.MapFS{}
	for name, content := range files {
		all[name] = &fstest.MapFile{Data: []byte(content)}
	}
	if err := os.CopyFS(dir, all); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestManifestIsReadAsChromeReadsIt(t *testing.T) {
	from := folder(t, map[string]string{
		manifestName: "\ufeff" + `/* { */ {"name": "__MSG_Title__ // 2", "version": "1", "default_locale": "en", "key": "dGVzdA==", // "
			"permissions": ["tabs", {"socket": []}], "optional_permissions": ["proxy"]}`,
		"_locales/en/messages.json": `{"title": {"message": "Café"}}`,
	})
	got, err := Snapshot("a", from, filepath.Join(t.TempDir(), "copy"))
	want := Manifest{ID: "jpignaibiiemhngfjkcpokkamffknabf", Name: "Café // 2", Version: "1", Permissions: []string{"tabs", "proxy"}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestFolderThatLinksToItselfIsRefused(t *testing.T) {
	from := folder(t, map[string]string{manifestName: "{}"})
	if err := os.Symlink(".", filepath.Join(from, "loop")); err != nil {
		t.Fatal(err)
	}
	if err := Copy(from, filepath.Join(t.TempDir(), "copy")); err == nil || !strings.Contains(err.Error(), "32 levels") {
		t.Errorf("the error is %v, want the limit on levels", err)
	}
}

func TestLinksAreFollowedAndBrokenOnesLeftOut(t *testing.T) {
	from, to := folder(t, map[string]string{manifestName: "{}"}), filepath.Join(t.TempDir(), "copy")
	for name, target := range map[string]string{"lib": folder(t, map[string]string{"a.js": "a"}), ".#manifest.json": "an editor's lock"} {
		if err := os.Symlink(target, filepath.Join(from, name)); err != nil {
			t.Fatal(err)
		}
	}
	if err := Copy(from, to); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join(to, "lib", "a.js")); string(got) != "a" {
		t.Errorf("the linked file has %q: %v", got, err)
	}
}

func TestPackedExtensionIsToldTheCure(t *testing.T) {
	from := filepath.Join(folder(t, map[string]string{"a.crx": "Cr24"}), "a.crx")
	if _, err := Snapshot("a", from, t.TempDir()); err == nil || !strings.Contains(err.Error(), "unzip") {
		t.Errorf("the error is %v, want the cure", err)
	}
}
