package egress

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
	"testing"
)

// Nothing in this file opens a socket.

func TestAddressClasses(t *testing.T) {
	for want, addresses := range map[class]string{
		public: `1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 169.253.0.1 198.20.0.0
			223.255.255.255 2606:4700::1111 2001:4860::8888 ::ffff:1.1.1.1 64:ff9b::1.1.1.1`,
		private: `0.0.0.0 0.1.2.3 127.0.0.1 127.255.0.9 10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 100.127.255.255
			192.0.0.8 192.0.2.1 192.88.99.1 198.18.0.1 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::1%lo fc00::1 fd12::1 fec0::1 ff02::1 100::1 2001:db8::1 2001:db8::1%eth0 3fff::1 2001::1 5f00::1
			::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 ::1.1.1.1 ::ffff:0:10.0.0.1
			64:ff9b::127.0.0.1 64:ff9b::192.168.0.1 64:ff9b:1::1.1.1.1 2002:7f00:1:: 2002:a00:1::1 2002:101:101::1`,
		linkLocal: `169.254.0.0 169.254.169.254 fe80::1 fe80::1%eth0 febf::1 ::ffff:169.254.169.254 ::169.254.169.254
			64:ff9b::169.254.169.254 64:ff9b:1::169.254.169.254 2002:a9fe:a9fe:: fd00:ec2::254 100.100.100.200 168.63.129.16`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := classify(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s is of class %d, want %d", address, got, want)
			}
		}
	}
}

func TestPolicyDecides(t *testing.T) {
	only := func(allow ...string) Rules { return Rules{PublicOnly: true, Allow: allow} }
	deny := func(deny ...string) Rules { return Rules{Deny: deny} }
	for _, c := range []struct {
		rules         Rules
		address, addr string
		allowed       bool
	}{
		{Rules{}, "a.test:80", "169.254.169.254", true},
		{Rules{Deny: LinkLocal()}, "a.test:80", "169.254.169.254", false},
		{Rules{Deny: LinkLocal()}, "a.test:80", "10.0.0.1", true},
		{only(), "a.test:80", "1.1.1.1", true},
		{only(), "a.test:80", "10.0.0.1", false},
		{only(), "a.test:80", "169.254.169.254", false},
		{only(" A.Test. "), "a.test:80", "10.0.0.1", true},
		{only("a.test"), "b.a.test:80", "10.0.0.1", false},
		{only("*.a.test"), "c.b.a.test:80", "10.0.0.1", true},
		{only("*.a.test"), "a.test:80", "10.0.0.1", false},
		{only("*.a.test"), "nota.test:80", "10.0.0.1", false},
		{only("a.test:8080"), "a.test:8080", "10.0.0.1", true},
		{only("a.test:8080"), "a.test:80", "10.0.0.1", false},
		{only("10.0.0.0/24"), "a.test:80", "10.0.0.1", true},
		{only("10.0.0.0/24"), "a.test:80", "10.0.1.1", false},
		{only("[fd12::1]:80"), "a.test:80", "fd12::1", true},
		{Rules{PublicOnly: true, Allow: []string{"a.test"}, Deny: []string{"10.0.0.1"}}, "a.test:80", "10.0.0.1", false},
		{deny("a.test"), "A.TEST.:80", "1.1.1.1", false},
		{deny("a.test"), "b.test:80", "10.0.0.1", true},
		{deny("bücher.test"), "xn--bcher-kva.test:80", "1.1.1.1", false},
		{deny("1.1.1.0/24"), "a.test:80", "::ffff:1.1.1.1", false},
		{deny("1.1.1.0/24"), "a.test:80", "64:ff9b::1.1.1.1", false},
		{deny("::ffff:1.1.1.0/120"), "a.test:80", "1.1.1.1", false},
		{deny("fd12::1"), "a.test:80", "fd12::1%eth0", false},
	} {
		policy, err := Parse(c.rules)
		must(t, err)
		host, port, err := splitHostPort(c.address)
		must(t, err)
		if err := policy.check(host, netip.MustParseAddr(c.addr), port); errors.Is(err, ErrRefused) == c.allowed {
			t.Errorf("%+v on %s at %s: got %v", c.rules, c.address, c.addr, err)
		}
	}
}

func TestBadEntriesAreQuoted(t *testing.T) {
	for _, entry := range []string{"", "*", "a.*.test", ".a.test", "https://a.test", "a.test/path", "a.test:0", "a.test:65536",
		"a.test:http", "10.0.0.256", "10.1", "10.0.0.0/33", "a.test b.test", "a.test,b.test"} {
		if _, err := Parse(Rules{Deny: []string{entry}}); err == nil || !strings.Contains(err.Error(), "egress-deny: "+strconv.Quote(entry)) {
			t.Errorf("%q: got %v", entry, err)
		}
	}
	if _, err := Parse(Rules{Allow: []string{"a.test"}}); err == nil {
		t.Error("an allow list that would restrict nothing was accepted")
	}
}
