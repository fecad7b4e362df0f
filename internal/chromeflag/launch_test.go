package chromeflag

import (
	"fmt"
	"strings"
	"testing"
)

func TestFlagsAreSortedIntoOptionsAndWishes(t *testing.T) {
	for flags, want := range map[string]string{
		"--headless=new|no-sandbox|-disable-gpu|--force-color-profile=srgb|--|":                     " []",
		"disable-web-security|--force-color-profile=p3|--unheard-of=1|--unheard-of=2":               " [--disable-web-security --force-color-profile=p3 --unheard-of=2]",
		"--disable-features=Translate,Mine|--enable-features=PdfOopif":                              " [--disable-features=Mine]",
		"--accept-lang=de-DE, en;q=0.8":                                                             "locale=de-DE [--accept-lang=de-DE,en]",
		"--accept-lang=de":                                                                          "locale=de []",
		"--accept-lang=de|--lang=fr":                                                                "locale=fr [--accept-lang=de]",
		"--proxy-bypass-list=*.test":                                                                " []",
		"--proxy-bypass-list=*.test|--proxy-server=p:1":                                             "proxy=p%3A1 [--proxy-bypass-list=*.test]",
		"--proxy-bypass-list=<-loopback>;localhost|--proxy-server=p:1":                              "proxy=p%3A1 []",
		"--no-proxy-server|--proxy-server=p:1":                                                      " []",
		`--host-resolver-rules="MAP * ~NOTFOUND , EXCLUDE p"|--proxy-server=p:1|--window-size=10,2`: "proxy=p%3A1&windowSize=10%2C2 []",
	} {
		launch := Read(strings.Split(flags, "|"), Prefs{})
		if got := fmt.Sprint(launch.Options.Encode(), " ", launch.Wishes); got != want {
			t.Errorf("%s gives %q, want %q", flags, got, want)
		}
	}
}

func TestNamesShowNoValue(t *testing.T) {
	if got, want := Names([]string{"--key=secret", "--key secret", "--a\nb"}), "--key --key --a?b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrefsAreReadWithDotsOrNested(t *testing.T) {
	for object, want := range map[string]string{
		`{"download.default_directory":"/d","intl":{"accept_languages":"de,en"},"download.prompt_for_download":false}`: "{/d de,en []} <nil>",
		`{"profile":{"default_content_setting_values":{"geolocation":1,"images":2}},"safebrowsing":{"enabled":true}}`:  "{  [profile.default_content_setting_values.images]} <nil>",
		`{"download":{"default_directory":7}}`: "{  []} the preference download.default_directory must be a string",
		`["secret"]`:                           "{  []} the preferences must be a JSON object",
		`{"a":{"b":secret`:                     "{  []} the preferences must be a JSON object",
	} {
		if got := fmt.Sprint(ReadPrefs(strings.NewReader(object))); got != want {
			t.Errorf("%s gives %q, want %q", object, got, want)
		}
	}
}
