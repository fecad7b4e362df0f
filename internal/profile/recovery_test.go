package profile

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

const localStorage, workerScripts = "Default/Local Storage/leveldb", "Default/Service Worker/ScriptCache"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// begin makes the fragile databases afresh, as Chrome does, with this in their logs.
func begin(t *testing.T, f Folder, content string) {
	for _, folders := range fragile {
		for _, folder := range folders {
			dir := filepath.Join(string(f), folder)
			must(t, os.RemoveAll(dir))
			must(t, os.MkdirAll(dir, 0o700))
			for _, name := range []string{levelLock, "CURRENT", "MANIFEST-1", "log"} {
				must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
			}
		}
	}
}

func expectMended(t *testing.T, f Folder, content string, want ...string) {
	t.Helper()
	mended, err := f.Mend()
	if err != nil || !slices.Equal(mended, want) || Folder(filepath.Join(string(f), sparesFolder)).Exists() {
		t.Errorf("mended %q (%v), want %q and no spares left", mended, err, want)
	}
	for _, folder := range []string{localStorage, workerScripts} {
		if got, err := os.ReadFile(filepath.Join(string(f), folder, "log")); string(got) != content {
			t.Errorf("%s has %q (%v), want %q", folder, got, err, content)
		}
	}
}

func TestOnlyWhatChromeDeletedSinceTheLastLookIsPutBack(t *testing.T) {
	f := Folder(t.TempDir())
	begin(t, f, "first")
	must(t, f.KeepSpares())
	expectMended(t, f, "first")

	must(t, f.KeepSpares())
	begin(t, f, "begun afresh on a disk with room")
	must(t, f.KeepSpares())
	must(t, os.WriteFile(filepath.Join(string(f), localStorage, "table"), nil, 0o600))
	must(t, f.KeepSpares())
	begin(t, f, "")
	expectMended(t, f, "begun afresh on a disk with room", "local-storage", "service-workers")
	if _, err := os.Stat(filepath.Join(string(f), localStorage, "table")); err != nil {
		t.Errorf("a file that came later is lost: %v", err)
	}
}

func TestASparesManifestNamesOnlyFilesThatItHas(t *testing.T) {
	f := Folder(t.TempDir())
	manifest := filepath.Join(string(f), localStorage, "MANIFEST-1")
	begin(t, f, "first")
	must(t, f.KeepSpares())
	must(t, os.WriteFile(manifest, []byte("first, and a table that is linked"), 0o600))
	must(t, f.KeepSpares())
	must(t, os.WriteFile(manifest, []byte("first, and a table that is linked, and one that is not"), 0o600))
	begin(t, f, "")
	expectMended(t, f, "first", "local-storage", "service-workers")
	if got, err := os.ReadFile(manifest); string(got) != "first, and a table that is linked" {
		t.Errorf("the manifest is %q (%v)", got, err)
	}
}

func TestSparesInACopyOfTheFolderAreNotUsed(t *testing.T) {
	f, copied := Folder(t.TempDir()), Folder(filepath.Join(t.TempDir(), "copy"))
	begin(t, f, "old")
	must(t, f.KeepSpares())
	must(t, exec.Command("cp", "-R", string(f), string(copied)).Run())
	begin(t, copied, "new")
	expectMended(t, copied, "new")
}

func TestAnImportOrRemovalThatWasCutOffIsSettledAtTheNextStart(t *testing.T) {
	for name, test := range map[string]struct {
		left []string // "" is the profile's own folder
		want []string
	}{
		"before the new folder came": {[]string{replaced}, []string{replaced}},
		"after it came":              {[]string{replaced, ""}, []string{""}},
		"in a removal":               {[]string{removed}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			store, err := Open(dir)
			must(t, err)
			f := store.Folder(KeyOf("tenant", "shop"))
			parent := filepath.Dir(string(f))
			must(t, os.MkdirAll(filepath.Join(parent, importPrefix+"1", "Default"), 0o700))
			for _, what := range test.left {
				folder := string(f)
				if what != "" {
					folder = f.beside(what)
				}
				must(t, os.MkdirAll(filepath.Join(folder, "was-"+what), 0o700))
			}

			_, err = Open(dir)
			must(t, err)
			var want []string
			for _, what := range test.want {
				want = append(want, filepath.Join(string(f), "was-"+what))
			}
			if got, _ := filepath.Glob(parent + "/*/*"); !slices.Equal(got, want) {
				t.Errorf("the store has %q, want %q", got, want)
			}
		})
	}
}
