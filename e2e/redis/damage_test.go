package redis

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestFleetMendsADeletedKeyAndSaysSo(t *testing.T) {
	t.Parallel()
	redis := startSingle(t)
	f := startFullFleet(t, redis.url, "--lease=4s")
	do(t, admin(t, redis.primary), "del", "{browserpool}:tickets")
	awaitAnswer(t, f.host, "/health", http.StatusServiceUnavailable, "{browserpool}:tickets had 0 entries instead of 4")
	for _, node := range []*harness.Node{f.host, f.other} {
		node.WaitLog("Redis lost part of the fleet's state, which nodes are putting back")
		if repairs := node.Metric("browserpool_redis_repairs_total"); repairs != 1 {
			t.Errorf("a node counts %v repairs", repairs)
		}
	}
	awaitAnswer(t, f.host, "/health", http.StatusOK, "")
	f.expectServedInOrder()
}

// send returns the path of what the request has made.
func send(t *testing.T, to *harness.Node, method, path, body string, status int, want string) string {
	t.Helper()
	got := harness.Do(t, to.Request(method, path, strings.NewReader(body)))
	if got.Status != status || !strings.Contains(got.Body, want) {
		t.Fatalf("%s %s: %d %.300s, want %d and %q", method, path, got.Status, got.Body, status, want)
	}
	return "/" + got.Header.Get("Location")
}

func TestAFullRedisIsNamedAndCanBeEmptied(t *testing.T) {
	t.Parallel()
	redis := startSingle(t)
	server, node := admin(t, redis.primary), harness.StartNode(t, "--redis="+redis.url, "--warm-pages=0")
	brief := harness.StartNode(t, "--redis="+redis.url, "--redis-prefix=brief", "--warm-pages=0", "--job-ttl=2s")
	const cookies = `[{"name": "id", "value": "1", "domain": "127.0.0.1"}]`
	const resultBytes = 4 << 20
	site := harness.StartSite(t)
	site.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "<!doctype html><p>Large<!--%s-->", strings.Repeat("x", resultBytes))
	})
	newWatch := `{"url": "` + site.URL + `", "format": "none"}`
	send(t, node, http.MethodPut, "/jars/shop", cookies, http.StatusOK, "")
	job := send(t, node, http.MethodPost, "/jobs", `{"url": "`+site.URL+`/large"}`, http.StatusAccepted, "")
	watch := send(t, node, http.MethodPost, "/watches", newWatch, http.StatusCreated, "")
	awaitAnswer(t, node, job+"/result", http.StatusOK, "Large")
	awaitAnswer(t, node, watch+"/runs", http.StatusOK, `"baseline"`)
	send(t, brief, http.MethodPost, "/jobs", `{"html": "<p>Brief"}`, http.StatusAccepted, "")
	harness.Connect(t, node.URL("profile=kept")).Close()
	session := harness.Connect(t, node.URL())

	used := func() int {
		bytes, _ := strconv.Atoi(server.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
		return bytes
	}
	before := used()
	do(t, server, "config", "set", "maxmemory", 1)
	awaitAnswer(t, node, "/health", http.StatusServiceUnavailable, "redis_full")
	send(t, node, http.MethodPost, "/jobs", `{"html": "<p>More"}`, http.StatusInsufficientStorage, "maxmemory")
	send(t, node, http.MethodPost, "/watches", newWatch, http.StatusInsufficientStorage, "maxmemory")
	if got := harness.Do(t, node.Request(http.MethodPut, "/jars/more", strings.NewReader(cookies))); !strings.Contains(got.Body, "jar_full") || !strings.Contains(got.Body, "maxmemory") {
		t.Errorf("a new jar got %d %s", got.Status, got.Body)
	}
	if _, err := harness.Dial(t, node.URL("profile=new")); !strings.Contains(fmt.Sprint(err), "maxmemory") {
		t.Errorf("a new profile got %v", err)
	}
	send(t, node, http.MethodPost, "/profiles/new/reservation", "", http.StatusOK, "maxmemory") // in the last line of its news
	send(t, node, http.MethodGet, "/profiles/new", "", http.StatusNotFound, "")
	send(t, node, http.MethodGet, "/profiles/kept", "", http.StatusOK, "kept")
	harness.Connect(t, node.URL("profile=kept", "cookies=shop")).Close()
	session.Close()
	node.WaitCounts(harness.Counts{})

	for _, path := range []string{job, watch, "/jars/shop", "/profiles/kept"} {
		send(t, node, http.MethodDelete, path, "", http.StatusNoContent, "")
	}
	send(t, node, http.MethodGet, "/profiles", "", http.StatusOK, "[]")
	awaitAnswer(t, brief, "/jobs", http.StatusOK, "[]")
	harness.Eventually(t, func() error {
		if left, freed := server.HKeys(t.Context(), "{browserpool}:jobs:records").Val(), before-used(); len(left) > 0 || freed < resultBytes*3/4 {
			return fmt.Errorf("%d bytes have been freed, and these records are left: %v", freed, left)
		}
		return nil
	})
	do(t, server, "config", "set", "maxmemory", 0)
	awaitAnswer(t, node, "/health", http.StatusOK, "")

	// Records cannot be made anew, so their loss is said.
	send(t, node, http.MethodPost, "/watches", newWatch, http.StatusCreated, "")
	do(t, server, "del", "{browserpool}:jobs:records")
	node.WaitLog("Redis lost records of jobs and watches")
}

