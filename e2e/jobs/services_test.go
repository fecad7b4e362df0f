package jobs

import (
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

func TestABucketThatThrottlesOrLosesObjectsLeavesNothingPendingOrUntold(t *testing.T) {
	t.Parallel()
	site, mailbox, s3 := startSite(t), startMailbox(t), s3test.Start(t)
	c := start(t, append(mailbox.flags, "--results-bucket="+s3.Address(), "--job-attempts=1")...)
	long := strings.Repeat("<p>A line</p>", 1000)

	s3.Set(s3test.Times(2, s3test.Refuse("", http.StatusServiceUnavailable, "SlowDown")))
	job := c.submit(object{"html": long})
	c.ends(job, "done")
	site.sell(long + "<p>In stock</p>")
	watch := c.watch(site.shopWatch(object{"email": "ann@example.com", "format": "none"}))
	c.run(watch, "baseline", 0)

	s3.Lose()
	expectIn(t, c.call(http.StatusNotFound, http.MethodGet, job+"/result", nil).Error.Message, "no longer stored")
	s3.Set(s3.NoListing)
	expectIn(t, c.call(http.StatusServiceUnavailable, http.MethodGet, job+"/result", nil).Error.Message, "either the object is lost", "s3:ListBucket")

	site.sell(long + "<p>Sold out</p>")
	page := c.get(c.run(watch, "changed", 1)).Pages[0]
	expectIn(t, page.NoDiff, "cannot read the earlier text", "s3:ListBucket")
	c.send(http.StatusServiceUnavailable, http.MethodGet, page.Earlier, nil)
	letter := receive(t, mailbox.letters)
	expectIn(t, letter.text, "Changed: ", page.NoDiff)
	expectIn(t, letter.html, "It changed, but has no diff")

	s3.Set(s3test.Refuse(http.MethodPut, http.StatusForbidden, "AccessDenied"))
	expectIn(t, c.ends(c.submit(object{"html": long}), "failed").Error.Message, "lacks the permission s3:PutObject")
	expectIn(t, c.node.Get("/metrics"), `browserpool_result_failures_total{operation="write"} 1`, `browserpool_task_failures_total{state="retried",task="judge"} 2`)
	c.node.WaitLog("the storage of results failed")
	if log := c.node.Stderr(); strings.Contains(log, s3test.Secret) || strings.Contains(log, s3test.Key) {
		t.Errorf("the log has the login:\n%s", log)
	}
}

func TestMailThatTheServerWillNotRelayArrivesOnceItIsMended(t *testing.T) {
	t.Parallel()
	site, mailbox := startSite(t), startMailbox(t)
	c := start(t, mailbox.flags...)
	mailbox.noRelay.Store(true)
	watch := c.watch(object{
		"url": site.page(1), "paused": true, "format": "none", "notify": "always", "email": []string{"unknown@example.com", "ann@example.com"},
	})
	run := c.run(watch, "baseline", 2)
	held := c.until(run, func(a answer) bool { return a.Notifications[0].Attempts > 0 && a.Notifications[1].Attempts > 0 }).Notifications
	expectIn(t, held[0].State+held[1].State+held[0].Error+held[1].Error, "failed", "pending", "refused the recipient", "Relay access denied", "--smtp")
	c.node.WaitLog("a notification failed and will be tried again")

	mailbox.noRelay.Store(false)
	c.notified(run)
	if letter := receive(t, mailbox.letters); letter.to[0] != "ann@example.com" || len(mailbox.letters) > 0 {
		t.Errorf("the mail is %+v, and %d more came", letter, len(mailbox.letters))
	}
}
