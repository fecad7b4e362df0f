package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestSessionsThatAllWantASecondPageDoNotDeadlock(t *testing.T) {
	t.Parallel()
	const sessions = 3
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--redis="+testenv.StartRedis(t).URL(), "--max-sessions=3", "--max-pages=4", "--new-page-timeout=3s")
	var conns [sessions]*harness.Conn
	var firstPages [sessions]*harness.Page
	for i := range conns {
		conns[i] = harness.Connect(t, node.URL())
		firstPages[i] = conns[i].NewPage(site.URL)
	}

	var errs [sessions]error
	var all sync.WaitGroup
	for i, conn := range conns {
		all.Go(func() { _, errs[i] = conn.TryNewPage(site.URL) })
	}
	all.Wait()

	var served, refused []*harness.Conn
	for i, err := range errs {
		firstPages[i].ExpectTitle(harness.SiteTitle)
		if err == nil {
			served = append(served, conns[i])
			continue
		}
		refused = append(refused, conns[i])
		if reply, ok := errors.AsType[*harness.Error](err); !ok || !strings.Contains(reply.Message, "--max-pages") {
			t.Errorf("got %v, want a CDP error that names --max-pages", err)
		}
	}
	if len(served) != 1 {
		t.Fatalf("%d sessions got the one spare page", len(served))
	}
	node.WaitCounts(harness.Counts{Sessions: 3, Pages: 4})

	// When the one that was served finishes, its two pages are enough for the others.
	served[0].Close()
	node.WaitCounts(harness.Counts{Sessions: 2, Pages: 2})
	for _, conn := range refused {
		conn.NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	}
}

func TestPopupLoopKeepsToThePageLimitAndTheOpenerRuns(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		const limit = 3
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-sessions=2", fmt.Sprint("--max-pages=", limit))
		conn := harness.Connect(t, node.URL())
		opener := conn.NewPage(site.URL)

		opener.Eval("window.popups = []")
		for range 4 {
			opener.Eval("for (let i = 0; i < 3; i++) popups.push(window.open('/popup.html'))")
			if active := node.Status().Pages.Active; active > limit {
				t.Errorf("%d page tokens are out, over the limit of %d", active, limit)
			}
		}
		if opened := opener.Eval("popups.filter(Boolean).length"); opened != "12" {
			t.Fatalf("Chrome opened %s of 12 popups", opened)
		}
		harness.Eventually(t, func() error {
			// The opener's own view catches a popup that is hidden from the client but still open.
			open, listed := opener.Eval("popups.filter((popup) => !popup.closed).length"), conn.PageURLs()
			if open != fmt.Sprint(limit-1) || len(listed) != limit {
				return fmt.Errorf("%s popups are open and the client lists %q; the limit is %d pages", open, listed, limit)
			}
			return nil
		})
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: limit})

		opener.Eval("popups.forEach((popup) => popup.close())")
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
		if got := opener.Eval("new Promise((resolve) => setTimeout(resolve, 1, 'running'))"); got != "running" {
			t.Errorf("the opener's timer gave %q", got)
		}
	})
}