func TestAnOverwrittenKeyIsNamedAndItsRemovalIsTheCure(t *testing.T) {
	t.Parallel()
	redis := startSingle(t)
	server, node := admin(t, redis.primary), harness.StartNode(t, "--redis="+redis.url, "--warm-pages=0")
	send(t, node, http.MethodPut, "/jars/shop", "[]", http.StatusOK, "")
	for key, paths := range map[string][]string{
		"{browserpool}:jobs:records":                              {"/jobs"},
		"{browserpool}:profiles":                                  {"/profiles", "/profiles/shop"},
		server.Keys(t.Context(), "{browserpool}:jars:*").Val()[0]: {"/jars", "/jars/other"},
	} {
		do(t, server, "set", key, "x")
		for _, path := range paths {
			send(t, node, http.MethodGet, path, "", http.StatusServiceUnavailable, "remove "+key+" and no other")
		}
		do(t, server, "del", key)
		send(t, node, http.MethodGet, paths[0], "", http.StatusOK, "")
	}
}

func TestALostRecordIsNamedAndWhatItStallsCanBeCured(t *testing.T) {
	t.Parallel()
	const records = "{browserpool}:jobs:records"
	redis, site := startSingle(t), harness.StartSite(t)
	// With its only slot taken, the node leaves work queued.
	site.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	server, node := admin(t, redis.primary), harness.StartNode(t, "--redis="+redis.url, "--warm-pages=0", "--max-jobs=1")
	first := func(prefix string) (key string) {
		harness.Eventually(t, func() error {
			for _, key = range server.HKeys(t.Context(), records).Val() {
				if strings.HasPrefix(key, prefix) {
					return nil
				}
			}
			return fmt.Errorf("no key begins with %s", prefix)
		})
		return key
	}
	lose := func(prefix string) string {
		key := first(prefix)
		do(t, server, "hdel", records, key)
		harness.Eventually(t, func() error {
			for _, record := range node.Logs("Redis lost records of jobs and watches") {
				if record.Text("first") == key {
					return nil
				}
			}
			return fmt.Errorf("the log does not name %s", key)
		})
		return key
	}
	slow := send(t, node, http.MethodPost, "/jobs", `{"url": "`+site.URL+`/slow"}`, http.StatusAccepted, "")
	first("slot/")

	job := send(t, node, http.MethodPost, "/jobs", `{"html": "<p>Queued"}`, http.StatusAccepted, "")
	lose("ready/")
	send(t, node, http.MethodDelete, job, "", http.StatusNoContent, "")

	watch := send(t, node, http.MethodPost, "/watches", `{"url": "`+site.URL+`", "format": "none"}`, http.StatusCreated, "")
	lose("ready/")
	due := lose("due/")
	send(t, node, http.MethodPost, watch+"/resume", "", http.StatusOK, "")
	if back := first("due/"); back != due {
		t.Errorf("the watch's place was %s, and is %s", due, back)
	}
	send(t, node, http.MethodDelete, watch, "", http.StatusNoContent, "")

	lose("page/")
	lose("slot/")
	send(t, node, http.MethodDelete, slow, "", http.StatusNoContent, "")
	awaitText(t, server, "[]", "hkeys", records)
}
