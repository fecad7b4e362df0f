package jar

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/browserpool/browserpool/cdp"
)

// This file is what Chrome (156) does with a cookie that it is given: see CreateSanitizedCookie and CookieMonster
// in its net/cookies. TestAnImportIsWhatChromeKeeps, in e2e/jars, holds it to the real one.

const (
	maxPairBytes      = 4096 // of a name and its value
	maxPathBytes      = 1024
	maxHostBytes      = 253
	maxSiteCookies    = 180
	maxPartitionBytes = 10 << 10 // of one site's names and values in one partition
	maxUnpartitioned  = 3300     // of all sites together. Partitioned cookies have no such limit.
)

var (
	hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?$`)
	// endsInNumber matches what Chrome takes for an IPv4 address, or else refuses.
	endsInNumber = regexp.MustCompile(`(^|\.)([0-9]+|0x[0-9a-f]*)\.?$`)
	urlHosts     = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// conform makes the cookie what Chrome would hold, or says why Chrome would not.
func (e *entry) conform() reason {
	if why := e.conformDomain(); e.garbled || why != "" {
		return cmp.Or(why, "it is not in UTF-8")
	}
	// Firefox and WebKit say None of a cookie that did not say.
	if e.SameSite == "None" && !e.Secure {
		e.SameSite, e.changes = "", append(e.changes, "without sameSite None, which Chrome allows only with secure")
	}
	return cmp.Or(e.conformPair(), e.conformPath(), e.conformPartition(), e.checkPrefix())
}

func isForbidden(r rune) bool { return r < ' ' || r == 0x7f || r == ';' }

func validName(name string) bool {
	return !strings.ContainsFunc(name, isForbidden) && !strings.Contains(name, "=")
}

func (e *entry) conformPair() reason {
	if name, value := strings.Trim(e.Name, " \t"), strings.Trim(e.Value, " \t"); name != e.Name || value != e.Value {
		e.Name, e.Value, e.changes = name, value, append(e.changes, "without the spaces round its name or value")
	}
	switch {
	case e.Name == "" && e.Value == "":
		return "it has neither a name nor a value"
	case !validName(e.Name):
		return "it has a semicolon, an equals sign or a control character in its name"
	case strings.ContainsFunc(e.Value, isForbidden):
		return "it has a semicolon or a control character in its value"
	case len(e.Name)+len(e.Value) > maxPairBytes:
		return reason(fmt.Sprintf("its name and value are longer than the %d bytes that Chrome allows", maxPairBytes))
	case e.Name == "" && (strings.Contains(e.Value, "=") || prefixOf(e.Value) != prefix{}):
		return "it has no name, and its value would pass for one"
	}
	return ""
}

// canonicalHost returns a host as it stands in a URL that Chrome has parsed, or "" if it is not a host.
func canonicalHost(host string) (canonical string, isIP bool) {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Zone() == "" {
		switch b := ip.As16(); {
		case ip.Is4():
			return ip.String(), true
		case ip.Is4In6():
			return fmt.Sprintf("[::ffff:%x:%x]", int(b[12])<<8|int(b[13]), int(b[14])<<8|int(b[15])), true
		default:
			return "[" + ip.String() + "]", true
		}
	}
	host, err := urlHosts.ToASCII(host)
	if err != nil || len(host) > maxHostBytes || !hostName.MatchString(host) || endsInNumber.MatchString(host) {
		return "", false
	}
	return host, false
}

// siteOf returns the domain that a canonical host is registered under, or "" for a public suffix, an address or a name with no dot.
func siteOf(host string) string {
	bare := strings.TrimSuffix(host, ".")
	site, err := publicsuffix.EffectiveTLDPlusOne(bare)
	if err != nil {
		return ""
	}
	return site + host[len(bare):]
}

func (e *entry) conformDomain() reason {
	host, isIP := canonicalHost(e.host)
	if e.Domain = host; host == "" {
		return "its domain is not a host; give a host name such as example.com or .example.com, with no scheme or port"
	}
	if !e.subdomains || isIP {
		return ""
	}
	if e.Domain = "." + host; siteOf(host) != "" {
		return ""
	}
	if suffix, listed := publicsuffix.PublicSuffix(strings.TrimSuffix(host, ".")); listed || strings.Contains(suffix, ".") {
		return "its domain is a public suffix, whose sites may not share a cookie"
	}
	e.Domain, e.changes = host, append(e.changes, "for its host alone, since Chrome gives a name with no dot no subdomains")
	return ""
}

// canonicalPath percent-encodes a path and resolves its dots. Package url has another set of characters to encode.
func canonicalPath(path string) string {
	var encoded []byte
	for _, b := range []byte(strings.ReplaceAll(path, `\`, "/")) {
		if b <= ' ' || b > '~' || strings.IndexByte("\"#<>?^`{|}", b) >= 0 {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		} else {
			encoded = append(encoded, b)
		}
	}
	var kept []string
	segments := strings.Split(string(encoded[1:]), "/")
	for i, segment := range segments {
		dots := strings.ReplaceAll(strings.ToLower(segment), "%2e", ".")
		if dots == ".." {
			kept = kept[:max(len(kept)-1, 0)]
		}
		if dots != "." && dots != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

func (e *entry) conformPath() reason {
	path := cmp.Or(e.Path, "/")
	if path[0] != '/' || strings.ContainsAny(path, ";\x00\r\n") || strings.TrimRight(path, " \t") != path {
		return "its path is malformed; give one that begins with / and has no semicolon, line break or final space"
	}
	if e.Path = canonicalPath(path); e.Path != path {
		e.changes = append(e.changes, "with its path as a URL has it")
	}
	if len(e.Path) > maxPathBytes {
		return reason(fmt.Sprintf("its path is longer than the %d bytes that Chrome allows", maxPathBytes))
	}
	return ""
}

func (e *entry) conformPartition() reason {
	given := e.Partition.TopLevelSite
	switch {
	case e.opaque:
		return "it is partitioned under an opaque origin"
	case given == "":
		return ""
	case !e.Secure:
		return "a partitioned cookie must be secure"
	}
	const notASite = "its partitionKey is not a site such as https://example.com"
	u, err := url.Parse(given)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" {
		return notASite
	}
	host, _ := canonicalHost(u.Hostname())
	if host == "" {
		return notASite
	}
	if e.Partition.TopLevelSite = u.Scheme + "://" + cmp.Or(siteOf(host), host); e.Partition.TopLevelSite != given {
		e.changes = append(e.changes, "with its partitionKey cut down to a site")
	}
	return ""
}

