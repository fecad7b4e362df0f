package certificate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

func startStorage(t *testing.T) *redisStorage {
	options, err := redis.ParseURL(testenv.StartRedis(t).URL())
	check(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return newRedisStorage(client, "test", slog.New(slog.DiscardHandler))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRedisStorageAnswersAsAFolderDoes(t *testing.T) {
	ctx := t.Context()
	describe := func(s certmagic.Storage) (facts []string) {
		for _, key := range []string{"a/b/one", "a/b/two", "a/bc", "a/d/e/f", "gone/x", "gone/y/z"} {
			check(t, s.Store(ctx, key, []byte("\x00"+key)))
		}
		check(t, s.Delete(ctx, "gone"))
		check(t, s.Delete(ctx, "never"))
		for _, key := range []string{"a", "a/b", "a/b/on", "a/bc", "gone", "gone/y/z"} {
			info, err := s.Stat(ctx, key)
			facts = append(facts, fmt.Sprint(key, s.Exists(ctx, key), info.IsTerminal, errors.Is(err, fs.ErrNotExist)))
		}
		for _, key := range []string{"a/b/one", "gone/x"} {
			value, err := s.Load(ctx, key)
			facts = append(facts, fmt.Sprint(key, string(value), errors.Is(err, fs.ErrNotExist)))
		}
		for _, key := range []string{"a", "a/b", "gone"} {
			for _, recursive := range []bool{false, true} {
				keys, err := s.List(ctx, key, recursive)
				slices.Sort(keys)
				facts = append(facts, fmt.Sprint(key, keys, errors.Is(err, fs.ErrNotExist)))
			}
		}
		return facts
	}
	if got, want := describe(startStorage(t)), describe(&certmagic.FileStorage{Path: t.TempDir()}); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestLockOutlastsItsLeaseOnlyWhileItsHolderLives(t *testing.T) {
	holder := startStorage(t)
	holder.lease = 2 * time.Second
	rival := newRedisStorage(holder.client, "test", holder.log)
	lockWithin := func(d time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		return rival.Lock(ctx, "order")
	}
	check(t, holder.Lock(t.Context(), "order"))
	if lockWithin(holder.lease+3*lockPoll/2) == nil {
		t.Fatal("the rival took a lock that was held")
	}
	holder.held["order"].stopExtending()
	check(t, lockWithin(time.Minute))

	locks := func() int64 { return holder.client.Exists(t.Context(), holder.lockKey("order")...).Val() }
	if check(t, holder.Unlock(t.Context(), "order")); locks() != 1 {
		t.Error("the old holder released the rival's lock")
	}
	if check(t, rival.Unlock(t.Context(), "order")); locks() != 0 {
		t.Error("the lock outlived its release")
	}
}

func TestEmptyDirectoryIsNotTakenForLetsEncrypt(t *testing.T) {
	if _, err := NewACME(ACMEConfig{Domains: []string{"localhost"}, DataDir: t.TempDir()}, slog.New(slog.DiscardHandler)); err == nil {
		t.Error("an empty URL was accepted")
	}
}

func TestCertificatesAreRenewedOverMaxmemory(t *testing.T) {
	s, ctx := startStorage(t), t.Context()
	check(t, s.client.ConfigSet(ctx, "maxmemory", "1").Err())
	check(t, s.Lock(ctx, "order"))
	check(t, s.Store(ctx, "a/b", []byte("renewed")))
	if value, err := s.Load(ctx, "a/b"); string(value) != "renewed" {
		t.Errorf("got %q (%v)", value, err)
	}
	check(t, s.Delete(ctx, "a"))
	check(t, s.Unlock(ctx, "order"))
}

func TestAnOverwrittenKeyIsNamed(t *testing.T) {
	s, ctx := startStorage(t), t.Context()
	check(t, s.client.Set(ctx, s.hash, "x", 0).Err())
	_, loading := s.Load(ctx, "a")
	for _, err := range []error{loading, s.Store(ctx, "a", nil), s.Delete(ctx, "a")} {
		if !strings.Contains(fmt.Sprint(err), "remove "+s.hash) {
			t.Errorf("got %v", err)
		}
	}
}
