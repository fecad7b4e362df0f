package cache

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestWarmPagesFillTheCacheAndAreServedFromIt(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		for _, policy := range [][]string{nil, {"--egress-deny=localhost"}} {
			node, o := startNode(t, append(policy, "--chrome="+chrome)...), startOrigin(t)
			for range 2 {
				var b tab
				harness.Eventually(t, func() error {
					asked := time.Now()
					conn := harness.Connect(t, node.URL(shared))
					if b = (tab{conn.OpenPage("about:blank"), t, conn}); b.Eval(fmt.Sprint("performance.timeOrigin < ", asked.UnixMilli())) == "true" {
						return nil
					}
					b.leave(node)
					return errors.New("no page was older than its session")
				})
				if err := b.Navigate(o.URL + "/"); err != nil {
					t.Fatal(err)
				}
				b.expect("/a.js", "1")
				b.expect(o.otherSite()+"/b.js", map[bool]string{true: "1", false: "failed"}[policy == nil])
				b.leave(node)
			}
		}
	})
}
