// Package mask takes the secrets out of URLs.
package mask

import (
	"regexp"
	"strings"
)

// Hidden stands for what has been taken out.
const Hidden = "***"

// So much of a URL is kept. More is read of its address and of its fragment, since masking shortens them, but not all:
// a page can have one of 2 MiB, and the multiplexer's lock is held meanwhile.
const maxURLBytes, maxReadBytes = 1000, 16 << 10

var (
	// A value runs to the next ampersand. In a path, as in /cart;jsessionid=1, it runs to the next slash or semicolon.
	queryPart = regexp.MustCompile(`[^&]+`)
	pathValue = regexp.MustCompile(`(;[^/;=]*=)[^/;]+`)
	// A fragment that looks like this is an anchor or a route. Any other may be a key.
	place   = regexp.MustCompile(`^(!?/[^?=]*|[A-Za-z]{0,20}([-_.][A-Za-z0-9]{1,20}){0,6})$`)
	keyName = regexp.MustCompile(`^[\w.\[\]%$:-]{1,40}$`)
	// A URL may have apostrophes. The body of one that is not in base64 may have anything, and so runs to the end of its line.
	inText = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*://([^\s"'<>]|'+[^\s"'<>,])+|data:[a-z]+/[^\s,]*;base64,[^\s"'<>]+|(data:([a-z]+/|[;,])|javascript:\S).*)`)
)

// URL hides a login, the values of a query and of a fragment, and the body of a data: or javascript: URL. It cuts a long one.
func URL(address string) string {
	switch scheme, rest, _ := strings.Cut(address, ":"); strings.ToLower(scheme) {
	case "javascript":
		return "javascript:" + Hidden
	case "data":
		mediaType := rest[:max(strings.IndexAny(rest, ";,"), 0)]
		return Cut("data:"+mediaType, 100) + "," + Hidden
	case "view-source", "blob", "filesystem":
		if len(rest) <= maxURLBytes {
			return scheme + ":" + URL(rest)
		}
		return scheme + ":" + Hidden
	}
	address, fragment, hasFragment := strings.Cut(address, "#")
	address = withoutLogin(address)
	long := max(len(address), len(fragment)) > maxReadBytes
	address, fragment = withoutValues(Cut(address, maxReadBytes)), Cut(fragment, maxReadBytes)
	switch route, _, _ := strings.Cut(fragment, "?"); {
	case !hasFragment:
	case place.MatchString(route):
		address += "#" + withoutValues(fragment)
	default:
		address += "#" + query(fragment)
	}
	if long {
		address += "…"
	}
	return Cut(address, maxURLBytes)
}

func withoutLogin(address string) string {
	scheme, rest, found := strings.Cut(address, "//")
	if !found || strings.ContainsAny(scheme, "/?") {
		return address
	}
	authority, _, _ := strings.Cut(rest, "/")
	authority, _, _ = strings.Cut(authority, "?")
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		return scheme + "//" + Hidden + rest[at:]
	}
	return address
}

func withoutValues(address string) string {
	path, values, hasQuery := strings.Cut(address, "?")
	if path = pathValue.ReplaceAllString(path, "$1"+Hidden); hasQuery {
		return path + "?" + query(values)
	}
	return path
}

// query hides a part that has no name whole, since that is a value.
func query(values string) string {
	return queryPart.ReplaceAllStringFunc(values, func(part string) string {
		if name, value, _ := strings.Cut(part, "="); strings.Trim(value, "=") != "" && keyName.MatchString(name) {
			return name + "=" + Hidden
		}
		return Hidden
	})
}

// Text is [URL] for each one in a sentence.
func Text(text string) string { return inText.ReplaceAllStringFunc(text, URL) }

// Cut returns valid UTF-8: text, or if that has more bytes than limit, its beginning and an ellipsis.
func Cut(text string, limit int) string {
	if len(text) <= limit {
		return strings.ToValidUTF8(text, "\uFFFD")
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
