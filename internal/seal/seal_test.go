package seal

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

const oldKey, newKey = "an old key, of some length", "a new key, of some length"

func TestAValueOpensWithItsKeyAndPurposeAlone(t *testing.T) {
	value := []byte(`{"version": 1, "secret": "hunter2"}`)
	old, both, other := New([]string{oldKey}), New([]string{newKey, oldKey}), New([]string{newKey})
	for name, form := range map[string]struct {
		seal  func(Keys, string, []byte) []byte
		open  func(Keys, string, []byte) ([]byte, error)
		keyOf func([]byte) string
	}{"value": {Keys.Seal, Keys.Open, KeyOf}, "document": {Keys.SealDocument, Keys.OpenDocument, KeyOfDocument}} {
		t.Run(name, func(t *testing.T) {
			sealed := form.seal(old, "jar", value)
			if bytes.Contains(sealed, []byte("hunter2")) || bytes.Equal(sealed, form.seal(old, "jar", value)) || form.keyOf(sealed) != old.Current() {
				t.Errorf("it is stored as %q", sealed)
			}
			for _, keys := range []Keys{old, both, New([]string{None, oldKey})} {
				for _, stored := range [][]byte{sealed, value} {
					if got, err := form.open(keys, "jar", stored); err != nil || !bytes.Equal(got, value) {
						t.Errorf("it opens as %q, %v", got, err)
					}
				}
			}
			for _, keys := range []Keys{other, nil} {
				if _, err := form.open(keys, "jar", sealed); !errors.Is(err, ErrNoKey) || !strings.Contains(err.Error(), old.Current()) {
					t.Errorf("without its key: %v", err)
				}
			}
			if _, err := form.open(old, "another jar", sealed); !errors.Is(err, errDamaged) {
				t.Errorf("for another purpose: %v", err)
			}
			if form.keyOf(form.seal(both, "jar", value)) != other.Current() || !bytes.Equal(form.seal(New([]string{None, oldKey}), "jar", value), value) {
				t.Error("it is not the first key that seals")
			}
		})
	}
}

func TestNoDamageGoesUnnoticed(t *testing.T) {
	keys := New([]string{oldKey})
	sealed := keys.Seal("jar", []byte("hunter2"))
	for i := len(mark); i < len(sealed); i++ {
		flipped := bytes.Clone(sealed)
		flipped[i]++
		for _, damaged := range [][]byte{flipped, sealed[:i]} {
			if got, err := keys.Open("jar", damaged); err == nil {
				t.Errorf("damaged at byte %d, it opens as %q", i, got)
			}
		}
	}
}

func TestAShortKeyIsRefusedAndNotQuoted(t *testing.T) {
	if err := Check([]string{None, oldKey, "hunter2"}); err == nil || !strings.Contains(err.Error(), "key 3") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
