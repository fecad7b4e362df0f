package cache

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/localhost"
	"github.com/browserpool/browserpool/internal/traffic"
	"github.com/browserpool/browserpool/pool"
)

// maxRemembered bounds each of a session's tables.
const maxRemembered = 10_000

// A route is how a session's requests reach their sites.
type route struct {
	tenant string
	// id is the same for sessions with the same upstream proxy, egress policy and launch flags.
	id           string
	egress       pool.Egress
	proxied      bool
	viaClient    bool // its proxy is on its client's machine
	clientPorts  localhost.Ports
	ignoresCerts bool // or has done so
}

// leadsToClient errs on the side of yes.
func (r *route) leadsToClient(u *url.URL) bool {
	host, digits, _ := net.SplitHostPort(hostAndPort(u))
	port, _ := strconv.ParseUint(digits, 10, 16)
	ip, _ := netip.ParseAddr(host)
	ip = ip.Unmap()
	return r.clientPorts.Has(uint16(port)) && (ip.IsLoopback() || ip.IsUnspecified() || strings.HasSuffix("."+strings.TrimRight(host, "."), ".localhost"))
}

func hostAndPort(u *url.URL) string {
	usual := "80"
	if u.Scheme == "https" {
		usual = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usual))
}

// conditions are what a session's clients and pages have done that bears on the cache, and that no paused request shows.
type conditions struct {
	route
	clients map[string]*client // by attachment
	reloads map[string]int     // by page: how many documents it has begun since a hard reload was asked for
	logins  map[string]bool    // the origins to which Chrome may send one

	aside      bool   // for good: it has lost track, or a client wants cold loads or intercepts the whole of its Chrome
	isolated   bool   // some document or worker has an embedder policy
	setsCookie bool   // among its extra headers
	proxyLogin digest // of all that its clients have answered challenges with
	answers    map[digest]bool
}

// A client is one attachment of a client's.
type client struct {
	target, page string
	disables     bool // Chrome's cache
	playwrights  bool // it does that only for the sake of its routes, which see every request anyway
	emulates     bool // a slow line, or none
	ahead        bool // it intercepts, and nearer the network than we do
}

// watchedCommands are those that noteCommand reads.
var watchedCommands = []string{
	"Fetch.continueWithAuth", "Fetch.enable", "Network.clearBrowserCache", "Network.disable",
	"Network.emulateNetworkConditions", "Network.emulateNetworkConditionsByRule", "Network.setCacheDisabled",
	"Network.setExtraHTTPHeaders", "Page.createIsolatedWorld", "Page.reload",
	"Security.handleCertificateError", "Security.setIgnoreCertificateErrors",
}

func newConditions(r route) conditions {
	return conditions{
		route: r, clients: map[string]*client{}, reloads: map[string]int{}, logins: map[string]bool{}, answers: map[digest]bool{},
	}
}

type line struct {
	Offline  bool    `json:"offline"`
	Latency  float64 `json:"latency"`
	Download float64 `json:"downloadThroughput"`
	Upload   float64 `json:"uploadThroughput"`
}

func (l line) emulated() bool { return l.Offline || l.Latency > 0 || l.Download > 0 || l.Upload > 0 }