// A prefix is what the beginning of a name demands of its cookie.
type prefix struct{ secure, httpOnly, hostOnly bool }

func prefixOf(name string) prefix {
	begins := func(with string) bool { return len(name) >= len(with) && strings.EqualFold(name[:len(with)], with) }
	p := prefix{httpOnly: begins("__Http-") || begins("__Host-Http-"), hostOnly: begins("__Host-")}
	p.secure = p.httpOnly || p.hostOnly || begins("__Secure-")
	return p
}

func (e *entry) checkPrefix() reason {
	switch p := prefixOf(e.Name); {
	case p.secure && !e.Secure:
		return "a cookie with the prefix __Secure-, __Host- or __Http- must be secure"
	case p.httpOnly && !e.HTTPOnly:
		return "a cookie with the prefix __Http- or __Host-Http- must be httpOnly"
	case p.hostOnly && (e.Path != "/" || strings.HasPrefix(e.Domain, ".")):
		return "a cookie with the prefix __Host- must have the path / and a domain with no leading dot"
	}
	return ""
}

// loads are what Chrome counts against its limits. When one is passed, it evicts cookies of its own choice.
type loads struct {
	sites         map[siteKey]siteLoad
	unpartitioned int
}

type siteKey struct {
	site      string
	partition cdp.CookiePartition
}

type siteLoad struct{ cookies, bytes int }

// add counts c so many times, and returns its site's load.
func (l *loads) add(c cdp.Cookie, times int) siteLoad {
	if !present(c) {
		return siteLoad{}
	}
	if c.Partition.TopLevelSite == "" {
		l.unpartitioned += times
	}
	host := strings.TrimPrefix(c.Domain, ".")
	k := siteKey{cmp.Or(siteOf(host), host), c.Partition}
	l.sites[k] = siteLoad{l.sites[k].cookies + times, l.sites[k].bytes + times*(len(c.Name)+len(c.Value))}
	return l.sites[k]
}

// replace counts c in place of old, which may be absent, or says why there is no room.
func (l *loads) replace(old, c cdp.Cookie) (why reason) {
	l.add(old, -1)
	switch load := l.add(c, 1); {
	case load.cookies > maxSiteCookies && !present(old):
		why = reason(fmt.Sprintf("its site already has the %d cookies that Chrome keeps for one", maxSiteCookies))
	case load.bytes > maxPartitionBytes && c.Partition.TopLevelSite != "":
		why = reason(fmt.Sprintf("its site would pass the %d KiB that Chrome keeps for one in a partition", maxPartitionBytes>>10))
	case l.unpartitioned > maxUnpartitioned && c.Partition.TopLevelSite == "" && !present(old):
		why = reason(fmt.Sprintf("the jar already has the %d cookies that Chrome keeps for all sites together", maxUnpartitioned))
	default:
		return ""
	}
	l.add(c, -1)
	l.add(old, 1)
	return why
}
