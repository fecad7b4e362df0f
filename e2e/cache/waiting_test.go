package cache

import (
	"net/http"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestOneMissFetchesForAllThatWait(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	waiters := []tab{open(t, node.URL(shared), o.URL+"/"), open(t, node.URL(shared), o.URL+"/")}
	for _, c := range []struct {
		name, script string
		before       func(fetcher tab)
		meanwhile    func(fetcher tab, release func())
		requests     int
	}{
		{name: "answered", meanwhile: func(_ tab, release func()) { release() }, requests: 1},
		{name: "private", script: "?Cache-Control=private", meanwhile: func(_ tab, release func()) { release() }, requests: 3},
		{name: "leaves", meanwhile: func(fetcher tab, _ func()) { fetcher.conn.Close() }, requests: 2},
		{name: "stops", meanwhile: func(fetcher tab, _ func()) { fetcher.must("Page.stopLoading", nil) }, requests: 2},
		{name: "hangs", meanwhile: func(tab, func()) {}},
		{name: "throttled", meanwhile: func(tab, func()) {}, requests: 2, before: func(fetcher tab) {
			fetcher.must("Network.enable", nil)
			fetcher.must("Network.emulateNetworkConditions", harness.Params{"offline": false, "latency": 1, "downloadThroughput": -1, "uploadThroughput": -1})
		}},
	} {
		path, asked, released := "/"+c.name+".js", make(chan struct{}), make(chan struct{})
		o.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if len(o.seen(path)) == 1 {
				close(asked)
				select {
				case <-released:
				case <-r.Context().Done():
				}
			}
			o.serveFile(w, r)
		})
		start := func(b tab) { b.Eval("self.loaded = " + loading(path+c.script) + "; 0") }
		fetcher := open(t, node.URL(shared), o.URL+"/")
		if c.before != nil {
			c.before(fetcher)
		}
		start(fetcher)
		<-asked
		for _, b := range waiters {
			start(b)
		}
		c.meanwhile(fetcher, func() { close(released) })
		for _, b := range waiters {
			if got := b.Eval("loaded"); !slices.Contains([]string{"1", "2", "3"}, got) || c.requests == 1 && got != "1" {
				t.Errorf("when the fetcher %s, a waiter got %s", c.name, got)
			}
		}
		if got := len(o.seen(path)); c.requests > 0 && got != c.requests {
			t.Errorf("%s: the site had %d requests, want %d", c.name, got, c.requests)
		}
		fetcher.conn.Close()
	}
}
