// Package egress decides which addresses a session may reach, and is the forward
// proxy that holds Chrome to that.
//
// A name is resolved once for each connection, and what is dialled is an address
// from that answer that passed the policy. So neither a redirect nor a DNS answer
// that changes can lead anywhere else.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// ErrRefused is wrapped by the error for an address that the policy forbids.
var ErrRefused = errors.New("refused by the egress policy")

// Rules are a policy as it is written.
type Rules struct {
	PublicOnly  bool
	Allow, Deny []string
}

// A Policy is Rules, parsed. The zero value allows everything.
type Policy struct {
	publicOnly  bool
	allow, deny []pattern
}

// Parse checks rules.
func Parse(rules Rules) (p Policy, err error) {
	p = Policy{publicOnly: rules.PublicOnly}
	if p.allow, err = parsePatterns("egress-allow", rules.Allow); err != nil {
		return Policy{}, err
	}
	if p.deny, err = parsePatterns("egress-deny", rules.Deny); err != nil {
		return Policy{}, err
	}
	if len(p.allow) > 0 && !p.publicOnly {
		return Policy{}, errors.New(`egress-allow lists exceptions to the egress policy "public", but the policy is "any"; set egress to public, or remove the list`)
	}
	return p, nil
}

// Restricts reports whether there is any address that the policy forbids.
func (p Policy) Restricts() bool { return p.publicOnly || len(p.deny) > 0 }

// check decides on one address of a host. With the zero Addr, it decides what
// the name alone can, so that a denied name is never even looked up.
func (p Policy) check(host string, addr netip.Addr, port uint16) error {
	matches := func(entry pattern) bool { return entry.matches(host, plain(addr), port) }
	switch class := classify(addr); {
	case slices.ContainsFunc(p.deny, matches):
		return refusal(host, port, "it is listed in egress-deny")
	case !addr.IsValid(), slices.ContainsFunc(p.allow, matches):
	case p.publicOnly && class != public:
		return refusal(host, port, "its address is not public, and egress-allow doesn't list it")
	}
	return nil
}

// refusal leaves out the address that a name has, which is not the client's to know.
func refusal(host string, port uint16, why string) error {
	return fmt.Errorf("%s is %w: %s", net.JoinHostPort(host, strconv.Itoa(int(port))), ErrRefused, why)
}

// A pattern is one entry of a list: a name or a range, and perhaps a port.
type pattern struct {
	name      string // begins with a dot if it stands for subdomains
	addresses netip.Prefix
	port      uint16 // 0 means any
}

func (p pattern) matches(host string, addr netip.Addr, port uint16) bool {
	switch {
	case p.port != 0 && p.port != port:
		return false
	case p.name == "":
		return p.addresses.Contains(addr) || p.addresses.Contains(carried(addr))
	case p.name[0] == '.':
		return strings.HasSuffix(host, p.name)
	}
	return host == p.name
}

func parsePatterns(setting string, entries []string) (patterns []pattern, err error) {
	for _, entry := range entries {
		p, ok := parsePattern(strings.TrimSpace(entry))
		if !ok {
			return nil, fmt.Errorf("%s: %q is not a host; write each like example.com, *.example.com, 10.1.2.3, "+
				"example.com:8080 or 10.0.0.0/8, with no scheme or path", setting, entry)
		}
		patterns = append(patterns, p)
	}
	return patterns, nil
}

// hostName wants a last label that is not a number, which would be a mistyped address.
var hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]*[a-z][a-z0-9_-]*$`)

func parsePattern(text string) (p pattern, ok bool) {
	if addresses, err := netip.ParsePrefix(text); err == nil {
		if addr := addresses.Addr(); addr.Is4In6() {
			addresses = netip.PrefixFrom(addr.Unmap(), addresses.Bits()-96)
		}
		return pattern{addresses: addresses}, addresses.IsValid()
	}
	if host, port, err := splitHostPort(text); err == nil {
		text, p.port = host, port
	}
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		p.addresses = netip.PrefixFrom(plain(addr), plain(addr).BitLen())
		return p, true
	}
	text, subdomains := strings.CutPrefix(text, "*.")
	name := canonical(text)
	if p.name = name; subdomains {
		p.name = "." + name
	}
	return p, hostName.MatchString(name)
}

// splitHostPort returns the host in its canonical form.
func splitHostPort(address string) (host string, port uint16, err error) {
	host, digits, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(digits, 10, 32)
	if err != nil || host == "" || number == 0 || number > 65535 {
		return "", 0, fmt.Errorf("%.300q is not a host and a port", address)
	}
	return canonical(host), uint16(number), nil
}

// canonical spells a name as Chrome sends it, less any final dot.
func canonical(host string) string {
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	return strings.TrimRight(strings.ToLower(host), ".")
}
