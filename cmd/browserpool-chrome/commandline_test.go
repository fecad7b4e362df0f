package main

import (
	"fmt"
	"testing"
)

func TestFlagsAreReadAsChromeReadsThem(t *testing.T) {
	for want, args := range map[string][]string{
		"locale=fr [] []":                      {"--lang=de", "-lang=fr,en;q=0.9", "--headless=new", "about:blank"},
		"userAgent=a+b%3Dc [] []":              {` --user-agent="a b=c" `, ""},
		" [] []":                               {"--proxy-server=localhost:1", "--proxy-server='direct://'", "--lang="},
		"initialPage=false [] [--mute-audio]":  {"--no-startup-window", "--mute-audio", "--mute-audio"},
		" [http://a/?b=c --lang=de] [--token]": {"--token=secret", "http://a/?b=c", "--", "--lang=de"},
	} {
		line := parseCommandLine(args)
		if got := fmt.Sprintf("%s %v %v", line.options.Encode(), line.urls, line.ignored); got != want {
			t.Errorf("%q gives %q, want %q", args, got, want)
		}
	}
}
