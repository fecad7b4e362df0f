package pool

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/pool/internal/egress"
)

// ErrEgressRefused is wrapped by the error for an address that an Egress forbids.
var ErrEgressRefused = egress.ErrRefused

// Egress says which addresses may be reached. The zero value allows any.
type Egress struct {
	// PublicOnly refuses all but the internet's addresses.
	PublicOnly bool
	// NoLinkLocal refuses link-local addresses, and the few others on which clouds
	// serve a machine's credentials. PublicOnly implies it.
	NoLinkLocal bool
	// Allow lists exceptions to those two, and Deny what is refused in any case. An
	// entry is a name, *.name or an address, each with an optional port, or a CIDR range.
	Allow, Deny []string
}

// Check reports an entry that can't be parsed, or an Allow with nothing to be an exception to.
func (e Egress) Check() error {
	_, err := egress.Parse(egress.Rules(e))
	return err
}

// ParseProxy parses the address of an upstream proxy: [scheme://][user:password@]host:port,
// where the scheme is http (the default), https, socks5 or socks5h. An error quotes no part of text.
func ParseProxy(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if len(text) > 2048 || err != nil || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || strings.ContainsAny(text, "?#") ||
		strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[") {
		return nil, errors.New("the proxy's address is malformed; write it as http://user:password@host:port, " +
			"in at most 2048 bytes, and percent-encode any punctuation in the user and the password")
	}
	if !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, u.Scheme) {
		return nil, errors.New("the proxy's scheme is not supported; use http, https or socks5")
	}
	// Programs disagree about a proxy's default port, so there is none.
	if port, err := strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
		return nil, errors.New("the proxy's address needs a port from 1 to 65535, as in http://host:3128")
	}
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host}, nil
}
