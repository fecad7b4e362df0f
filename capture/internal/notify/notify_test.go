package notify

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/emersion/go-smtp"
	"github.com/wneessen/go-mail"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

func TestAMessageIsGivenUpAfterItsLastPause(t *testing.T) {
	cfg := storetest.Kinds["file"](t)()
	handle := deliver(NewSender(cfg, nil, nil), mails, func(context.Context, string, Mail) error { return errors.New("away") })
	storetest.Write(t, cfg.Store, func(tx *store.Tx) { Mail{To: "a@example.com"}.Post(tx, "run") })
	for range len(pauses) + 1 {
		storetest.Write(t, cfg.Store, func(tx *store.Tx) {
			var task struct{ Payload parcel[Mail] }
			key := tx.Keys(store.Range{Prefix: mails.Prefix()})[0]
			tx.Get(key, &task)
			tx.Delete(key)
			if effect, err := handle(t.Context(), task.Payload); err != nil || effect(tx) != nil {
				t.Fatal(err)
			}
		})
	}
	storetest.WaitCount(t, cfg.Store, mails.Prefix(), 0)
	if got, err := Deliveries(t.Context(), cfg.Store, "run"); len(got) != 1 || got[0] != (Delivery{channelMail, "a@example.com", stateFailed, 11, "away"}) {
		t.Errorf("got %+v (%v)", got, err)
	}
}

// secureSession takes mail only over TLS.
type secureSession struct{ conn *smtp.Conn }

func (s secureSession) Mail(string, *smtp.MailOptions) error {
	if _, secure := s.conn.TLSConnectionState(); !secure {
		return errors.New("it came in the clear")
	}
	return nil
}
func (secureSession) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (secureSession) Data(io.Reader) error                 { return nil }
func (secureSession) Reset()                               {}
func (secureSession) Logout() error                        { return nil }

func TestMailToAnotherMachineGoesOverTLSOrNotAtAll(t *testing.T) {
	remote, err := NewMailer("smtp://mail.example.com", "a@example.com", nil)
	if err != nil || remote.policy != mail.TLSMandatory || remote.port != 587 {
		t.Fatalf("got %+v (%v)", remote, err)
	}
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	for _, c := range []struct {
		scheme           string
		offered, trusted bool
		refusal          string
	}{{"smtp", true, true, ""}, {"smtps", true, true, ""}, {"smtp", false, true, "STARTTLS"}, {"smtp", true, false, "certificate"}, {"smtps", true, false, "certificate"}} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) { return secureSession{conn}, nil }))
		server.ErrorLog = log.New(io.Discard, "", 0)
		m, _ := NewMailer(c.scheme+"://"+listener.Addr().String(), "a@example.com", nil)
		if c.offered {
			server.TLSConfig = &tls.Config{Certificates: certified.TLS.Certificates}
		}
		if c.scheme == "smtps" {
			listener = tls.NewListener(listener, server.TLSConfig)
		} else {
			m.policy = remote.policy
		}
		if c.trusted {
			m.tls.RootCAs = certified.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
		}
		go server.Serve(listener) //nolint:errcheck // it ends with Close
		err = m.send(t.Context(), "id", Mail{To: "b@example.com", Text: "text", HTML: "html"})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
		server.Close()
	}
}

func TestAMalformedServerIsRefusedWithoutItsPassword(t *testing.T) {
	for _, address := range []string{"mail.example.com", "smtp://a:s3cret/x@host", "smtp://a:s3cret@host:0", "smtp://a:s3cret@host?tls=maybe"} {
		if _, err := NewMailer(address, "a@example.com", nil); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestMailGoesOnlyWhereTheOperatorAllows(t *testing.T) {
	m, err := NewMailer("smtp://127.0.0.1", "a@example.com", []string{"Example.com", " @example.net", "ann@example.org"})
	if err != nil {
		t.Fatal(err)
	}
	for address, allowed := range map[string]bool{
		"bo@example.com": true, "Bo+tag@EXAMPLE.net": true, "Ann@example.org": true,
		"bo@example.org": false, "bo@sub.example.com": false, "bo@notexample.com": false, "bo@example.com.test": false,
		"bo%other.test@example.com": false, "other.test!bo@example.com": false, `"bo@other.test"@example.com`: false,
	} {
		if err := m.Check(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
	for _, entry := range []string{"", "*.example.com", "*@example.com", "ann@", "a.com b.com"} {
		if _, err := NewMailer("smtp://127.0.0.1", "a@example.com", []string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}
