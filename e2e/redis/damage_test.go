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

func TestAFullRedisIsNamedAndCanBeEmptied(t *testing.T) {
	t.Parallel()
	redis := startSingle(t)
	server, node := admin(t, redis.primary), harness.StartNode(t, "--redis="+redis.url, "--warm-pages=0")
	brief := harness.StartNode(t, "--redis="+redis.url, "--redis-prefix=brief", "--warm-pages=0", "--job-ttl=2s")
	send := func(to *harness.Node, method, path, body string, status int, want string) string {
		t.Helper()
		got := harness.Do(t, to.Request(method, path, strings.NewReader(body)))
		if got.Status != status || !strings.Contains(got.Body, want) {
			t.Fatalf("%s %s: %d %.300s, want %d and %q", method, path, got.Status, got.Body, status, want)
		}
		return "/" + got.Header.Get("Location")
	}
	const cookies = `[{"name": "id", "value": "1", "domain": "127.0.0.1"}]`
	const resultBytes = 4 << 20
	site := harness.StartSite(t)
	site.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, "<!doctype html><p>Large<!--%s-->", strings.Repeat("x", resultBytes))
	})
	newWatch := `{"url": "` + site.URL + `", "format": "none"}`
	send(node, http.MethodPut, "/jars/shop", cookies, http.StatusOK, "")
	job := send(node, http.MethodPost, "/jobs", `{"url": "`+site.URL+`/large"}`, http.StatusAccepted, "")
	watch := send(node, http.MethodPost, "/watches", newWatch, http.StatusCreated, "")
	awaitAnswer(t, node, job+"/result", http.StatusOK, "Large")
	awaitAnswer(t, node, watch+"/runs", http.StatusOK, `"baseline"`)
	send(brief, http.MethodPost, "/jobs", `{"html": "<p>Brief"}`, http.StatusAccepted, "")
	session := harness.Connect(t, node.URL())

	used := func() int {
		bytes, _ := strconv.Atoi(server.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
		return bytes
	}
	before := used()
	do(t, server, "config", "set", "maxmemory", 1)
	awaitAnswer(t, node, "/health", http.StatusServiceUnavailable, "redis_full")
	send(node, http.MethodPost, "/jobs", `{"html": "<p>More"}`, http.StatusInsufficientStorage, "maxmemory")
	send(node, http.MethodPost, "/watches", newWatch, http.StatusInsufficientStorage, "maxmemory")
	if got := harness.Do(t, node.Request(http.MethodPut, "/jars/more", strings.NewReader(cookies))); !strings.Contains(got.Body, "jar_full") || !strings.Contains(got.Body, "maxmemory") {
		t.Errorf("a new jar got %d %s", got.Status, got.Body)
	}
	session.Close()
	node.WaitCounts(harness.Counts{})

	for _, path := range []string{job, watch, "/jars/shop"} {
		send(node, http.MethodDelete, path, "", http.StatusNoContent, "")
	}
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
	send(node, http.MethodPost, "/watches", newWatch, http.StatusCreated, "")
	do(t, server, "del", "{browserpool}:jobs:records")
	node.WaitLog("Redis lost records of jobs and watches")
}
