package main

import (
	"fmt"
	"testing"
)

func TestFlagsAreReadAsChromeReadsThem(t *testing.T) {
	for want, args := range map[string][]string{
		"locale=fr [] []":                             {"--lang=de", "-lang=fr,en;q=0.9", "--headless=new", "about:blank"},
		"userAgent=a+b%3Dc [] []":                     {` --user-agent="a b=c" `, ""},
		"proxy=&proxyServer=localhost%3A1 [] []":      {"--proxy-server=localhost:1"},
		"proxy=p%3A1 [] []":                           {"--proxy-server=p:1"},
		" [] []":                                      {"--proxy-server=localhost:1", "--proxy-server='direct://'", "--lang="},
		"initialPage=false [] [--unknown]":            {"--no-startup-window", "--mute-audio", "--unknown", "--unknown"},
		" [http://a/?b=c --lang=de] [--token=secret]": {"--token=secret", "http://a/?b=c", "--", "--lang=de"},
	} {
		config := configOf(parseCommandLine(args))
		if got := fmt.Sprintf("%s %v %v", config.Options.Encode(), config.Pages, config.Wishes); got != want {
			t.Errorf("%q gives %q, want %q", args, got, want)
		}
	}
}
