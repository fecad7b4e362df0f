package notify

import (
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

// refuseAt serves one client, and gives a reply to one command, or to the message's end if that is ".".
func refuseAt(t *testing.T, step, reply string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		socket, err := listener.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		conn := textproto.NewConn(socket)
		for answer := "220 ready"; conn.PrintfLine("%s", strings.ReplaceAll(answer, "\n", "\r\n")) == nil; {
			line := "."
			if answer == "354 go on" {
				_, err = conn.ReadDotBytes()
			} else {
				line, err = conn.ReadLine()
			}
			switch {
			case err != nil:
				return
			case strings.HasPrefix(line, step):
				answer = reply
			case line == "DATA":
				answer = "354 go on"
			default:
				answer = "250 ok"
			}
		}
	}()
	return "smtp://" + listener.Addr().String()
}

func TestOnlyARefusalOfTheRecipientIsFinal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		step    string
		final   bool
		replies []string
	}{
		{"RCPT", true, []string{
			// Postfix
			"550 5.1.1 <sender@example.org>: Recipient address rejected: User unknown in local recipient table",
			"550 5.1.1 <sender@example.org>: Recipient address rejected: User unknown in relay recipient table",
			"550 5.1.2 <sender@example.org>: Recipient address rejected: Domain not found",
			"550 5.1.6 <sender@example.org>: Recipient address rejected: User has moved to new@example.net",
			"556 5.1.10 <sender@example.org>: Recipient address rejected: Domain example.org does not accept mail (nullMX)",
			"504 5.5.2 <sender@example.org>: Recipient address rejected: need fully-qualified address",
			"501 5.1.3 Bad recipient address syntax",
			// Exim
			"550 Unknown user", "550 No Such User Here",
			// Exchange and Microsoft 365
			"550 5.1.10 RESOLVER.ADR.RecipientNotFound; Recipient not found by SMTP address lookup",
			// Gmail
			"550-5.1.1 The email account that you tried to reach does not exist. Please try\n550 5.1.1 double-checking the recipient's email address",
			"550 5.2.1 The email account that you tried to reach is inactive.",
			// Amazon SES, sendmail and others
			"501 Invalid RCPT TO address provided", "553 5.3.0 <sender@example.org>... No such user",
			"550 sorry, no mailbox here by that name (#5.1.1)", "550 5.1.1 Empfänger unbekannt",
		}},
		{"RCPT", false, []string{
			// Postfix
			"554 5.7.1 <sender@example.org>: Relay access denied",
			"554 5.7.1 <sender@example.org>: Recipient address rejected: Access denied",
			"554 5.7.1 <unknown[192.0.2.1]>: Client host rejected: Access denied",
			"550 5.1.0 <watch@example.com>: Sender address rejected: User unknown in local recipient table",
			"553 5.7.1 <watch@example.com>: Sender address rejected: not owned by user pool",
			"504 5.5.2 <node>: Helo command rejected: need fully-qualified hostname",
			"450 4.1.1 <sender@example.org>: Recipient address rejected: unverified address: User unknown",
			// Exim
			"550 relay not permitted", "550 authentication required", "550 Administrative prohibition",
			"550-Verification failed for <watch@example.com>\n550-Unrouteable address\n550 Sender verify failed",
			"550-Unrouteable address\n550 Sender verify failed",
			// Exchange and Microsoft 365
			"550 5.7.54 SMTP; Unable to relay recipient in non-accepted domain", "550 5.7.64 TenantAttribution; Relay Access Denied",
			"550 5.1.8 Access denied, bad outbound sender", "530 5.7.57 Client not authenticated to send mail",
			// Gmail
			"550 5.7.0 Mail relay denied [192.0.2.1].", "550 5.4.5 Daily user sending limit exceeded.", "552 5.2.2 The recipient's inbox is out of storage space.",
			// sendmail and others
			"550 5.7.1 <sender@example.org>... Relaying denied. Proper authentication required.",
			"553 5.1.8 <sender@example.org>... Domain of sender address watch@example.com does not exist",
			"550 5.1.1 <watch@example.com>... User unknown", "535 Invalid user", "553 sorry, that domain isn't in my list of allowed rcpthosts (#5.7.1)",
			// A code of policy, whatever the words
			"550 5.7.1 Your account is disabled", "550 5.7.1 Relaying forbidden: invalid recipient domain", "550 5.7.1 No such user!",
			"550 5.7.1 Requested action not taken: mailbox unavailable", "550 5.7.606 User unknown", "550 no such user (#5.7.1)",
			"550-Unknown user\n550 5.7.0 Refused",
			// Words that may be about the route or the login. The first is how OpenSMTPD refuses to relay.
			"550 Invalid recipient: <sender@example.org>", "550 Unrouteable address", "550 Your account is disabled", "550 Invalid user",
			"550 Unknown recipient domain", "550 Bad address", "550 5.5.0 Requested action not taken: mailbox unavailable",
			"550 5.4.1 Recipient address rejected: Access denied. AS(201806281)",
			// Words that belie the code
			"550 5.1.1 Relaying forbidden", "550 5.2.1 Your account is disabled", "550 5.2.1 The user is receiving mail at a rate that prevents delivery",
		}},
		{"MAIL", false, []string{"530 Authentication required", "550 5.1.1 User unknown", "501 Invalid MAIL FROM address provided"}},
		{"DATA", false, []string{"554 5.5.1 Error: no valid recipients"}},
		{".", false, []string{
			"554 Message rejected: Email address is not verified. The following identities failed the check in region EU-WEST-1: sender@example.org",
			"554 5.2.252 SendAsDenied; pool@example.com not allowed to send as watch@example.com",
			"552 5.3.4 Message size exceeds fixed limit", "554 Transaction failed: Invalid address",
		}},
		{".", true, []string{"550 5.1.1 <sender@example.org> User unknown"}},
	} {
		for _, reply := range c.replies {
			m, _ := NewMailer(refuseAt(t, c.step, reply), "watch@example.com", nil)
			err := m.send(t.Context(), "id", Mail{To: "sender@example.org", Text: "text", HTML: "html"})
			words := strings.Fields(reply)
			if _, isFinal := errors.AsType[final](err); isFinal != c.final || !strings.Contains(fmt.Sprint(err), words[len(words)-1]) {
				t.Errorf("%q at %s: final is %t: %v", reply, c.step, isFinal, err)
			}
		}
	}
}

