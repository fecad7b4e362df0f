package devtools

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// request is from 192.0.2.1. Each header is written as "Name: value".
func request(target string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func TestNewPageQueryIsAURLAmongOptions(t *testing.T) {
	for raw, want := range map[string][2]string{
		"":                                       {"about:blank", ""},
		"token=x":                                {"about:blank", "token=x"},
		"http://a.test/?q=a%26b&n=2":             {"http://a.test/?q=a%26b&n=2", ""},
		"token=x&http://a.test/?q=1&n=2&pages=2": {"http://a.test/?q=1&n=2", "token=x&pages=2"},
		"http%3A%2F%2Fa.test%2F%3Fpages%3D1":     {"http://a.test/?pages=1", ""},
	} {
		if page, options := splitNewPageQuery(raw); [2]string{page, options} != want {
			t.Errorf("%q: got %q and %q, want %q", raw, page, options, want)
		}
	}
}

func TestOnlyPlaywrightAtThirtySecondsIsTakenForItsTimeout(t *testing.T) {
	if !leftAtPlaywrightTimeout("Playwright/1.66.1 (x64)", 29*time.Second) ||
		leftAtPlaywrightTimeout("Playwright/1.66.1 (x64)", 5*time.Second) ||
		leftAtPlaywrightTimeout("Puppeteer 24", 30*time.Second) {
		t.Error("a waiter's leaving was misjudged")
	}
}

func TestEveryChromedpIsAcceptedEarlyAndNoOtherLibrary(t *testing.T) {
	for _, test := range []struct {
		headers []string
		want    bool
	}{
		{nil, true},
		{[]string{"User-Agent: Go-http-client/1.1"}, true},
		{[]string{"User-Agent: Go-http-client/1.1", "Sec-WebSocket-Key: nil"}, false},
		{[]string{"User-Agent: Puppeteer 24"}, false},
	} {
		if got := mayBeChromedp(request("/", test.headers...)); got != test.want {
			t.Errorf("%q: got %v", test.headers, got)
		}
	}
}
