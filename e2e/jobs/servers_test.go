package jobs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// site serves /page/N for any N, /slow, which never answers, and /shop, which a test changes and whose picture differs at each visit.
type site struct {
	*httptest.Server
	shop   atomic.Pointer[string] // nil for an error page
	visits atomic.Int32
	held   chan struct{} // closed at the first visit to /slow-once
}

func startSite(t testing.TB) *site {
	s, routes := &site{held: make(chan struct{})}, http.NewServeMux()
	routes.HandleFunc("/page/{n}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><h1></h1><script>document.querySelector("h1").textContent = "Page " + %q</script>`, r.PathValue("n"))
	})
	hold := func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}
	routes.HandleFunc("/slow", hold)
	routes.HandleFunc("/slow-once", func(w http.ResponseWriter, r *http.Request) {
		if s.visits.Add(1) == 1 {
			close(s.held)
			hold(w, r)
		}
		fmt.Fprint(w, "At last")
	})
	routes.HandleFunc("/shop", func(w http.ResponseWriter, _ *http.Request) {
		shop, visit := s.shop.Load(), s.visits.Add(1)
		if shop == nil {
			http.Error(w, "Back soon", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `<!doctype html><meta charset="utf-8"><h1>Kettle</h1><img src="/picture/%[1]d">%[2]s
			<aside>Offer %[1]d</aside><p hidden>Request %[1]d</p><p>Seen by %[1]d people</p>`, visit, *shop)
	})
	routes.HandleFunc("/account", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			w.Header().Set("Set-Cookie", r.URL.RawQuery+"; Max-Age=3600")
		}
		fmt.Fprintf(w, "<p>%s</p><p>%s</p>", r.Header.Get("Cookie"), r.UserAgent())
	})
	routes.HandleFunc("/picture/{n}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" width="200" height="100"><rect width="200" height="100" fill="hsl(%s00,70%%,50%%)"/></svg>`, r.PathValue("n"))
	})
	s.Server = httptest.NewServer(routes)
	t.Cleanup(s.Close)
	return s
}

func (s *site) sell(markup string) { s.shop.Store(&markup) }

func (s *site) page(n any) string { return fmt.Sprint(s.URL, "/page/", n) }

// shopWatch is paused, so that a test makes each run.
func (s *site) shopWatch(more object) object {
	more["url"], more["paused"], more["ignore"], more["ignoreText"] = s.URL+"/shop", true, "aside", []string{`Seen by \d+`}
	return more
}

// nowhere is an address of the test's own at which nothing can be loaded.
func nowhere(t testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(server.Close)
	return server.URL
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(harness.Patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

type hookCall struct {
	header http.Header
	body   string
}

// hook takes webhooks, and answers the first few with 500.
type hook struct {
	*httptest.Server
	calls chan hookCall
}

func startHook(t testing.TB, failures int32) hook {
	h := hook{calls: make(chan hookCall, 100)}
	var count atomic.Int32
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.calls <- hookCall{r.Header, string(body)}
		if count.Add(1) <= failures {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(h.Close)
	return h
}

// next returns the next call, which must be signed as Standard Webhooks describes.
func (h hook) next(t testing.TB, secret string) hookCall {
	t.Helper()
	call, key := receive(t, h.calls), []byte(secret)
	if encoded, ok := strings.CutPrefix(secret, "whsec_"); ok {
		key, _ = base64.StdEncoding.DecodeString(encoded)
	}
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", call.header.Get("Webhook-Id"), call.header.Get("Webhook-Timestamp"), call.body)
	if got, want := call.header.Get("Webhook-Signature"), "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)); got != want {
		t.Errorf("the signature is %s, want %s", got, want)
	}
	return call
}

type letter struct {
	to                  []string
	header              mail.Header
	subject, text, html string
}

// mailbox is an SMTP server that wants a login, and knows nobody named unknown.
type mailbox struct {
	t       testing.TB
	flags   []string
	letters chan letter
	// stall, while it is set, makes the server fall silent before it takes a message. Each time it does, it tells stalled.
	stall   atomic.Bool
	stalled chan struct{}
	// noRelay, while it is set, has it refuse each recipient as Postfix does for a client that it does not trust.
	noRelay atomic.Bool
}

func startMailbox(t testing.TB) *mailbox {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &mailbox{t: t, letters: make(chan letter, 100), stalled: make(chan struct{}, 100)}
	m.flags = []string{"--smtp=smtp://pool:s3cret%2F@" + listener.Addr().String(), "--mail-from=Watches <watch@example.com>"}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{mailbox: m}, nil }))
	server.AllowInsecureAuth = true
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	t.Cleanup(func() { server.Close() })
	return m
}

type mailSession struct {
	*mailbox
	known bool
	to    []string
}

func (*mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*mailSession) Reset()                   {}
func (*mailSession) Logout() error            { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.known = user == "pool" && password == "s3cret/"
		return nil
	}), nil
}

func (s *mailSession) Mail(from string, _ *smtp.MailOptions) error {
	if !s.known || from != "watch@example.com" {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "unknown@") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	if s.noRelay.Load() {
		return &smtp.SMTPError{Code: 554, EnhancedCode: smtp.EnhancedCode{5, 7, 1}, Message: "<" + to + ">: Relay access denied"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(data io.Reader) error {
	if s.stall.Load() {
		s.stalled <- struct{}{}
		<-s.t.Context().Done()
		return io.ErrUnexpectedEOF
	}
	message, err := mail.ReadMessage(data)
	if err != nil {
		return err
	}
	l := letter{to: s.to, header: message.Header}
	l.subject, _ = new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for _, into := range []*string{&l.text, &l.html} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		body, _ := io.ReadAll(part)
		*into = strings.ReplaceAll(string(body), "\r\n", "\n")
	}
	s.letters <- l
	return nil
}
