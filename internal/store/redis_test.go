package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestWhatRedisLosesIsMadeAnewOrSaidToBeLost(t *testing.T) {
	t.Parallel()
	const all = 2500 // more than one step of mending takes
	const meta, records, order = "{test}:jobs:meta", "{test}:jobs:records", "{test}:jobs:order"
	for name, test := range map[string]struct {
		harm []any
		left int
		said string
	}{
		"meta":           {[]any{"del", meta}, all, "made anew"},
		"its bytes":      {[]any{"hdel", meta, "bytes"}, all, "made anew"},
		"order":          {[]any{"del", order}, all, "made anew"},
		"part of order":  {[]any{"zrem", order, "r/0007"}, all, "made anew"},
		"meta and order": {[]any{"del", meta, order}, all, "made anew"},
		"meta as text":   {[]any{"set", meta, "x"}, all, "made anew"},
		"order as text":  {[]any{"set", order, "x"}, all, "made anew"},
		"odd format":     {[]any{"hset", meta, "format", "x"}, all, "made anew"},
		"odd bytes":      {[]any{"hset", meta, "bytes", "1e9"}, all, "made anew"},
		"records":        {[]any{"del", records}, 0, `records=2500 first="r/0000 r/0001 `},
		"one record":     {[]any{"hdel", records, "r/0007"}, all - 1, "records=1 first=r/0007 "},
		"all but meta":   {[]any{"del", records, order}, 0, "records=all"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			client := storetest.Client(t, testenv.StartRedis(t).Addr)
			s, metrics := store.Jobs.InRedis(client, "test", 0, nil, slog.New(slog.NewTextHandler(&log, nil))), prometheus.NewRegistry()
			s.Register(metrics)
			storetest.Write(t, s, func(tx *store.Tx) {
				for i := range all {
					tx.Put(fmt.Sprintf("r/%04d", i), true)
				}
			})
			before, _ := client.HGet(t.Context(), meta, "bytes").Int()
			if err := errors.Join(client.Do(t.Context(), test.harm...).Err(), client.ConfigSet(t.Context(), "maxmemory", "1").Err()); err != nil {
				t.Fatal(err)
			}
			if values, err := store.List[bool](t.Context(), s, store.Range{Prefix: "r/"}); err != nil || len(values) != test.left {
				t.Errorf("%d records are listed (%v), want %d", len(values), err, test.left)
			}
			if after, _ := client.HGet(t.Context(), meta, "bytes").Int(); after != before/all*test.left {
				t.Errorf("%d bytes are counted, of %d before", after, before)
			}
			if said := log.String(); strings.Count(said, "\n") != 1 || strings.Count(said, "r/") > 20 || !strings.Contains(said, test.said) {
				t.Errorf("the log has %q, want %q", said, test.said)
			}
			const losses = "browserpool_job_store_losses_total"
			want := fmt.Sprintf("# HELP %s Times that this node found some of those records gone from Redis.\n# TYPE %[1]s counter\n%[1]s %d\n", losses, min(all-test.left, 1))
			if err := testutil.GatherAndCompare(metrics, strings.NewReader(want), losses); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOverMaxmemoryOnlyWhatIsNewIsRefused(t *testing.T) {
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	s := store.Jobs.InRedis(client, "test", 0, nil, storetest.Log)
	if err := errors.Join(put(s, "a", 1000, true), client.ConfigSet(t.Context(), "maxmemory", "1").Err()); err != nil {
		t.Fatal(err)
	}
	if err := put(s, "b", 1, true); !errors.Is(err, store.ErrFull) || !strings.Contains(err.Error(), "maxmemory") {
		t.Errorf("a new record: %v", err)
	}
	if err := errors.Join(put(s, "a", 500, true), put(s, "c", 1000, false)); err != nil {
		t.Errorf("shrinking and closing out: %v", err)
	}
	storetest.Write(t, s, func(tx *store.Tx) { tx.Delete("a"); tx.Delete("c") })
	storetest.WaitCount(t, s, "", 0)
}

func TestALostFormatIsReadFromTheSeals(t *testing.T) {
	t.Parallel()
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	const meta = "{test}:jobs:meta"
	open := func(keys ...string) *store.Store {
		return store.Jobs.InRedis(client, "test", 0, seal.New(keys), storetest.Log)
	}
	for _, harm := range [][]any{
		{"del", meta}, {"hdel", meta, "format"}, {"set", meta, "x"}, {"hset", meta, "format", ""},
		{"hset", meta, "format", 1, "bytes", 1}, // as a release without encryption leaves it, if it is first to write
	} {
		for _, writers := range [][]string{{oldKey}, {seal.None, oldKey}, {oldKey, newKey}} {
			t.Run(fmt.Sprint(harm, writers), func(t *testing.T) {
				client.FlushAll(t.Context())
				// The last key has one record, among more than one step of mending takes.
				for i, key := range writers {
					storetest.Write(t, open(key, oldKey), func(tx *store.Tx) {
						for n := range max(1, 1500*(len(writers)-1-i)) {
							tx.Put(fmt.Sprint("secret/", i, "/", n), secret)
						}
					})
				}
				for _, lacking := range slices.DeleteFunc(slices.Clone(writers), func(key string) bool { return key == seal.None }) {
					if err := client.Do(t.Context(), harm...).Err(); err != nil {
						t.Fatal(err)
					}
					others := slices.DeleteFunc(slices.Clone(writers), func(key string) bool { return key == lacking })
					expectUnavailable(t, open(others...), seal.New([]string{lacking}).Current())
					expectSecrets(t, open(writers...), 1+1500*(len(writers)-1))
				}
			})
		}
	}
}

func TestANodeWithAKeyMendsRecordsInTheClearAsFormatOne(t *testing.T) {
	client := storetest.Client(t, testenv.StartRedis(t).Addr)
	writeSecrets(t, store.Jobs.InRedis(client, "test", 0, nil, storetest.Log), "secret/")
	client.Del(t.Context(), "{test}:jobs:meta")
	expectSecrets(t, store.Jobs.InRedis(client, "test", 0, seal.New([]string{newKey}), storetest.Log), 100)
	if format := client.HGet(t.Context(), "{test}:jobs:meta", "format").Val(); format != "1" {
		t.Errorf("the format is %q", format)
	}
}
