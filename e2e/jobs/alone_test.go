package jobs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// A trap is a site whose pages never load, so that a test can act while they are in a Chrome.
type trap struct{ *harness.Site }

func startTrap(t *testing.T) trap {
	site := harness.StartSite(t)
	site.HandleFunc("/trap/", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	return trap{site}
}

// await waits for a page's nth load, which must be by the only session and in this mode. It returns that session's browser.
func (s trap) await(c client, path string, nth int, mode string) harness.BrowserStatus {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if hits := s.Hits(path); hits != nth {
			return fmt.Errorf("%s has been loaded %d times, want %d", path, hits, nth)
		}
		return nil
	})
	var list struct {
		Sessions []struct{ Mode, Browser string }
	}
	if err := json.Unmarshal([]byte(c.node.Get("/sessions")), &list); err != nil || len(list.Sessions) != 1 || list.Sessions[0].Mode != mode {
		c.t.Fatalf("the sessions are %+v (%v), want one that is %s", list.Sessions, err, mode)
	}
	for _, browser := range c.node.Status().Browsers {
		if browser.ID == list.Sessions[0].Browser {
			return browser
		}
	}
	c.t.Fatalf("/status lacks the browser of %+v", list.Sessions[0])
	return harness.BrowserStatus{}
}

func TestAPageWhoseChromeDiedRunsAloneOnTheNextNodeToo(t *testing.T) {
	t.Parallel()
	site, flags := startTrap(t), []string{"--redis=" + testenv.StartRedis(t).URL(), "--drain-timeout=1ms"}
	c := start(t, flags...)
	job := c.submit(object{"url": site.URL + "/trap/job"})
	c.node.SignalBrowser(site.await(c, "/trap/job", 1, "shared"), syscall.SIGKILL)
	site.await(c, "/trap/job", 2, "exclusive")
	c.node.Signal(syscall.SIGTERM)
	c.node.Wait()

	c = start(t, flags...)
	c.node.SignalBrowser(site.await(c, "/trap/job", 3, "exclusive"), syscall.SIGKILL)
	failure := c.ends(job, "failed").Error
	expectIn(t, failure.Code+": "+failure.Message, "browser_crashed: ", "most likely kills Chrome", "browser_gone: ")
}

func TestAfterItsChromeDiedAWatchsRunIsRepeatedAloneAndAScriptIsNot(t *testing.T) {
	t.Parallel()
	site, c := startTrap(t), start(t, "--job-attempts=1")
	watch := c.watch(object{"url": site.URL + "/trap/watch"})
	for i, mode := range []string{"shared", "exclusive"} {
		c.node.SignalBrowser(site.await(c, "/trap/watch", i+1, mode), syscall.SIGKILL)
	}
	run := c.until(watch, func(a answer) bool { return a.LastRun.ID != "" }).LastRun.ID
	expectIn(t, c.get(watch + "/runs/" + run).Pages[0].Error.Message, "most likely kills Chrome")

	job := c.submit(object{"attempts": 5, "steps": []object{{"action": "goto", "url": site.URL + "/trap/script"}}})
	c.node.SignalBrowser(site.await(c, "/trap/script", 1, "shared"), syscall.SIGKILL)
	if page := c.ends(job, "failed").Pages[0]; page.Attempts != 1 || page.Error.Code != "script_failed" || site.Hits("/trap/script") != 1 {
		t.Errorf("the script is %+v, after %d loads", page, site.Hits("/trap/script"))
	}
}
