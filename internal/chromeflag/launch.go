package chromeflag

import (
	"net/url"
	"slices"
	"strings"
)

// AcceptLanguages is the flag that lists a browser's languages. It is a wish that a server grants in any mode.
const AcceptLanguages = "--accept-lang"

// Tracing is the wish of a tool that may want to trace. A server grants it with a dedicated Chrome, or else says nothing until the tool tries.
const Tracing = "tracing"

// A Launch is what a launcher's flags and preferences ask of a session.
type Launch struct {
	// Options are the connection options that they stand for.
	Options url.Values
	// Wishes are the rest of what would change pages, for the server to grant or not: flags, as --name or --name=value,
	// and then the names of preferences, each after "pref:". A value may hold a secret, so show only [Names].
	Wishes []string
}

// Read sorts flags, which may have two dashes, one or none. What asks for nothing that a page could miss is left out.
func Read(flags []string, prefs Prefs) Launch {
	launch := Launch{Options: url.Values{}}
	flags = slices.Clone(flags)
	if prefs.Languages != "" {
		flags = slices.Insert(flags, 0, AcceptLanguages+"="+prefs.Languages)
	}
	var rest []string
	for _, flag := range flags {
		if flag = "--" + strings.TrimLeft(strings.TrimSpace(flag), "-"); !Apply(launch.Options, flag) {
			rest = append(slices.DeleteFunc(rest, func(earlier string) bool { return Name(earlier) == Name(flag) }), flag)
		}
	}
	if slices.Contains(rest, "--no-proxy-server") {
		launch.Options.Del("proxy")
	}
	for _, flag := range rest {
		if flag = launch.wishOf(flag); flag != "" {
			launch.Wishes = append(launch.Wishes, flag)
		}
	}
	for _, name := range prefs.Others {
		launch.Wishes = append(launch.Wishes, "pref:"+name)
	}
	return launch
}

// wishOf returns the part of a flag that is left to wish for, once the options are known.
func (l Launch) wishOf(flag string) string {
	name, value, _ := strings.Cut(flag, "=")
	value = unquoted(value)
	proxied := l.Options.Has("proxy")
	switch {
	case name == AcceptLanguages:
		languages := Languages(value)
		if len(languages) > 0 && !l.Options.Has("locale") {
			l.Options.Set("locale", languages[0])
		}
		if len(languages) == 0 || slices.Equal(languages, l.Options["locale"]) {
			return ""
		}
		return name + "=" + strings.Join(languages, ",")
	case name == "--proxy-bypass-list" && (!proxied || !BypassesSites(value)):
		return ""
	case name == "--host-resolver-rules" && proxied && strings.HasPrefix(value, "MAP * ~NOTFOUND , EXCLUDE "):
		return "" // Playwright's way to leave names to a SOCKS proxy, as a session does anyway
	}
	return Unsettled(flag)
}

// BypassesSites reports whether a proxy's bypass list is about more than loopback, which the option localhost decides.
func BypassesSites(bypassList string) bool {
	return slices.ContainsFunc(split(bypassList, ",;"), func(rule string) bool {
		return rule != "<-loopback>" && !isLoopback(strings.Trim(rule, "[]"))
	})
}

// Languages returns the tags of a list such as "de-DE, en;q=0.8".
func Languages(list string) (tags []string) {
	for _, entry := range split(list, ",") {
		if tag, _, _ := strings.Cut(entry, ";"); strings.TrimSpace(tag) != "" {
			tags = append(tags, strings.TrimSpace(tag))
		}
	}
	return tags
}

// Name returns a flag or a wish without its value.
func Name(flag string) string {
	name, _, _ := strings.Cut(flag, "=")
	return name
}

// maxNameBytes is more than any of Chrome's own names has.
const maxNameBytes = 100

// Names lists wishes for a user to read, in ASCII and without their values.
func Names(wishes []string) string {
	names := make([]string, len(wishes))
	for i, wish := range wishes {
		// What follows a space is a value that was not joined with "=".
		name, _, _ := strings.Cut(Name(wish), " ")
		names[i] = strings.Map(func(r rune) rune {
			if r < '!' || r > '~' {
				return '?'
			}
			return r
		}, name[:min(len(name), maxNameBytes)])
	}
	return strings.Join(names, " ")
}

// split returns the trimmed entries of a list, without the empty ones.
func split(list, separators string) (entries []string) {
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

// unquoted is for a value that a script has quoted as it would for a shell.
func unquoted(value string) string { return strings.Trim(value, `"'`) }
