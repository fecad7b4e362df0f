package jobs

import (
	"fmt"
	"html"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

func TestARotatingImageSendsNothingAndANewPriceSendsOneMail(t *testing.T) {
	t.Parallel()
	site, mailbox, hook := startSite(t), startMailbox(t), startHook(t, 0)
	c := start(t, append(mailbox.flags, "--min-watch-interval=0s")...)
	site.sell("<p>Price: €24.99</p>")
	watch := c.watch(site.shopWatch(object{"name": "Kettle", "email": "ann@example.com", "webhook": hook.URL, "webhookSecret": "plain words"}))

	baseline := c.file(c.get(c.run(watch, "baseline", 0)).Pages[0].Archive)
	if page := c.get(c.run(watch, "unchanged", 0)).Pages[0]; page.Archive != "" {
		t.Errorf("an unchanged run kept its archive: %+v", page)
	}
	c.send(http.StatusOK, http.MethodPatch, watch, object{"notify": "never"})
	if picture := c.file(c.get(c.run(watch, "unchanged", 0)).Pages[0].Archive); !strings.HasPrefix(picture.Body, "\x89PNG") || picture.Body == baseline.Body {
		t.Error("the page's pixels did not change, so this test shows nothing")
	}
	c.send(http.StatusOK, http.MethodPatch, watch, object{"notify": nil, "format": "html"})

	site.sell("<p>Price: €19.99</p>")
	changed := c.notified(c.run(watch, "changed", 2))
	letter := receive(t, mailbox.letters)
	if letter.subject != "Changed: Kettle" || fmt.Sprint(letter.to) != "[ann@example.com]" {
		t.Errorf("the mail is %+v", letter)
	}
	expectIn(t, letter.text, site.URL+"/shop", "  Kettle\n- Price: €24.99\n+ Price: €19.99\n")
	expectIn(t, letter.html, "<td>Price: €24.99</td>", "<td>Price: €19.99</td>")
	expectIn(t, hook.next(t, "plain words").body, `"type":"watch.changed"`, `-Price: €24.99\n+Price: €19.99`, changed.Pages[0].Archive)
	expectIn(t, c.file(changed.Pages[0].Diff).Body, "-Price: €24.99\n+Price: €19.99\n")
	expectIn(t, c.file(changed.Pages[0].Archive).Body, "<p>Price: €19.99</p>", "<aside")

	// An error page is a failure, which is reported once and leaves the baseline.
	site.shop.Store(nil)
	c.run(watch, "failed", 0)
	c.notified(c.run(watch, "failed", 2))
	c.run(watch, "failed", 0)
	expectIn(t, receive(t, mailbox.letters).text, "Failed to load: Kettle", "the site answered 503")
	site.sell("<p>Price: €19.99</p>")
	c.run(watch, "unchanged", 0)

	// A page's text and a watch's name stay text, and one bad address stops no other's mail.
	const markup = `<img src=x onerror=alert(1)>`
	c.send(http.StatusOK, http.MethodPatch, watch, object{
		"name": "Café\r\nBcc: eve@example.com " + markup, "email": []string{"unknown@example.com", "ann@example.com"}, "webhook": nil,
	})
	site.sell("<pre>" + html.EscapeString(markup) + "\n.\nQUIT</pre>")
	if sent := c.notified(c.run(watch, "changed", 2)).Notifications; sent[0].State != "failed" || sent[0].Attempts != 1 || sent[1].State != "delivered" {
		t.Errorf("the notifications are %+v", sent)
	}
	letter = receive(t, mailbox.letters)
	if letter.subject != "Changed: Café Bcc: eve@example.com "+markup || letter.header.Get("Bcc") != "" || len(letter.to) != 1 || strings.Contains(letter.html, "<img") {
		t.Errorf("the mail is %+v", letter)
	}
	expectIn(t, letter.text, "+ "+markup+"\n+ .\n+ QUIT\n")

	// On its schedule it runs by itself, and keeps only so much history.
	c.send(http.StatusOK, http.MethodPatch, watch, object{"schedule": "500ms", "history": 2})
	c.send(http.StatusOK, http.MethodPost, watch+"/resume", nil)
	c.until(watch+"/runs", func(a answer) bool { return len(a.Runs) == 2 && a.Runs[0].Outcome == "unchanged" })
	c.send(http.StatusNoContent, http.MethodDelete, watch, nil)
	if len(mailbox.letters) > 0 || strings.Contains(c.node.Stderr(), "s3cret") {
		t.Errorf("%d more mails came, and the log is:\n%s", len(mailbox.letters), c.node.Stderr())
	}
}

func TestACrashAfterAChangeIsFoundLosesNoMail(t *testing.T) {
	t.Parallel()
	site, mailbox := startSite(t), startMailbox(t)
	flags := append(mailbox.flags, "--data-dir="+t.TempDir(), "--lease=2s", "--external-url=ws://127.0.0.1/pool")
	c := start(t, append(flags, "--capture-egress=any")...)
	site.sell("<p>In stock</p>")
	watch := c.watch(site.shopWatch(object{"email": "ann@example.com", "format": "pdf"}))
	c.run(watch, "baseline", 0)
	site.sell("<p>Sold out</p>")
	mailbox.stall.Store(true)
	run := c.run(watch, "changed", 1)
	receive(t, mailbox.stalled)
	c.node.Signal(syscall.SIGKILL)
	c.node.Wait()

	mailbox.stall.Store(false)
	c = start(t, flags...)
	expectIn(t, receive(t, mailbox.letters).text, "- In stock\n+ Sold out", "http://127.0.0.1/pool/dashboard#"+strings.Replace(run, "/runs", "", 1))
	expectIn(t, c.file(c.notified(run).Pages[0].Archive).Body, "%PDF")
}
