package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

func TestADamagedFileIsUnavailable(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "records.db")
	s := store.Jobs.InFile(path, nil, storetest.Log)
	storetest.Write(t, s, func(tx *store.Tx) {
		for i := range 1000 {
			tx.Put(fmt.Sprint("record/", i), strings.Repeat("x", 100))
		}
	})
	whole, err := os.ReadFile(path)
	if err = errors.Join(err, s.Close()); err != nil {
		t.Fatal(err)
	}
	head := 2 * os.Getpagesize() // all that bbolt has a checksum of
	for name, content := range map[string][]byte{
		"overwritten": append(whole[:head:head], bytes.Repeat([]byte{0xfe}, len(whole)-head)...),
		"cut short":   whole[:2*head],
	} {
		path := filepath.Join(t.TempDir(), "records.db")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		s := store.Jobs.InFile(path, nil, storetest.Log)
		_, reading := s.Scan(t.Context(), store.Range{Prefix: "record/"})
		writing := s.Update(t.Context(), func(tx *store.Tx) error { tx.Put("another", 1); return nil })
		for _, err := range []error{reading, writing} {
			if !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "records.db is damaged") {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if err := s.Close(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFollowerOutlastsAPanic(t *testing.T) {
	t.Parallel()
	s, steps := storetest.Kinds["file"](t)().Store, 0
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s.Follow(ctx, []string{"record/"}, func() (time.Time, error) {
		if steps++; steps == 1 {
			panic("a damaged record")
		}
		stop()
		return time.Time{}, nil
	})
	if steps != 2 {
		t.Errorf("there were %d steps", steps)
	}
}
