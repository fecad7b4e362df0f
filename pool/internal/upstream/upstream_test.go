package upstream

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEveryFormOfAddressLeadsToTheWebSocket(t *testing.T) {
	chrome := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Host, "127.0.0.1:") || strings.TrimPrefix(r.URL.Path, "/prefix") != "/json/version" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, `{"webSocketDebuggerUrl":"ws://localhost/devtools/browser/new"}`)
	}))
	defer chrome.Close()
	host := chrome.Listener.Addr().String()
	for text, want := range map[string]string{
		" HOST ":                         "/devtools/browser/new",
		"HTTP://HOST/":                   "/devtools/browser/new",
		"http://HOST/json/version":       "/devtools/browser/new",
		"http://HOST/prefix/?key=secret": "/prefix/devtools/browser/new?key=secret",
		"ws://HOST":                      "/devtools/browser/new",
		"ws://HOST/devtools/browser/old": "/devtools/browser/new",
		"ws://HOST/chrome?key=secret":    "/chrome?key=secret",
	} {
		address, err := Parse(strings.Replace(text, "HOST", strings.Replace(host, "127.0.0.1", "localhost", 1), 1))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, err := address.WebSocket(t.Context()); got != "ws://"+host+want || err != nil || strings.Contains(address.String(), "secret") {
			t.Errorf("%s, shown as %s, led to %s, %v", text, address, got, err)
		}
	}
}

func TestBadAddressesAreRefusedAndNotQuoted(t *testing.T) {
	for _, text := range []string{"", "ftp://secret", "http://a:secret@host", "secret:99999", "http://se cret"} {
		if _, err := Parse(text); err == nil || strings.Contains(err.Error(), "cret") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
