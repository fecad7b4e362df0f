package main

import (
	"slices"
	"strings"
)

// commandLine is what a launcher asked of Chrome.
type commandLine struct {
	linkPlaywright bool // the one flag of our own
	pipe           bool
	handles        string // of the pipe, on Windows
	port           string // empty for none
	dataDir        string
	profile        string // the folder in dataDir
	allowedOrigins []string
	version        string // the flag that asks for it, if one does
	noWindow       bool
	readableFiles  bool
	urls           []string // the pages to start with; none means the session's own blank page
	flags          []string // those that are not the stand-in's alone
}

// parseCommandLine follows Chrome's rules: a flag begins with one dash or two, and has its
// value after "=". The last of a name wins. Anything else is a URL, as is all that follows "--".
func parseCommandLine(args []string) commandLine {
	var line commandLine
	for i, arg := range args {
		if arg = strings.TrimSpace(arg); arg == "--" {
			line.urls = append(line.urls, args[i+1:]...)
			break
		}
		flag, value, _ := strings.Cut(arg, "=")
		switch name := strings.TrimLeft(flag, "-"); {
		case name == "":
		case name == flag:
			line.urls = append(line.urls, arg)
		case !line.take(name, value):
			line.flags = append(line.flags, arg)
		}
	}
	if slices.Equal(line.urls, []string{"about:blank"}) {
		line.urls = nil
	}
	return line
}

// take reports whether a flag is one that the stand-in itself honours.
func (line *commandLine) take(name, value string) bool {
	switch name {
	case "link-playwright":
		line.linkPlaywright = true
	case "remote-debugging-pipe":
		line.pipe = true
	case "remote-debugging-io-pipes":
		line.handles = value
	case "remote-debugging-port":
		line.port = value
	case "user-data-dir":
		line.dataDir = value
	case "profile-directory":
		line.profile = value
	case "allow-file-access-from-files":
		line.readableFiles = true
	case "disable-web-security":
		line.readableFiles = true
		return false // the rest of what it does is Chrome's
	case "remote-allow-origins":
		line.allowedOrigins = strings.Split(value, ",")
	case "version", "product-version":
		line.version = name
	case "no-startup-window":
		line.noWindow = true
	case "headless":
	default:
		return false
	}
	return true
}
