// Package chromeflag says which of Chrome's launch flags a connection option stands for.
package chromeflag

import (
	"net/url"
	"strings"
)

// Apply sets the option that flag stands for, and reports whether there is one.
// As in Chrome, the last flag of a name wins, and one that asks for nothing undoes those before it.
func Apply(options url.Values, flag string) bool {
	name, value, _ := strings.Cut(flag, "=")
	value = strings.Trim(value, `"'`) // scripts often quote it as they would for a shell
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
