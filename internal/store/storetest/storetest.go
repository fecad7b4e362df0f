// Package storetest runs a test on both stores.
package storetest

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/internal/testenv"
)

const (
	// Lease is that of every node.
	Lease    = 500 * time.Millisecond
	patience = time.Minute
)

// Log discards.
var Log = slog.New(slog.DiscardHandler)

// A Fleet is one set of records. Each call is another node's hold on them.
type Fleet func() tasks.Config

// Kinds makes an empty fleet on each kind of store.
var Kinds = map[string]func(testing.TB) Fleet{
	"file": func(t testing.TB) Fleet {
		s := store.Jobs.InFile(filepath.Join(t.TempDir(), "records.db"), nil, Log)
		t.Cleanup(func() { s.Close() })
		return func() tasks.Config { return Node(t, s) }
	},
	"redis": func(t testing.TB) Fleet {
		client := Client(t, testenv.StartRedis(t).Addr)
		return func() tasks.Config { return Node(t, store.Jobs.InRedis(client, "test", 0, nil, Log)) }
	},
}

// Each runs test on each kind, as parallel subtests.
func Each(t *testing.T, test func(*testing.T, Fleet)) {
	t.Parallel()
	for name, open := range Kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// Client connects to a Redis until the test ends.
func Client(t testing.TB, address string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { client.Close() })
	return client
}

// Node runs a store until the test ends.
func Node(t testing.TB, s *store.Store) tasks.Config {
	Go(t, s.Run)
	return tasks.Config{Store: s, Lease: Lease, Log: Log, Metrics: prometheus.NewRegistry()}
}

// Go calls run until the test ends, or until stop, which waits for it.
func Go(t testing.TB, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

// Write commits what write does.
func Write(t testing.TB, s *store.Store, write func(*store.Tx)) {
	t.Helper()
	if err := s.Update(t.Context(), func(tx *store.Tx) error { write(tx); return nil }); err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until check returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// WaitCount waits until so many keys have a prefix. With "" and 0, it shows that nothing was left behind.
func WaitCount(t testing.TB, s *store.Store, prefix string, want int) {
	t.Helper()
	Eventually(t, func() error {
		entries, err := s.Scan(t.Context(), store.Range{Prefix: prefix})
		if err != nil || len(entries) == want {
			return err
		}
		var keys []string
		for _, entry := range entries {
			keys = append(keys, entry.Key)
		}
		return fmt.Errorf("%d keys begin with %q, want %d: %.600s", len(keys), prefix, want, strings.Join(keys, " "))
	})
}
