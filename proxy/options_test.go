package proxy

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

func optionsOf(raw string) (Options, error) {
	query, err := parseQuery(raw)
	if err != nil {
		return Options{}, err
	}
	return ParseOptions(query)
}

func TestOptionsAreRead(t *testing.T) {
	for raw, want := range map[string]Options{
		"":                                {},
		"token=x&pages=&session=&":        {},
		"pages=3&pages=3&session=job-1.a": {Pages: 3, Name: "job-1.a"},
		"initialPage=false&timeout=1m30s": {NoInitialPage: true, Timeout: 90 * time.Second},
		"initialPage=True&timeout=30000":  {Timeout: 30 * time.Second},
	} {
		if got, err := optionsOf(raw); !reflect.DeepEqual(got, want) || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", raw, got, err, want)
		}
	}
}

func TestABadOptionIsNamed(t *testing.T) {
	for raw, want := range map[string]string{
		"pgaes=2":                                 `"pgaes"`,
		"initialpage=false":                       "initialPage",
		"mode=private":                            "shared, exclusive or dedicated",
		"pages=2?token=hunter2":                   `"pages"`,
		"proxy=ftp://u:hunter2@host":              `"proxy"`,
		"mode=shared?proxy=http://u:hunter2@host": `"mode"`,
		"pages=0":                                 `"pages"`,
		"pages=99999999999999999999":              `"pages"`,
		"pages=1&pages=2":                         "once",
		"session=a/b":                             `"session"`,
		"session=..":                              `"session"`,
		"session=" + strings.Repeat("a", 129):     "128",
		"initialPage=perhaps":                     "true or false",
		"timeout=-5":                              `"timeout"`,
		"timeout=9223372036854775807":             `"timeout"`,
		"token=hunter2&token=hunter3":             `"token"`,
		"token=hunter2;pages=2":                   "percent-encode",
	} {
		_, err := optionsOf(raw)
		if codeOf(err) != "bad_option" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want bad_option with %s and no token", raw, err, want)
		}
	}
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

func TestManualListsEveryOption(t *testing.T) {
	manual, err := os.ReadFile("../docs/api.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for name := range connectOptions {
		names = append(names, name)
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "| `"+name+"` |") {
			t.Errorf("docs/api.md has no row for %s", name)
		}
	}
}
