package chromeflag

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ParseProxy parses the address of one upstream proxy. An error quotes no part of text.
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

// Proxies are the upstream proxies of a session or a context. A nil one means none.
type Proxies struct {
	Plain  *url.URL // for http: URLs
	Tunnel *url.URL // for https: URLs and websockets
}

var perScheme = regexp.MustCompile(`^\s*[A-Za-z]+\s*=`)

// IsProxyList reports whether a value of --proxy-server gives each scheme a proxy.
func IsProxyList(value string) bool { return perScheme.MatchString(value) }

// ParseProxyServer reads a value of --proxy-server: one proxy, or a list such as "http=a:1;https=b:2;socks=socks5://c:3",
// in which socks stands for the schemes that are left out. An error quotes no part of value.
func ParseProxyServer(value string) (Proxies, error) {
	if !IsProxyList(value) {
		proxy, err := parseRule(value, "")
		return Proxies{proxy, proxy}, err
	}
	rules := map[string]string{}
	for _, entry := range split(value, ";") {
		if !IsProxyList(entry) {
			return Proxies{}, errors.New("each entry of a list of proxies needs a scheme, as in http=host:3128;https=host:3128")
		}
		scheme, rule, _ := strings.Cut(entry, "=")
		rules[strings.ToLower(strings.TrimSpace(scheme))] = strings.TrimSpace(rule)
	}
	pick := func(scheme string) (*url.URL, error) {
		switch {
		case rules[scheme] != "":
			return parseRule(rules[scheme], "")
		case rules["socks"] != "":
			return parseRule(rules["socks"], "socks4://")
		}
		return nil, nil
	}
	plain, plainErr := pick("http")
	tunnel, tunnelErr := pick("https")
	return Proxies{plain, tunnel}, cmp.Or(plainErr, tunnelErr)
}

// parseRule returns nil for direct://. assumed is the scheme that Chrome gives a rule with none, if that is not HTTP.
func parseRule(rule, assumed string) (*url.URL, error) {
	if rule = strings.TrimSpace(rule); !strings.Contains(rule, "://") {
		rule = assumed + rule
	}
	switch scheme, address, _ := strings.Cut(rule, "://"); {
	case strings.Contains(rule[strings.LastIndex(rule, "@")+1:], ","):
		return nil, errors.New("a proxy can have no fallback; name one for each scheme")
	case strings.EqualFold(scheme, "direct"):
		return nil, nil
	case strings.EqualFold(scheme, "socks4"):
		return nil, errors.New("SOCKS4 is not supported; write the proxy as socks5://host:port")
	case strings.EqualFold(scheme, "socks"):
		rule = "socks5://" + address
	}
	return ParseProxy(rule)
}

// LoopbackPorts returns the ports of those that are on the machine of whoever named them.
func (p Proxies) LoopbackPorts() (ports []uint16) {
	for _, proxy := range []*url.URL{p.Plain, p.Tunnel} {
		if port := LoopbackPort(proxy); port != 0 {
			ports = append(ports, port)
		}
	}
	return ports
}

// LoopbackPort returns 0 unless there is a proxy, and it is on loopback.
func LoopbackPort(proxy *url.URL) uint16 {
	if proxy == nil || !isLoopback(proxy.Hostname()) {
		return 0
	}
	port, _ := strconv.ParseUint(proxy.Port(), 10, 16) // ParseProxy has checked it
	return uint16(port)
}

// NamesLoopback reports whether a value of --proxy-server has a loopback host anywhere, even if it is of no use otherwise.
func NamesLoopback(value string) bool {
	return slices.ContainsFunc(split(value, ";,="), func(rule string) bool {
		if !strings.Contains(rule, "://") {
			rule = "http://" + rule
		}
		u, err := url.Parse(rule)
		return err == nil && isLoopback(u.Hostname())
	})
}

// shortLoopback is an address such as 127.1, which Chrome takes and Go doesn't.
var shortLoopback = regexp.MustCompile(`^127(\.\d+){1,2}$`)

// isLoopback reports whether Chrome takes a host for its own machine.
func isLoopback(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		return addr.Unmap().IsLoopback() || addr.IsUnspecified()
	}
	return shortLoopback.MatchString(host) || strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost")
}