func (c *conditions) noteCommand(m traffic.Message) {
	var params struct {
		line
		Rules         []line  `json:"matchedNetworkConditions"`
		CacheDisabled bool    `json:"cacheDisabled"`
		IgnoreCache   bool    `json:"ignoreCache"`
		Ignore        bool    `json:"ignore"`
		WorldName     string  `json:"worldName"`
		Headers       headers `json:"headers"`
		Answer        struct {
			Username string `json:"username"`
			Password string `json:"password"`
		} `json:"authChallengeResponse"`
	}
	if m.JSON != nil && json.Unmarshal(m.JSON, &params, tolerant) != nil {
		return // Chrome refuses it too
	}
	from := cmp.Or(c.clients[m.Attachment], &client{target: m.Target, page: m.Page})
	if m.Type != "browser" {
		c.clients[m.Attachment] = from
	}
	switch m.Method {
	case "Fetch.continueWithAuth":
		if answer := sha256.Sum256(fmt.Appendf(nil, "%q", params.Answer)); params.Answer.Username+params.Answer.Password != "" && !c.answers[answer] {
			c.answers[answer], c.proxyLogin = true, sha256.Sum256(append(answer[:], c.proxyLogin[:]...))
		}
	case "Fetch.enable":
		from.ahead, c.aside = m.Ahead, c.aside || m.Type == "browser"
	case "Network.clearBrowserCache":
		c.aside = true
	case "Network.disable":
		from.disables, from.emulates = false, false
	case "Network.emulateNetworkConditions", "Network.emulateNetworkConditionsByRule":
		from.emulates = params.emulated() || slices.ContainsFunc(params.Rules, line.emulated)
	case "Network.setCacheDisabled":
		from.disables = params.CacheDisabled
		if m.Type == "worker" { // Playwright tells a page's workers too
			from.playwrights = c.anyClient(func(other *client) bool { return other.page == m.Page && other.playwrights })
		}
	case "Network.setExtraHTTPHeaders":
		c.setsCookie = c.setsCookie || hasAny(params.Headers.canonical(), "Cookie")
	case "Page.createIsolatedWorld":
		from.playwrights = from.playwrights || strings.HasPrefix(params.WorldName, "__playwright_utility_world")
	case "Page.reload":
		if params.IgnoreCache {
			c.reloads[m.Page] = 0
		}
	case "Security.handleCertificateError":
		c.ignoresCerts = true
	case "Security.setIgnoreCertificateErrors":
		c.ignoresCerts = c.ignoresCerts || params.Ignore
	}
	c.aside = c.aside || len(c.answers) > maxRemembered
}

func (c *conditions) anyClient(is func(*client) bool) bool {
	for _, one := range c.clients {
		if is(one) {
			return true
		}
	}
	return false
}

func (c *conditions) noteGone(m traffic.Message) {
	if delete(c.clients, m.Attachment); m.Keeper != nil {
		delete(c.reloads, m.Target)
	}
}

// noteRequest is told of every request, and of each redirect.
func (c *conditions) noteRequest(e *event, redirected bool) {
	if strings.Contains(e.Request.URL, "@") {
		if u, err := url.Parse(e.Request.URL); err == nil && u.User != nil {
			c.noteLogin(u)
		}
	}
	if e.Type != "Document" {
		return
	}
	if begun, reloading := c.reloads[e.FrameID]; reloading && !redirected {
		if c.reloads[e.FrameID]++; begun > 0 {
			delete(c.reloads, e.FrameID)
		}
	}
}

// noteLogin is for a site whose challenges Chrome will answer by itself from now on, and may then tell nobody.
func (c *conditions) noteLogin(u *url.URL) {
	if c.aside = c.aside || len(c.logins) >= maxRemembered; !c.aside {
		c.logins[originOf(u)] = true
	}
}

func (c *conditions) noteAnswer(header http.Header) {
	for _, name := range []string{"Cross-Origin-Embedder-Policy", "Document-Isolation-Policy"} {
		policy := header.Get(name)
		c.isolated = c.isolated || strings.Contains(policy, "require-corp") || strings.Contains(policy, "credentialless")
	}
}

// requestOf returns nil for a paused request that the cache must leave alone.
func (c *conditions) requestOf(m traffic.Message, e *event) *request {
	bars := func(other *client) bool {
		return other.page == m.Page && (other.disables && !other.playwrights || other.emulates) || other.target == m.Target && other.ahead
	}
	// A service worker's own requests are how it learns of changes.
	if c.aside || c.viaClient || strings.HasPrefix(m.Proxy, localhost.ProxyPrefix) || m.Type == "service_worker" || c.anyClient(bars) {
		return nil
	}
	partition := fmt.Sprintf("%s %q", c.id, m.Proxy)
	if c.proxied || m.Proxy != "" {
		partition += string(c.proxyLogin[:])
	}
	r := newRequest(c.tenant, partition, e.Request.Method, e.Request.URL, e.ResourceType, e.Request.Headers.canonical())
	if r == nil || e.Request.HasBody || c.leadsToClient(r.address) {
		return nil
	}
	if c.logins[originOf(r.address)] && r.header["Authorization"] == nil {
		r.credentials, r.header["Authorization"] = true, []string{"\x00"} // unknown, so no Vary can select by it
	}
	r.isolated = c.isolated
	return r
}

// mayValidate reports whether r may be sent with conditions. The certificate of a 304 is never told,
// and a request that is given other headers must go without the Cookie that it showed.
func (c *conditions) mayValidate(r *request) bool {
	return (!c.ignoresCerts || r.address.Scheme != "https") && !c.setsCookie
}