func TestAMailThatWasTakenIsNotSentAgainForABadFarewell(t *testing.T) {
	m, _ := NewMailer(refuseAt(t, "QUIT", "421 4.3.0 closing"), "watch@example.com", nil)
	if err := m.send(t.Context(), "id", Mail{To: "ann@example.org"}); err != nil {
		t.Error(err)
	}
}

func TestAMailThatNoNodeHasTakenSaysSoAndKeepsItsAttemptsAndReply(t *testing.T) {
	t.Parallel()
	cfg := storetest.Kinds["file"](t)()
	tried := Delivery{State: statePending, Attempts: 2, Error: "451 try later"}
	old := []parcel[Mail]{
		{About: "untried", Delivery: Delivery{State: statePending}}, {About: "tried", Delivery: tried},
		{About: "last", Delivery: tried, Waits: len(pauses)},
	}
	storetest.Write(t, cfg.Store, func(tx *store.Tx) {
		Mail{To: "new@example.org"}.Post(tx, "new")
		for _, p := range old {
			tx.Put(deliveries(p.About), p.Delivery)
			mails.Add(tx, time.Now().Add(-unsentAfter), p)
		}
	})
	storetest.Go(t, NewSender(cfg, nil, nil).Run)
	for _, p := range old {
		storetest.Eventually(t, func() error {
			got, err := Deliveries(t.Context(), cfg.Store, p.About)
			if err != nil {
				return err
			}
			if d := got[0]; d.Attempts != p.Delivery.Attempts || (d.State == stateFailed) != (p.About == "last") ||
				!strings.Contains(d.Error, "--smtp") || !strings.Contains(d.Error, "backlog") || !strings.HasSuffix(d.Error, p.Delivery.Error) {
				return fmt.Errorf("the %s mail is %+v", p.About, d)
			}
			return nil
		})
	}
	queued, err := store.List[struct{ Payload parcel[Mail] }](t.Context(), cfg.Store, store.Range{Prefix: mails.Prefix()})
	if err != nil || len(queued) != 3 {
		t.Fatalf("the queue is %+v (%v)", queued, err)
	}
	for _, task := range queued {
		if p := task.Payload; p.About == "new" && p.Waits != 0 || p.About == "tried" && (p.Waits != 1 || p.Delivery != tried) {
			t.Errorf("the queue has %+v", p)
		}
	}
}
