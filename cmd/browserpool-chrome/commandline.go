package main

import (
	"slices"
	"strings"
)

// commandLine is what a launcher asked of Chrome.
type commandLine struct {
	pipe    bool
	urls    []string // the pages to start with; none means the session's own blank page
	ignored []string // names only, since a value may hold a password
}

// parseCommandLine follows Chrome's rules: a flag begins with one dash or two,
// and has its value after "=". Anything else is a URL.
func parseCommandLine(args []string) commandLine {
	var line commandLine
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		switch name := strings.TrimLeft(flag, "-"); {
		case name == "":
		case name == flag:
			line.urls = append(line.urls, arg)
		case name == "remote-debugging-pipe":
			line.pipe = true
		default:
			line.ignored = append(line.ignored, flag)
		}
	}
	if slices.Equal(line.urls, []string{"about:blank"}) {
		line.urls = nil
	}
	return line
}
