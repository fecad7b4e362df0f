//go:build release

package compat

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestAFleetWithTheLastReleaseRelaysAndForwardsBothWays(t *testing.T) {
	t.Parallel()
	unchanged := func(_ string, message object) object { return message }
	for name, pair := range map[string][2]harness.Starter{
		"old gateway": {harness.StartReleasedNode, harness.StartNode},
		"old host":    {harness.StartNode, harness.StartReleasedNode},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			converse(t, pair[0], pair[1], unchanged)
		})
	}
}

// await waits until a route's answer has part.
func await(t *testing.T, node *harness.Node, path, part string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if answer := node.Get(path); !strings.Contains(answer, part) {
			return fmt.Errorf("%s is not in %s: %.1000s", part, path, answer)
		}
		return nil
	})
}

// create returns the path of what a POST makes under path.
func create(t *testing.T, node *harness.Node, route, under, body string, status int) string {
	t.Helper()
	return under + "/" + harness.Decode[struct{ ID string }](t, call(t, node, route, body, status)).ID
}

func stop(t *testing.T, node *harness.Node) {
	t.Helper()
	node.Signal(os.Interrupt)
	if code := node.Wait(); code != 0 {
		t.Fatalf("the node exited with code %d", code)
	}
}

func TestWhatTheLastReleaseStoredIsOpened(t *testing.T) {
	t.Parallel()
	t.Run("folder", func(t *testing.T) { testStored(t) })
	t.Run("redis", func(t *testing.T) { testStored(t, "--redis="+testenv.StartRedis(t).URL()) })
}

func testStored(t *testing.T, flags ...string) {
	t.Parallel()
	site := harness.StartSite(t)
	page := fmt.Sprintf(`{"url": %q}`, site.URL)
	flags = append(flags, "--data-dir="+t.TempDir(), "--warm-pages=0", "--capture-egress=any")
	inPage := func(node *harness.Node, option, path, script string) string {
		conn := harness.Connect(t, node.URL(option))
		defer node.WaitCounts(harness.Counts{})
		defer conn.Close()
		return conn.NewPage(site.URL + path).Eval(script)
	}

	old := harness.StartReleasedNode(t, flags...)
	inPage(old, "profile=work", "/login", `localStorage.mark = "kept"`)
	inPage(old, "cookies=shop", "/login", "0")
	await(t, old, "/jars", `"shop"`)
	done := create(t, old, "POST /jobs", "/jobs", page, http.StatusAccepted)
	await(t, old, done, `"state":"done"`)
	watch := create(t, old, "POST /watches", "/watches", page, http.StatusCreated)
	await(t, old, watch+"/runs", `"outcome":"baseline"`)
	archive := old.Get("/profiles/work/archive")
	stop(t, old)
	old = harness.StartReleasedNode(t, append(flags, "--max-jobs=0")...)
	queued := create(t, old, "POST /jobs?locale=de-DE", "/jobs", `{"steps": [{"action": "eval", "expression": "navigator.language"}]}`, http.StatusAccepted)
	await(t, old, queued, `"state":"queued"`)
	stop(t, old)

	node := harness.StartNode(t, flags...)
	await(t, node, queued, `"state":"done"`)
	call(t, node, "GET "+queued+"/result", "", http.StatusOK, "de-DE")
	call(t, node, "GET "+done+"/result", "", http.StatusOK, harness.SiteTitle)
	await(t, node, create(t, node, "POST "+watch+"/run", watch+"/runs", "", http.StatusAccepted), `"outcome":"unchanged"`)
	call(t, node, "PUT /profiles/copy/archive", archive, http.StatusNoContent)
	for option, want := range map[string]string{"profile=work": "user=a kept", "profile=copy": "user=a kept", "cookies=shop": "user=a undefined"} {
		if got := inPage(node, option, "/", "document.cookie + ' ' + localStorage.mark"); got != want {
			t.Errorf("with %s the page has %q, want %q", option, got, want)
		}
	}
}

func TestAWatchChangesOnlyWithItsPageWhetherOrNotTheLastReleaseReadsIt(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	var plain, framed atomic.Int32
	site.HandleFunc("/shop", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<h1>Kettle %d</h1>19<sup>99</sup><input value=1><iframe srcdoc="Price %d"></iframe>`, plain.Load(), framed.Load())
	})
	flags := []string{"--data-dir=" + t.TempDir(), "--warm-pages=0", "--capture-egress=any"}
	node := harness.StartReleasedNode(t, flags...)
	watch := create(t, node, "POST /watches", "/watches", fmt.Sprintf(`{"url": %q, "paused": true, "format": "none"}`, site.URL+"/shop"), http.StatusCreated)
	run := func(outcome string) {
		t.Helper()
		await(t, node, create(t, node, "POST "+watch+"/run", watch+"/runs", "", http.StatusAccepted), `"outcome":"`+outcome+`"`)
	}
	run("baseline")
	for range 2 {
		stop(t, node)
		node = harness.StartNode(t, flags...)
		run("unchanged")
		framed.Add(1)
		run("changed")
		stop(t, node)
		node = harness.StartReleasedNode(t, flags...)
		run("unchanged")
	}
	stop(t, node)
	node = harness.StartNode(t, flags...)
	plain.Add(1)
	run("changed")
	run("unchanged")
}
