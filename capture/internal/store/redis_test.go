package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/capture/internal/store"
	"github.com/browserpool/browserpool/capture/internal/store/storetest"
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
		"records":        {[]any{"del", records}, 0, "records=2500"},
		"one record":     {[]any{"hdel", records, "r/0007"}, all - 1, "records=1 "},
		"all but meta":   {[]any{"del", records, order}, 0, "records=all"},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			client := storetest.Client(t, testenv.StartRedis(t).Addr)
			s, metrics := store.InRedis(client, "test", 0, nil, slog.New(slog.NewTextHandler(&log, nil))), prometheus.NewRegistry()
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
			if said := log.String(); strings.Count(said, "\n") != 1 || !strings.Contains(said, test.said) {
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
	s := store.InRedis(client, "test", 0, nil, storetest.Log)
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
