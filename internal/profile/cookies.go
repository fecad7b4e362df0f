package profile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/whole"
)

const (
	cookieFile    = "browserpool.json"
	cookieVersion = 1
	cookiePurpose = "profile" // with no name in it, so that a folder can be moved
)

// savedCookies make up for what Chrome doesn't keep: cookies with no expiry, and
// after a crash the changes of its last half minute.
type savedCookies struct {
	Version int `json:"version"`
	// Complete means that the profile has these cookies and no others. Otherwise they only fill gaps.
	Complete bool         `json:"complete"`
	Cookies  []cdp.Cookie `json:"cookies"`
}

// readDocument returns the file as it is stored and in the clear, or nil for both if there is none.
func (f Folder) readDocument(keys seal.Keys) (stored, document []byte, err error) {
	stored, err = os.ReadFile(filepath.Join(string(f), cookieFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	if document, err = keys.OpenDocument(cookiePurpose, stored); err != nil {
		return stored, nil, fmt.Errorf("%s: %w", cookieFile, err)
	}
	return stored, document, nil
}

func (f Folder) writeDocument(keys seal.Keys, document []byte) error {
	file := whole.File{Path: filepath.Join(string(f), cookieFile), Staging: cookieFile + "+next", Sync: true}
	return file.Write(bytes.NewReader(keys.SealDocument(cookiePurpose, document)))
}

func (f Folder) readCookies(keys seal.Keys) (saved savedCookies, err error) {
	_, document, err := f.readDocument(keys)
	if document == nil {
		return saved, err
	}
	switch err := json.Unmarshal(document, &saved); { // its error may quote a cookie
	case saved.Version > cookieVersion:
		return saved, fmt.Errorf("%s has format %d, which this release cannot read; run the release that wrote it", cookieFile, saved.Version)
	case err != nil:
		return saved, fmt.Errorf("%s is damaged; remove it, which loses only the cookies that have no expiry", cookieFile)
	}
	return saved, nil
}

func (f Folder) writeCookies(keys seal.Keys, saved savedCookies) error {
	saved.Version = cookieVersion
	document, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return f.writeDocument(keys, document)
}

// CheckSeal fails if the saved cookies can't be opened, and reports whether they are under the current key. It needs no lock.
func (f Folder) CheckSeal(keys seal.Keys) (current bool, err error) {
	stored, _, err := f.readDocument(keys)
	return err == nil && (stored == nil || seal.KeyOfDocument(stored) == keys.Current()), err
}

// Reseal brings the saved cookies under the current key. The caller holds the lock.
func (f Folder) Reseal(keys seal.Keys) error {
	stored, document, err := f.readDocument(keys)
	if document == nil || seal.KeyOfDocument(stored) == keys.Current() {
		return err
	}
	return f.writeDocument(keys, document)
}

// YieldCookies lets the changes of a Chrome that we don't watch stand. It leaves the rest in the clear.
func (f Folder) YieldCookies(keys seal.Keys) error {
	saved, err := f.readCookies(keys)
	if err != nil || saved.Version == 0 {
		return err
	}
	if saved.Complete {
		saved = savedCookies{Cookies: slices.DeleteFunc(saved.Cookies, hasExpiry)}
	}
	return f.writeCookies(nil, saved)
}

func hasExpiry(c cdp.Cookie) bool { return c.Expires != 0 }

// A Chrome is one that runs on a profile.
type Chrome interface {
	Cookies(ctx context.Context) ([]cdp.Cookie, error)
	SetCookies(ctx context.Context, cookies []cdp.Cookie) error
	CookieKeeper(ctx context.Context) (int, error)
}

// A Keeper saves one Chrome's cookies. It is safe for concurrent use.
type Keeper struct {
	folder Folder
	keys   seal.Keys
	chrome Chrome

	mu      sync.Mutex
	last    []cdp.Cookie // as saved; nil before that
	process int          // the one of Chrome's that has been given the saved cookies
	closed  bool
}

// Restore gives a Chrome that has just started the cookies that the last one had.
func (f Folder) Restore(ctx context.Context, keys seal.Keys, chrome Chrome) (*Keeper, error) {
	k := &Keeper{folder: f, keys: keys, chrome: chrome}
	return k, k.restore(ctx, true)
}

// restore only fills gaps in a Chrome that is not fresh, since its pages may have set cookies meanwhile.
func (k *Keeper) restore(ctx context.Context, fresh bool) error {
	saved, err := k.folder.readCookies(k.keys)
	if err != nil {
		return err
	}
	present, err := k.chrome.Cookies(ctx)
	if err != nil {
		return err
	}
	process, err := k.chrome.CookieKeeper(ctx)
	if err != nil {
		return err
	}
	saved.Complete = saved.Complete && fresh
	if err = k.chrome.SetCookies(ctx, saved.changesTo(present)); err == nil {
		k.process = process
	}
	return err
}

func (s savedCookies) changesTo(present []cdp.Cookie) (changes []cdp.Cookie) {
	identity := func(c cdp.Cookie) cdp.Cookie {
		return cdp.Cookie{Name: c.Name, Domain: c.Domain, Path: c.Path, Partition: c.Partition}
	}
	others := map[cdp.Cookie]cdp.Cookie{}
	for _, c := range present {
		others[identity(c)] = c
	}
	for _, c := range s.Cookies {
		if old, found := others[identity(c)]; !found || s.Complete && old != c {
			changes = append(changes, c)
		}
		delete(others, identity(c))
	}
	for _, c := range others {
		if c.Expires = 1; s.Complete { // long past, which deletes it
			changes = append(changes, c)
		}
	}
	return changes
}

// Save writes the cookies down if they have changed. If Chrome has lost them, it puts them back instead.
func (k *Keeper) Save(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return nil
	}
	cookies, err := k.chrome.Cookies(ctx)
	if err == nil && len(cookies) == 0 {
		cookies, err = k.chrome.Cookies(ctx) // a read that meets a closing Chrome, or a crash of its network process, is empty
	}
	if err != nil {
		return err
	}
	process, err := k.chrome.CookieKeeper(ctx)
	if err != nil {
		return err
	}
	if process != k.process {
		return k.restore(ctx, false)
	}
	if k.last != nil && slices.Equal(cookies, k.last) {
		return nil
	}
	if err = k.folder.writeCookies(k.keys, savedCookies{Complete: true, Cookies: cookies}); err == nil {
		k.last = cookies
	}
	return err
}

// Close returns when no Save will touch the folder again.
func (k *Keeper) Close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
}
