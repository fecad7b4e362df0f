package webdriver

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

func offered() (browser, error) { return browser{Version: "140.0.7.1", Platform: "linux"}, nil }

func always(members string) string { return `{"capabilities": {"alwaysMatch": {` + members + `}}}` }

func TestCapabilitiesStandForOptions(t *testing.T) {
	for members, want := range map[string]string{
		`"browserName": "Chrome", "browserVersion": "140.0", "platformName": "LINUX", "proxy": null, "wdio:x": 1`:    "",
		`"goog:chromeOptions": {"extensions": [], "binary": "", "args": ["headless"], "w3c": true, "detach": false}`: "",
		`"goog:chromeOptions": {"excludeSwitches": ["enable-logging", "enable-automation"]}`:                         "excludeSwitches:enable-automation",
		`"proxy": {"proxyType": "MANUAL", "httpProxy": "p:1", "sslProxy": "p:1", "noProxy": ["a"]}`:                  "proxy=p:1 proxy.noProxy",
		`"proxy": {"proxyType": "manual", "socksProxy": "p:1", "socksVersion": 5, "noProxy": []}`:                    "proxy=socks5://p:1",
		`"proxy": {"proxyType": "manual", "socksProxy": "p:1", "socksUsername": "a", "socksPassword": "b"}`:          "proxy=socks5://a:b@p:1",
		`"proxy": {"proxyType": "manual", "httpProxy": "a:b;c@p:1"}`:                                                 "proxyServer=http=a:b%3Bc@p:1;https=",
		`"proxy": {"proxyType": "manual", "sslProxy": "p:1", "socksProxy": "q:1"}`:                                   "proxyServer=http=socks5://q:1;https=p:1",
		`"goog:chromeOptions": {"args": ["proxy-server=http=p:1;https=q:1"]}`:                                        "proxyServer=http=p:1;https=q:1",
		`"se:screenResolution": "800x600", "goog:chromeOptions": {"args": ["window-size=9,9"]}`:                      "windowSize=9,9",
		`"se:timeZone": "UTC", "browserpool:options": {"timezone": "Asia/Tokyo", "pages": 2}`:                        "pages=2&timezone=Asia/Tokyo",
		`"se:recordVideo": true, "browserpool:options": {"record": ["on-failure"]}`:                                  "record=video&record=on-failure",
		`"se:name": "` + strings.Repeat("é", 200) + `"`:                                                              "label=name:" + strings.Repeat("é", 124) + "…",
	} {
		asked, err := choose([]byte(always(members)), offered)
		if err != nil {
			t.Errorf("%s: %v", members, err)
			continue
		}
		options, wishes := asked.connectionOptions(nil)
		if got, _ := url.QueryUnescape(options.Encode() + " " + strings.Join(wishes, " ")); strings.TrimSpace(got) != want {
			t.Errorf("%s: got %q, want %q", members, got, want)
		}
	}
}

func TestARefusalNamesTheCapabilityAndNoSecret(t *testing.T) {
	cases := map[string]string{
		`{"desiredCapabilities": {}}`:          "upgrade",
		`[`:                                    "must be JSON",
		`{"capabilities": {"firstMatch": []}}`: "firstMatch has 0",
		`{"capabilities": {"firstMatch": [null]}}`:                                                  "an object",
		`{"capabilities": {"alwaysMatch": {"a:b": 1}, "firstMatch": [{"a:b": 1}]}}`:                 "both",
		always(`"browserName": 1`):                                                                  "browserName",
		always(`"browserVersion": "14"`):                                                            "has 140.0.7.1",
		always(`"platformName": "windows"`):                                                         "has linux",
		always(`"chromeOptions": {}`):                                                               `"chromeOptions" is not known`,
		always(`"browserpool:option": {}`):                                                          `"browserpool:option" is not known`,
		always(`"goog:chromeOptions": {"Binary": "s3cret"}`):                                        "goog:chromeOptions.Binary",
		always(`"goog:chromeOptions": {"args": "s3cret"}`):                                          "goog:chromeOptions.args",
		always(`"goog:chromeOptions": {"prefs": []}`):                                               "goog:chromeOptions.prefs",
		always(`"goog:loggingPrefs": {"browser": "LOUD"}`):                                          "goog:loggingPrefs",
		always(`"acceptInsecureCerts": "true"`):                                                     "acceptInsecureCerts",
		always(`"pageLoadStrategy": "soon"`):                                                        "pageLoadStrategy",
		always(`"timeouts": {"implicit": -1}`):                                                      "timeouts",
		always(`"timeouts": {"page load": 1}`):                                                      "timeouts",
		always(`"unhandledPromptBehavior": {"alert": "yes"}`):                                       "unhandledPromptBehavior",
		always(`"unhandledPromptBehavior": 1`):                                                      "unhandledPromptBehavior",
		always(`"proxy": {"proxyType": "pac"}`):                                                     "proxy.proxyType",
		always(`"selenoid:options": {"hostsEntries": ["s3cret:::1"]}`):                              "selenoid:options.hostsEntries",
		always(`"selenoid:options": {"sessionTimeout": "0s"}`):                                      "sessionTimeout",
		always(`"browserpool:options": {"label": [{}]}`):                                            "browserpool:options.label",
		always(`"proxy": {"proxyType": "manual", "socksProxy": "a:s3cret@p:1", "socksVersion": 4}`): "socksVersion",
	}
	for name := range strings.FieldsSeq("binary logPath minidumpPath extensions debuggerAddress androidPackage detach") {
		cases[always(`"goog:chromeOptions": {"`+name+`": "s3cret"}`)] = `"goog:chromeOptions.` + name + `" is refused`
	}
	for body, want := range cases {
		_, err := choose([]byte(body), offered)
		if !errors.As(err, new(*fault.Error)) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestTheFirstMatchThatTheFleetHasIsChosen(t *testing.T) {
	asked, err := choose([]byte(`{"capabilities": {"alwaysMatch": {"webSocketUrl": true}, "firstMatch": [
		{"browserName": "firefox", "goog:chromeOptions": {"binary": "x"}}, {"browserVersion": "139", "se:name": "old"},
		{"browserVersion": "140", "se:name": "right", "goog:loggingPrefs": {"driver": "ALL"}}, {"se:name": "late"}]}}`), offered)
	if err != nil || asked.name != "right" {
		t.Fatalf("got %+v, %v", asked, err)
	}
	if told, _ := cdpclient.Marshal(asked.setup.Driver); string(told) != `{"webSocketUrl":true,"goog:loggingPrefs":{"driver":"OFF"}}` {
		t.Errorf("the driver is told %s", told)
	}
}

func FuzzCapabilitiesAreReadOrRefused(f *testing.F) {
	f.Add(always(`"timeouts": {"script": null}, "proxy": {}, "goog:chromeOptions": {"prefs": {"a": {"b": 1}}}, "browserpool:options": {"a": [1]}`))
	f.Fuzz(func(t *testing.T, body string) {
		asked, err := choose([]byte(body), offered)
		if err == nil {
			asked.connectionOptions(nil)
			_, err = cdpclient.Marshal(asked.setup)
		}
		if err != nil && !errors.As(err, new(*fault.Error)) {
			t.Errorf("%v is no refusal", err)
		}
	})
}
