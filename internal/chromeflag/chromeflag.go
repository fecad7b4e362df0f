// Package chromeflag says what Chrome's launch flags and preferences mean for a session. A flag is one of three kinds:
// a connection option stands for it; it is settled, since launchers pass it by default or it means nothing in a pool;
// or it is a wish, which changes what pages do and is the server's to grant.
package chromeflag

import (
	"net/url"
	"strings"
)

// Apply sets the option that flag stands for, and reports whether there is one.
// As in Chrome, the last flag of a name wins, and one that asks for nothing undoes those before it.
func Apply(options url.Values, flag string) bool {
	name, value, _ := strings.Cut(flag, "=")
	value = unquoted(value)
	var option string
	switch strings.TrimLeft(name, "-") {
	case "window-size":
		option = "windowSize"
	case "user-agent":
		option = "userAgent"
	case "lang": // often given a whole Accept-Language
		option = "locale"
		value, _, _ = strings.Cut(value, ",")
	case "proxy-server":
		if option = "proxy"; value == "direct://" {
			value = ""
		}
	case "ignore-certificate-errors":
		option, value = "ignoreCertificateErrors", "true"
	default:
		return false
	}
	if options.Del(option); value != "" {
		options.Set(option, value)
	}
	return true
}
