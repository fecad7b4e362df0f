package archive

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

func TestAnOutageLosesOnlyWhatTheQueueCannotHold(t *testing.T) {
	t.Parallel()
	r := newRig(t, "redis")
	n := r.start("a")
	n.keepAll(ended(n.begin("before")))
	n.expect("", "before")
	begun, file := n.begin("begun"), noise("file", 1000)
	n.keepAll(begun)
	r.server.Stop()
	for i := range maxQueued + 4 {
		n.Save(ended(n.begin(strconv.Itoa(i))))
	}
	n.Save(ended(begun, file))
	if _, err := n.search(t.Context(), filter{limit: 1}); !fault.RecordsUnavailable.Is(explain(err)) || n.dropped(dropQueueFull) != 5 {
		t.Errorf("%d were dropped, and a search says: %v", n.dropped(dropQueueFull), err)
	}

	r.server.Restart() // empty
	storetest.Eventually(t, func() error {
		if count, err := n.store.Count(t.Context(), endedPrefix); count != maxQueued {
			return fmt.Errorf("%d are written (%w)", count, err)
		}
		return nil
	})
	n.expectFile(n.get(begun.ID), 0, file.Content)
	n.expect("name=before", "")
	n.expect("name=0", "0")
}

func TestRecordsKeepClearOfMaxmemory(t *testing.T) {
	t.Parallel()
	const most = 12 << 20
	r := newRig(t, "redis", "--maxmemory", strconv.Itoa(most))
	n := r.start("a")
	for i := range 150 {
		n.keepAll(ended(n.begin(strconv.Itoa(i)), noise("file", 100_000)))
		if used, _, err := n.redisMemory(t.Context()); used > most*9/10 || used == 0 {
			t.Fatalf("Redis uses %d bytes of %d (%v)", used, most, err)
		}
	}
	n.expect("name=0", "")
	n.expect("name=149", "149")
}

func TestWithoutINFOTheOldestGoWhenRedisIsFull(t *testing.T) {
	t.Parallel()
	r := newRig(t, "redis")
	admin := r.cfg.Redis
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(admin.Do(t.Context(), "ACL", "SETUSER", "pool", "on", ">secret", "~{test}:*", "+@all", "-@dangerous").Err())
	client := redis.NewClient(&redis.Options{Addr: r.server.Addr, Username: "pool", Password: "secret"})
	t.Cleanup(func() { client.Close() })
	r.cfg.Redis = client
	n := r.start("a")
	begun := n.begin("begun")
	n.keepAll(ended(n.begin("old")), begun)

	must(admin.ConfigSet(t.Context(), "maxmemory", "1").Err())
	n.keepAll(ended(n.begin("new")))
	n.keepAll(ended(begun))
	if n.expect("", "begun"); n.dropped(dropNoRoom) != 1 {
		t.Errorf("%d are counted as dropped", n.dropped(dropNoRoom))
	}
	n.expect("state=running", "")
	n.checkBooks()
}
