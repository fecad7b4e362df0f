package profile

import (
	"errors"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

func noneLive(string) bool { return false }

// startDirectory returns one that has settled, and has the profile "old".
func startDirectory(t *testing.T) (*Directory, Key) {
	client := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	t.Cleanup(func() { client.Close() })
	store, err := Open(t.TempDir())
	must(t, err)
	d, err := OpenDirectory(client, "test", store)
	must(t, err)
	old := KeyOf("tenant", "old")
	must(t, client.HSet(t.Context(), d.key, "version", directoryVersion, "born", 1).Err())
	must(t, d.Claim(t.Context(), old, "a", noneLive))
	must(t, d.Sync(t.Context()))
	return d, old
}

func TestOverMaxmemoryOnlyANewProfileIsRefused(t *testing.T) {
	t.Parallel()
	d, old := startDirectory(t)
	ctx := t.Context()
	must(t, d.client.ConfigSet(ctx, "maxmemory", "1").Err())
	if err := d.Claim(ctx, KeyOf("tenant", "new"), "a", noneLive); !redis.IsOOMError(err) {
		t.Errorf("a new profile: %v", err)
	}
	must(t, d.Claim(ctx, old, "restarted", noneLive))
	must(t, d.Sync(ctx))
	must(t, d.client.Del(ctx, d.key).Err())
	must(t, d.Sync(ctx))
	if all, err := d.List(ctx); len(all) != 1 || all[old].Node != "restarted" {
		t.Errorf("%v was put back (%v)", all, err)
	}
	must(t, d.Forget(ctx, old))
	if all, err := d.List(ctx); len(all) != 0 || err != nil {
		t.Errorf("%v is left (%v)", all, err)
	}
}

func TestDirectoryOutlastsDamageToItsOwnFields(t *testing.T) {
	t.Parallel()
	d, old := startDirectory(t)
	for _, field := range [][]string{{"version", "x"}, {"born", "x"}, {"born", "9999999999999"}} {
		must(t, d.client.HSet(t.Context(), d.key, field).Err())
		if e, err := d.Find(t.Context(), old); err != nil || e.Node != "a" {
			t.Errorf("after %v: %v, %v", field, e, err)
		}
		born, err := d.client.HGet(t.Context(), d.key, "born").Int64()
		if err != nil || time.UnixMilli(born).After(time.Now()) {
			t.Errorf("after %v, new profiles wait for %d (%v)", field, born, err)
		}
	}
	must(t, d.client.HSet(t.Context(), d.key, "version", 2).Err())
	if _, err := d.Find(t.Context(), old); !errors.Is(err, ErrFormat) {
		t.Errorf("another release's: %v", err)
	}
}
