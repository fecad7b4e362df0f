package render

import (
	"encoding/json"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// expectOnlySession checks the mode of the node's one session, and returns its browser.
func (f fixture) expectOnlySession(mode string) harness.BrowserStatus {
	f.Helper()
	var list struct {
		Sessions []struct{ Mode, Browser string }
	}
	if err := json.Unmarshal([]byte(f.node.Get("/sessions")), &list); err != nil || len(list.Sessions) != 1 || list.Sessions[0].Mode != mode {
		f.Fatalf("the sessions are %+v (%v), want one that is %s", list.Sessions, err, mode)
	}
	for _, browser := range f.node.Status().Browsers {
		if browser.ID == list.Sessions[0].Browser {
			return browser
		}
	}
	f.Fatalf("/status lacks the browser of %+v", list.Sessions[0])
	return harness.BrowserStatus{}
}

func TestRenderWhoseChromeDiedIsTriedOnceMoreAlone(t *testing.T) {
	f := start(t)
	release := make(chan struct{})
	f.site.HandleFunc("/second", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			fmt.Fprint(w, "survived")
		case <-r.Context().Done():
		}
	})
	answer := f.later(t.Context(), "/content", body{"url": f.site.URL + "/second"})
	f.waitForHits("/second", 1)
	f.node.SignalBrowser(f.expectOnlySession("shared"), syscall.SIGKILL)
	f.waitForHits("/second", 2)
	f.expectOnlySession("exclusive")
	close(release)
	f.contains(<-answer, "200 OK", "survived")
	f.node.WaitCounts(harness.Counts{})

	answer = f.later(t.Context(), "/content", body{"url": f.hang("/never")})
	for hits, mode := range []string{"shared", "exclusive"} {
		f.waitForHits("/never", hits+1)
		f.node.SignalBrowser(f.expectOnlySession(mode), syscall.SIGKILL)
	}
	f.contains(<-answer, "502", "browser_crashed", "most likely kills Chrome", "browser_gone: ")
	f.equal(f.site.Hits("/never"), 2)
}
