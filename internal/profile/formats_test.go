package profile

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/cdp"
)

// What is under testdata was written by a node, and is as users have it. Add to it; never change it.

var firstCookies = []cdp.Cookie{
	{Name: "visit", Value: "1", Domain: "127.0.0.1", Path: "/", HTTPOnly: true, Priority: "Medium", SourceScheme: "NonSecure", SourcePort: 45257},
	{Name: "kept", Value: "1", Domain: "127.0.0.1", Path: "/", Expires: 1832789790.821747, SameSite: "Strict", Priority: "Medium", SourceScheme: "NonSecure", SourcePort: 45257},
	{
		Name: "chips", Value: "1", Domain: "127.0.0.1", Path: "/", Secure: true, SameSite: "None", Priority: "Medium", SourceScheme: "Secure", SourcePort: 45257,
		Partition: cdp.CookiePartition{TopLevelSite: "http://127.0.0.1"},
	},
}

// A fakeChrome only ever gains cookies.
type fakeChrome struct {
	cookies []cdp.Cookie
	process int
}

func (c *fakeChrome) Cookies(context.Context) ([]cdp.Cookie, error) {
	return slices.Clone(c.cookies), nil
}

func (c *fakeChrome) CookieKeeper(context.Context) (int, error) { return c.process, nil }

func (c *fakeChrome) SetCookies(_ context.Context, cookies []cdp.Cookie) error {
	c.cookies = append(c.cookies, cookies...)
	return nil
}

func expectFirstCookies(t *testing.T, folder Folder) (*Keeper, *fakeChrome) {
	t.Helper()
	chrome := &fakeChrome{}
	keeper, err := folder.Restore(t.Context(), nil, chrome)
	if err != nil || !slices.Equal(chrome.cookies, firstCookies) {
		t.Fatalf("Chrome was given %v, with the error %v", chrome.cookies, err)
	}
	return keeper, chrome
}

func openFirstStore(t *testing.T) *Store {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	store, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func TestDataFolderOfTheFirstFormatOpens(t *testing.T) {
	store, key := openFirstStore(t), KeyOf("default", "shop")
	if keys := store.KeysOf("default"); !slices.Equal(keys, []Key{key}) {
		t.Fatalf("the tenant has %q", keys)
	}
	expectFirstCookies(t, store.Folder(key))
	directory, err := OpenDirectory(nil, "browserpool", store)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := directory.latest(key, ""), (Entry{store.Home, "web-1-k3x9qa", 1798229789516938}); got != want {
		t.Errorf("the fleet's entry is %v, want %v", got, want)
	}
}

func TestArchiveOfTheFirstFormatOpens(t *testing.T) {
	archive, err := os.Open("testdata/v1.tar.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	folder := Folder(filepath.Join(t.TempDir(), "shop"))
	unpacked, err := folder.Unpack(nil, archive)
	if err == nil {
		err = unpacked.Install()
	}
	if err != nil {
		t.Fatal(err)
	}
	expectFirstCookies(t, folder)
	for _, name := range []string{"Default/Cookies", "Default/Local Storage/leveldb/000003.log"} {
		if !slices.Contains(filesUnder(string(folder)), name) {
			t.Errorf("%s is missing", name)
		}
	}
}

func TestCookiesThatACrashTookArePutBackAndNotSavedAsGone(t *testing.T) {
	folder := openFirstStore(t).Folder(KeyOf("default", "shop"))
	keeper, chrome := expectFirstCookies(t, folder)
	chrome.cookies, chrome.process = nil, 2
	if err := keeper.Save(t.Context()); err != nil || !slices.Equal(chrome.cookies, firstCookies) {
		t.Errorf("Chrome has %v, with the error %v", chrome.cookies, err)
	}
	expectFirstCookies(t, folder)

	chrome.cookies = nil // a logout
	if err := keeper.Save(t.Context()); err != nil {
		t.Fatal(err)
	}
	if saved, err := folder.readCookies(nil); err != nil || len(saved.Cookies)+len(chrome.cookies) > 0 {
		t.Errorf("after a logout, %v is saved and Chrome has %v, with the error %v", saved, chrome.cookies, err)
	}
}
