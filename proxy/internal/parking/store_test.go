package parking

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

var agent = session.Key{Tenant: "acme", Name: "agent"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachStore(t *testing.T, test func(t *testing.T, open func(keys ...string) store)) {
	client := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	defer client.Close()
	for name, client := range map[string]redis.UniversalClient{"folder": nil, "redis": client} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			test(t, func(keys ...string) store { return store{jar.NewShelf(dir, client, "test", seal.New(keys))} })
		})
	}
	if jars, err := jar.New(jar.InRedis(client, "test"), nil, prometheus.NewRegistry()).List(t.Context(), agent.Tenant); err != nil || len(jars) > 0 {
		t.Errorf("the jars are %v (%v), want none", jars, err)
	}
}

func TestFirstFormatOpensUnderEachNewKey(t *testing.T) {
	fixture, err := os.ReadFile("testdata/parked-v1")
	must(t, err)
	text, content, _ := bytes.Cut(bytes.TrimSpace(fixture[1:]), []byte("\n"))
	const old, next = "0123456789abcdef", "fedcba9876543210"
	eachStore(t, func(t *testing.T, open func(...string) store) {
		must(t, open().shelf.Put(t.Context(), jar.ID(agent), text, content))
		for _, keys := range [][]string{{old}, {next, old}} {
			open(keys...).shelf.Reseal(t.Context(), agent.Tenant, new(seal.Tally))
			saved, err := open(keys[0]).load(t.Context(), agent)
			must(t, err)
			if again, _ := json.Marshal(saved); !bytes.Equal(again, content) {
				t.Errorf("it opens as %s, want %s", again, content)
			}
		}
		if _, err := open(old).load(t.Context(), agent); !errors.Is(err, errUnreadable) {
			t.Errorf("under the old key the error is %v", err)
		}
		if labels, err := open().list(t.Context(), agent.Tenant); err != nil || labels[agent.Name].Tabs != 1 {
			t.Errorf("with no key the labels are %v (%v)", labels, err)
		}
	})
}

func TestExpiredStateIsGoneAndSwept(t *testing.T) {
	eachStore(t, func(t *testing.T, open func(...string) store) {
		s, running := open(), session.Key{Tenant: agent.Tenant, Name: "running"}
		past := &state{Version: formatVersion, Options: options{Park: -time.Second}}
		must(t, errors.Join(s.save(t.Context(), agent, past, false), s.save(t.Context(), running, past, true)))
		if saved, err := s.load(t.Context(), agent); saved != nil || err != nil {
			t.Errorf("it loads as %v (%v)", saved, err)
		}
		_, err := s.list(t.Context(), agent.Tenant)
		must(t, err)
		if left, _ := s.shelf.Labels(t.Context(), agent.Tenant); len(left) != 1 || left[running.Name] == "" {
			t.Errorf("%v are left, want only that of the running session", left)
		}
	})
}

func TestUnreadableStateIsRefusedAndCanBeDiscarded(t *testing.T) {
	eachStore(t, func(t *testing.T, open func(...string) store) {
		for content, advice := range map[string]string{`{"version":9}`: "upgrade this node", `{"version":1,"tabs":"secret`: "DELETE /sessions/agent"} {
			must(t, open().shelf.Put(t.Context(), jar.ID(agent), []byte("?"), []byte(content)))
			if _, err := open().load(t.Context(), agent); !errors.Is(err, errUnreadable) || !strings.Contains(err.Error(), advice) {
				t.Errorf("the error for %s is %v", content, err)
			}
			if found, err := open().discard(t.Context(), agent); !found || err != nil {
				t.Errorf("discarding it gives %t, %v", found, err)
			}
		}
	})
}

func TestLargestStorageIsLeftOutAndNamed(t *testing.T) {
	sized := func(origin string, size int) area { return area{cdp.Visit{Origin: origin}, make([]byte, size)} }
	whole := state{Local: []area{sized("https://large", 900), sized("https://small", 10)}, Tabs: []tab{{"https://tab/", []area{sized("https://tab", 200)}}}}
	if got := whole.trim(1110); len(got.Local) != 2 || got.Gaps != nil {
		t.Errorf("with just enough room it has the gaps %q", got.Gaps)
	}
	got := whole.trim(1109)
	if len(got.Local) != 1 || len(got.Tabs[0].Session) != 1 || len(got.Gaps) != 1 || !strings.Contains(got.Gaps[0], "localStorage of https://large") {
		t.Errorf("it has %d origins and the gaps %q", len(got.Local), got.Gaps)
	}
}

// A node whose Chrome is upstream starts without a data folder, and each session with a name asks its store.
func TestFolderThatCannotBeEnteredIsEmpty(t *testing.T) {
	s := store{jar.NewShelf("testdata/parked-v1/data", nil, "", nil)}
	if saved, err := s.load(t.Context(), agent); saved != nil || err != nil {
		t.Errorf("it has %v (%v), want nothing", saved, err)
	}
	if s.save(t.Context(), agent, &state{Version: formatVersion}, false) == nil {
		t.Error("a save succeeds")
	}
}
