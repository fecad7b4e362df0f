package jobs

import (
	"flag"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the dashboard, light and dark, wide and narrow")

func TestTheDashboardAddsAWatchAndShowsItsChange(t *testing.T) {
	t.Parallel()
	site, mailbox := startSite(t), startMailbox(t)
	c := start(t, append(mailbox.flags, "--token=s3cret", "--capture-egress=any")...)
	c.ends(c.submit(object{"urls": []string{site.page(1), nowhere(t)}}), "done")
	site.sell("<p>Price: 24.99 with delivery</p><p>Two year guarantee</p><p>Only three left</p>")
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))

	script := harness.Start(t, harness.Script("dashboard-watches.mjs", viewer, site.URL, "http://"+c.node.Addr, "s3cret", *screenshots))
	script.ExpectLine("change the page")
	site.sell("<p>Price: 19.99 with delivery</p><p>Two year guarantee</p><p>&lt;img src=x onerror=alert(1)&gt;</p><p>Back in stock</p>")
	script.SendLine("")
	script.ExpectLine("done")
	script.Finish()
	expectIn(t, receive(t, mailbox.letters).text, "+ Price: 19.99")
}
