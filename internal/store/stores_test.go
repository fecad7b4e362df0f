package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.etcd.io/bbolt"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv"
)

func put(s *store.Store, key string, size int, needsRoom bool) error {
	return s.Update(context.Background(), func(tx *store.Tx) error {
		if tx.PutBytes(key, make([]byte, size)); needsRoom {
			tx.NeedRoom()
		}
		return nil
	})
}

func expectUnavailable(t *testing.T, s *store.Store, words string) {
	t.Helper()
	_, reading := s.Bytes(t.Context(), "key")
	for _, err := range []error{reading, put(s, "key", 1, false)} {
		if !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
}

func TestTheFileIsMadeByTheFirstWriteAndHeldByOneAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jobs", "records.db")
	first, second := store.Jobs.InFile(path, nil, storetest.Log), store.Jobs.InFile(path, nil, storetest.Log)
	defer second.Close()
	storetest.WaitCount(t, second, "", 0)
	if _, err := os.Stat(filepath.Dir(path)); err == nil {
		t.Error("reading made the folder")
	}
	storetest.Write(t, first, func(tx *store.Tx) { tx.Put("key", 1) })
	expectUnavailable(t, second, "same --data-dir")
	first.Close()
	storetest.WaitCount(t, second, "key", 1)
}

func TestANewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "records.db")
	db, err := bbolt.Open(path, 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta"))
		return meta.Put([]byte("format"), []byte("2"))
	})
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	if err := errors.Join(err, db.Close(), client.HSet(t.Context(), "{test}:jobs:meta", "format", 2).Err()); err != nil {
		t.Fatal(err)
	}
	expectUnavailable(t, store.Jobs.InFile(path, nil, storetest.Log), "stored in format 2")
	expectUnavailable(t, store.Jobs.InRedis(client, "test", 0, nil, storetest.Log), "stored in format 2")
}

func TestAFullRedisRefusesOnlyWhatIsNew(t *testing.T) {
	s := store.Jobs.InRedis(storetest.Client(t, testenv.StartRedis(t).Addr), "test", 100_000, nil, storetest.Log)
	if err := put(s, "a", 60_000, true); err != nil {
		t.Fatal(err)
	}
	if err := put(s, "b", 60_000, true); !errors.Is(err, store.ErrFull) {
		t.Errorf("past the limit: %v", err)
	}
	if err := put(s, "c", 60_000, false); err != nil {
		t.Errorf("closing out: %v", err)
	}
	if err := put(s, "c", 59_000, true); err != nil {
		t.Errorf("shrinking: %v", err)
	}
	storetest.Write(t, s, func(tx *store.Tx) { tx.Delete("a"); tx.Delete("c") })
	if err := put(s, "b", 99_000, true); err != nil {
		t.Errorf("after deleting: %v", err)
	}
}

// twice sends every command again, as the library does when a reply is lost.
type twice struct{}

func (twice) DialHook(next redis.DialHook) redis.DialHook { return next }

func (twice) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (twice) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		_ = next(ctx, cmd)
		return next(ctx, cmd)
	}
}

func TestACommitThatIsSentAgainIsMadeOnce(t *testing.T) {
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	client.AddHook(twice{})
	runs := 0
	storetest.Write(t, store.Jobs.InRedis(client, "test", 0, nil, storetest.Log), func(tx *store.Tx) {
		if runs++; !tx.Get("key", nil) {
			tx.Put("key", true)
		}
	})
	if runs != 1 {
		t.Errorf("the transaction ran %d times: its own commit was taken for another's", runs)
	}
}
