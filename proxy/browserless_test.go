package proxy

import (
	"encoding/base64"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestBrowserlessOptionsBecomeOurs(t *testing.T) {
	const launch = `{"headless":true,"stealth":false,"ignoreHTTPSErrors":true,"defaultViewport":null,"timeout":5000,` +
		`"args":["--no-sandbox","--window-size=1280,720","--user-agent=Bot/1 (X11; Linux) >>>???","--lang=de-DE"]}`
	launched := Options{WindowWidth: 1280, WindowHeight: 720, IgnoreCertificateErrors: true, Persona: Persona{UserAgent: "Bot/1 (X11; Linux) >>>???", Locale: "de-DE"}}
	for raw, want := range map[string]Options{
		"launch=" + launch:                                                                             launched,
		"launch=" + url.QueryEscape(launch):                                                            launched,
		"launch=" + base64.StdEncoding.EncodeToString([]byte(launch)):                                  launched,
		"launch=" + base64.RawURLEncoding.EncodeToString([]byte(launch)):                               launched,
		"trackingId=run_7&timeout=60000":                                                               {Name: "run_7", Timeout: time.Minute},
		"timeout=-1&headless=shell&blockAds=false&--no-sandbox&launch=":                                {},
		"--proxy-server=proxy.test:3128":                                                               {Proxy: &url.URL{Scheme: "http", Host: "proxy.test:3128"}},
		`--user-agent="a; b"&--ignore-certificate-errors`:                                              {Persona: Persona{UserAgent: "a; b"}, IgnoreCertificateErrors: true},
		`launch={"defaultViewport":{"width":640,"height":480}}`:                                        {WindowWidth: 640, WindowHeight: 480},
		`launch={"defaultViewport":{"width":640,"height":480,"deviceScaleFactor":1,"isMobile":false}}`: {WindowWidth: 640, WindowHeight: 480},
		`launch={"defaultViewport":{"width":1,"height":1}}&windowSize=640x480`:                         {WindowWidth: 640, WindowHeight: 480},
		`launch={"args":["--lang=fr","--lang=en-US,en","--single-process"]}`:                           {Persona: Persona{Locale: "en-US"}},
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
		if codeOf(err) != "bad_option" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: got %v, want bad_option with %s and no secret", raw, err, want)
		}
	}
}
