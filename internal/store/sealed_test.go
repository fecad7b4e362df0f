package store_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv"
)

const oldKey, newKey, secret = "an old key, of some length", "a new key, of some length", "hunter2"

func writeSecrets(t *testing.T, s *store.Store, prefix string) {
	storetest.Write(t, s, func(tx *store.Tx) {
		for i := range 100 {
			tx.Put(fmt.Sprint(prefix, i), strings.Repeat(secret, 1+i*i/4))
		}
	})
}

func expectSecrets(t *testing.T, s *store.Store, want int) {
	t.Helper()
	values, err := store.List[string](t.Context(), s, store.Range{Prefix: "secret/"})
	if err != nil || len(values) != want || strings.ReplaceAll(strings.Join(values, ""), secret, "") != "" {
		t.Fatalf("%d records (%v), want %d that are whole", len(values), err, want)
	}
}

func TestRecordsFollowTheKeysThereAndBack(t *testing.T) {
	t.Parallel()
	path, client := filepath.Join(t.TempDir(), "records.db"), storetest.Client(t, testenv.StartRedis(t).Addr)
	for name, kind := range map[string]struct {
		open func(seal.Keys) *store.Store
		dump func() []byte
	}{
		"file": {
			func(keys seal.Keys) *store.Store { return store.Jobs.InFile(path, keys, storetest.Log) },
			func() []byte { content, _ := os.ReadFile(path); return content },
		},
		"redis": {
			func(keys seal.Keys) *store.Store { return store.Jobs.InRedis(client, "test", 0, keys, storetest.Log) },
			func() []byte { return fmt.Append(nil, client.HGetAll(t.Context(), "{test}:jobs:records").Val()) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			for i, step := range []struct{ keys, refused []string }{
				{keys: nil},
				{keys: []string{oldKey}, refused: []string{newKey, seal.None}},
				{keys: []string{newKey, oldKey}, refused: []string{oldKey}},
				{keys: []string{newKey}},
				{keys: []string{seal.None, newKey}},
				{keys: nil},
			} {
				keys := seal.New(step.keys)
				s := kind.open(keys)
				expectSecrets(t, s, 100*i)
				writeSecrets(t, s, fmt.Sprint("secret/", i, "/"))
				s.Reseal(t.Context())
				s.Close()
				before := kind.dump()
				if clear := bytes.Contains(before, []byte(secret)); clear != (keys.Current() == seal.None) {
					t.Errorf("under %q, the secret can be read: %t", step.keys, clear)
				}
				for _, key := range step.refused {
					wrong := kind.open(seal.New([]string{key}))
					expectUnavailable(t, wrong, keys.Current())
					wrong.Close()
				}
				if !bytes.Equal(before, kind.dump()) {
					t.Errorf("a node with one of %q changed the store", step.refused)
				}
			}
		})
	}
}

// endsAtLog stops a reseal at its first report.
type endsAtLog struct {
	bytes.Buffer
	stop func()
}

func (l *endsAtLog) Write(line []byte) (int, error) {
	l.stop()
	return l.Buffer.Write(line)
}

// However a pass and another node's writes interleave, a node with one key either opens all or is told of the other.
func TestAKeyIsNotStruckOffWhileANodeWritesUnderIt(t *testing.T) {
	t.Parallel()
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	open := func(log *slog.Logger, keys ...string) *store.Store {
		return store.Jobs.InRedis(client, "test", 0, seal.New(keys), log)
	}
	behind := open(storetest.Log, oldKey, newKey)
	for round := range 40 {
		writeSecrets(t, behind, "secret/")
		ctx, stop := context.WithCancel(t.Context())
		var writing sync.WaitGroup
		writing.Go(func() {
			for range round % 8 {
				_ = behind.Update(t.Context(), func(tx *store.Tx) error { tx.Get("secret/0", nil); tx.Put("secret/0", secret); return nil })
			}
		})
		open(slog.New(slog.NewTextHandler(&endsAtLog{stop: stop}, nil)), newKey, oldKey).Reseal(ctx)
		writing.Wait()
		if only := open(storetest.Log, newKey); round%8 == 0 {
			expectSecrets(t, only, 100)
		} else if _, err := only.Count(t.Context(), ""); err == nil {
			expectSecrets(t, only, 100)
		}
	}
}

func TestAKeyThatHasSealedNothingIsNotNeeded(t *testing.T) {
	t.Parallel()
	path, client := filepath.Join(t.TempDir(), "records.db"), storetest.Client(t, testenv.StartRedis(t).Addr)
	for _, key := range []string{oldKey, newKey, seal.None} {
		keys := seal.New([]string{key})
		for _, s := range []*store.Store{store.Jobs.InFile(path, keys, storetest.Log), store.Jobs.InRedis(client, "test", 0, keys, storetest.Log)} {
			expectSecrets(t, s, 0)
			s.Reseal(t.Context())
			s.Close()
		}
	}
}
