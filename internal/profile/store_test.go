package profile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/cdp"
)

func TestStoreKeepsItsHomeAndRefusesALaterLayout(t *testing.T) {
	dir := t.TempDir()
	first, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Open(dir); err != nil || again.Home != first.Home || first.Home == "" {
		t.Errorf("the home was %q, and is %v (%v)", first.Home, again, err)
	}
	if err := os.Mkdir(filepath.Join(dir, "profiles", "v2"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "later release") {
		t.Errorf("got %v", err)
	}
}

func TestBorrowedLockOutlastsItsLender(t *testing.T) {
	folder := Folder(filepath.Join(t.TempDir(), "shop"))
	lender, err := folder.Lock()
	if err = errors.Join(err, folder.Make()); err != nil {
		t.Fatal(err)
	}
	if _, err := folder.Borrow(); err == nil {
		t.Error("borrowed a lock that was not lent")
	}
	if err := lender.Lend(nil); err != nil {
		t.Fatal(err)
	}
	borrower, err := folder.Borrow()
	if err != nil {
		t.Fatal(err)
	}
	lender.Unlock()
	if _, err := folder.Lock(); !errors.Is(err, ErrLocked) {
		t.Errorf("locking a borrowed profile gave %v", err)
	}
	borrower.Unlock()
	if _, err := folder.Borrow(); err == nil {
		t.Error("borrowed a lock that nobody holds")
	}
}

func TestSavedCookiesReplaceChromesOnlyIfComplete(t *testing.T) {
	same, missing := cdp.Cookie{Name: "same"}, cdp.Cookie{Name: "missing"}
	changed := cdp.Cookie{Name: "changed", Value: "saved"}
	present := []cdp.Cookie{same, {Name: "changed", Value: "on disk"}, {Name: "other", Expires: 2e9}}
	for complete, want := range map[bool][]cdp.Cookie{false: {missing}, true: {missing, changed, {Name: "other", Expires: 1}}} {
		saved := savedCookies{Complete: complete, Cookies: []cdp.Cookie{same, missing, changed}}
		if got := saved.changesTo(present); !slices.Equal(got, want) {
			t.Errorf("complete %v: got %v, want %v", complete, got, want)
		}
	}
}
