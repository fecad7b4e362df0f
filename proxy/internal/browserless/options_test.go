package browserless

import (
	"encoding/base64"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

func optionsOf(raw string) (session.Options, error) {
	given, err := querystring.Parse(raw)
	if err != nil {
		return session.Options{}, err
	}
	return ParseOptions(given)
}

func TestOptionsAreRead(t *testing.T) {
	for raw, want := range map[string]session.Options{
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
		if !fault.BadOption.Is(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want bad_option with %s and no token", raw, err, want)
		}
	}
}

func TestBrowserlessOptionsBecomeOurs(t *testing.T) {
	const launch = `{"headless":true,"stealth":false,"ignoreHTTPSErrors":true,"defaultViewport":null,"timeout":5000,` +
		`"args":["--no-sandbox","--window-size=1280,720","--user-agent=Bot/1 (X11; Linux) >>>???","--lang=de-DE"]}`
	launched := session.Options{WindowWidth: 1280, WindowHeight: 720, IgnoreCertificateErrors: true, Persona: session.Persona{UserAgent: "Bot/1 (X11; Linux) >>>???", Locale: "de-DE"}}
	for raw, want := range map[string]session.Options{
		"launch=" + launch:                                               launched,
		"launch=" + url.QueryEscape(launch):                              launched,
		"launch=" + base64.StdEncoding.EncodeToString([]byte(launch)):    launched,
		"launch=" + base64.RawURLEncoding.EncodeToString([]byte(launch)): launched,
		`launch={"acceptInsecureCerts":"true","defaultViewport":{"width":"800","height":600,"isMobile":"false"}}`: {WindowWidth: 800, WindowHeight: 600, IgnoreCertificateErrors: true},
		"trackingId=run_7&timeout=60000":                                                               {Name: "run_7", Timeout: time.Minute},
		"timeout=-1&headless=shell&blockAds=false&--no-sandbox&launch=":                                {},
		"--proxy-server=proxy.test:3128":                                                               {Proxy: &url.URL{Scheme: "http", Host: "proxy.test:3128"}},
		`--user-agent="a; b"&--ignore-certificate-errors`:                                              {Persona: session.Persona{UserAgent: "a; b"}, IgnoreCertificateErrors: true},
		`launch={"defaultViewport":{"width":640,"height":480}}`:                                        {WindowWidth: 640, WindowHeight: 480},
		`launch={"defaultViewport":{"width":640,"height":480,"deviceScaleFactor":1,"isMobile":false}}`: {WindowWidth: 640, WindowHeight: 480},
		`launch={"defaultViewport":{"width":1,"height":1}}&windowSize=640x480`:                         {WindowWidth: 640, WindowHeight: 480},
		`launch={"args":["--lang=fr","--lang=en-US,en","--single-process"]}`:                           {Persona: session.Persona{Locale: "en-US"}},
		"--disable-web-security&--blink-settings=imagesEnabled=false":                                  {LaunchFlags: []string{"--blink-settings=imagesEnabled=false", "--disable-web-security"}},
		"--proxy-server='direct://'&--proxy-bypass-list=*&--mute-audio":                                {},
	} {
		if got, err := optionsOf(raw); !reflect.DeepEqual(got, want) || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", raw, got, err, want)
		}
	}
}

// The name is how a caller finds its stored profile again, so it can never change.
func TestAUserDataDirNamesOneProfile(t *testing.T) {
	const want = "my-profile-16c784506690"
	for _, raw := range []string{"--user-data-dir=/data/My Profile", `launch={"userDataDir":"/data/My Profile/"}`} {
		if got, err := optionsOf(raw); got.Profile != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", raw, got.Profile, err, want)
		}
	}
	if got, err := optionsOf("--user-data-dir=/other/My Profile"); got.Profile == want || err != nil {
		t.Errorf("another folder gave %q, %v", got.Profile, err)
	}
}

func TestABrowserlessOptionThatCannotBeHonouredIsNamed(t *testing.T) {
	for raw, want := range map[string]string{
		"stealth=true":                    `"stealth"`,
		"stealth":                         `"stealth"`,
		"headless=false":                  `"headless"`,
		"blockAds=true":                   `"blockAds"`,
		"blockAdsInclude=x":               `"blockAdsInclude"`,
		"slowMo=250":                      `"slowMo"`,
		"trackingId=all":                  `"trackingId"`,
		"trackingId=a&session=b":          "once",
		"launch=hunter2":                  `"launch"`,
		`launch={"stealth":true}`:         `"stealth"`,
		`launch={"executablePath":"/sh"}`: `"executablePath"`,
		`launch={"args":"--no-sandbox"}`:  `"args"`,
		`launch={"defaultViewport":{"width":1,"height":1,"isMobile":true}}`:       `"defaultViewport"`,
		`launch={"defaultViewport":{"width":1,"height":1,"deviceScaleFactor":2}}`: `"defaultViewport"`,
		"--window-size=huge":                  "1280x720",
		"--window-size=99999,1":               "8192",
		"--proxy-server=ftp://u:hunter2@host": `"proxy"`,
	} {
		_, err := optionsOf(raw)
		if !fault.BadOption.Is(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want bad_option with %s and no secret", raw, err, want)
		}
	}
}
