package egress

import "net/netip"

// A class is how far an address reaches.
type class int

const (
	public    class = iota
	private         // anything else that is not a host on the internet
	linkLocal       // with the addresses elsewhere on which clouds serve a machine's credentials
)

var (
	linkLocalRanges = prefixes(
		"169.254.0.0/16", "fe80::/10",
		"100.100.100.200/32", // Alibaba Cloud
		"168.63.129.16/32",   // Azure
		"192.0.0.192/32",     // Oracle Cloud
		"fd00:ec2::/32",      // AWS
		"fd20:ce::254/128",   // Google Cloud
	)
	// From IANA's registries of special-purpose addresses.
	privateRanges = prefixes(
		"0.0.0.0/8", "127.0.0.0/8", // this host
		"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",
		"100.64.0.0/10",                  // carrier-grade NAT
		"192.0.0.0/24", "192.88.99.0/24", // protocol assignments, 6to4 relays
		"198.18.0.0/15",                                                                   // benchmarks
		"224.0.0.0/3",                                                                     // multicast, reserved and broadcast
		"2001::/23",                                                                       // protocol assignments, Teredo among them
		"2002::/16",                                                                       // 6to4
		"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20", // documentation
	)
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
	// Local-use NAT64, and the IPv4-compatible and IPv4-translated forms.
	otherIPv4Carriers = prefixes("64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")
)

func classify(addr netip.Addr) class {
	addr = plain(addr)
	inner := carried(addr)
	switch {
	case within(linkLocalRanges, addr), within(linkLocalRanges, inner):
		return linkLocal
	case nat64.Contains(addr): // how an IPv6-only network reaches every IPv4 site
		return classify(inner)
	case within(privateRanges, addr), !addr.Is4() && !globalIPv6.Contains(addr):
		return private
	}
	return public
}

// plain removes what would keep an address from matching its range.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// carried returns the IPv4 address to which a gateway would translate addr, or else addr.
func carried(addr netip.Addr) netip.Addr {
	bytes := addr.As16()
	switch {
	case addr.IsLoopback(), addr.IsUnspecified():
	case nat64.Contains(addr), within(otherIPv4Carriers, addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	for _, r := range ranges {
		if r.Contains(addr) {
			return true
		}
	}
	return false
}

func prefixes(texts ...string) (ranges []netip.Prefix) {
	for _, text := range texts {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

// LinkLocal returns the link-local ranges as entries for a list.
func LinkLocal() (entries []string) {
	for _, addresses := range linkLocalRanges {
		entries = append(entries, addresses.String())
	}
	return entries
}
