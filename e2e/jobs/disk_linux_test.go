package jobs

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// The node has a mount namespace of its own, in which its jobs are on a disk of 4 MiB.
func TestResultsStopShortOfFillingTheDisk(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	site.sell(strings.Repeat("<!--"+strings.Repeat("x", 993)+"-->", 1000))
	const mount = `mkdir "$0/jobs" && mount -t tmpfs -o size=4m none "$0/jobs" && exec "$@"`
	dir := t.TempDir()
	serve := harness.ServeCommand(t, "--warm-pages=0", "--data-dir="+dir)
	c := client{t: t, node: harness.StartNodeBy(t, exec.Command("unshare", append([]string{"--map-root-user", "--mount", "sh", "-c", mount, dir}, serve.Args...)...))}
	page := object{"url": site.URL + "/shop", "attempts": 1}

	var kept string
	for range 3 {
		kept = c.submit(page)
		c.ends(kept, "done")
	}
	if refusal := c.ends(c.submit(page), "failed").Pages[0].Error; refusal.Code != "storage_full" || !strings.Contains(refusal.Message, "--data-dir") {
		t.Errorf("the fourth megabyte failed with %+v", refusal)
	}
	c.send(http.StatusNoContent, http.MethodDelete, kept, nil)
	harness.Eventually(t, func() error {
		if job := c.until(c.submit(page), func(a answer) bool { return a.State == "done" || a.State == "failed" }); job.State != "done" {
			return fmt.Errorf("after a deletion, the job is %+v", job)
		}
		return nil
	})
}
