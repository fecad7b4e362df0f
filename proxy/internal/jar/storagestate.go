package jar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/idna"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/browserpool/browserpool/cdp"
)

const (
	maxPairBytes = 4096         // Chrome's limit on a name and its value
	lastExpiry   = 253402300799 // the end of the year 9999
)

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?$`)

// StorageState is Playwright's file of a context's cookies and storage.
type StorageState struct {
	Cookies []stateCookie `json:"cookies"`
	Origins []struct{}    `json:"origins"`
}

type stateCookie struct {
	Name              string  `json:"name"`
	Value             string  `json:"value"`
	Domain            string  `json:"domain"`
	Path              string  `json:"path"`
	Expires           float64 `json:"expires"`
	HTTPOnly          bool    `json:"httpOnly"`
	Secure            bool    `json:"secure"`
	SameSite          string  `json:"sameSite"`
	PartitionKey      string  `json:"partitionKey,omitempty"`
	CrossSiteAncestor *bool   `json:"_crHasCrossSiteAncestor,omitempty"`
}

// Export returns cookies as Playwright would save them.
func Export(list []cdp.Cookie) StorageState {
	state := StorageState{Cookies: []stateCookie{}, Origins: []struct{}{}}
	for _, c := range list {
		saved := stateCookie{
			Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: cmp.Or(c.Expires, -1),
			HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: cmp.Or(c.SameSite, "Lax"), PartitionKey: c.Partition.TopLevelSite,
		}
		if saved.PartitionKey != "" {
			saved.CrossSiteAncestor = &c.Partition.CrossSiteAncestor
		}
		state.Cookies = append(state.Cookies, saved)
	}
	return state
}

// savedCookie is a cookie as Playwright, Puppeteer, Selenium or a browser extension saves it.
type savedCookie struct {
	Name, Value               *string
	Domain, Path, URL         string
	Expires                   json.RawMessage
	Expiry, ExpirationDate    json.RawMessage // Selenium's, and extensions'
	HTTPOnly, Secure, Session bool
	HostOnly                  *bool
	SameSite, Priority        string
	PartitionKey              json.RawMessage
	CrossSiteAncestor         *bool `json:"_crHasCrossSiteAncestor"`
}

// Import reads a storageState, or a bare list of cookies. Its warnings say what it left out.
// Its errors are for the file's owner, and quote no cookie's value.
func Import(file []byte) (list []cdp.Cookie, warnings []string, err error) {
	// Windows PowerShell saves UTF-16, and Notepad may add a byte order mark.
	if file, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), file); err != nil {
		return nil, nil, fmt.Errorf("the file is not text: %w", err)
	}
	var state struct{ Cookies, Origins []json.RawMessage }
	if bytes.HasPrefix(bytes.TrimSpace(file), []byte("[")) {
		err = json.Unmarshal(file, &state.Cookies)
	} else {
		err = json.Unmarshal(file, &state)
	}
	const cure = `give what Playwright's context.storageState() saves: {"cookies": [...]}`
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(file[:max(bad.Offset-1, 0)], []byte("\n"))
		return nil, nil, fmt.Errorf("the file is not valid JSON at line %d (%w); %s", line, bad, cure)
	}
	if err != nil || state.Cookies == nil {
		return nil, nil, errors.New("the file has no list of cookies; " + cure)
	}
	stale := 0
	for i, raw := range state.Cookies {
		c, err := readCookie(raw)
		switch {
		case err != nil && c.Name != "":
			return nil, nil, fmt.Errorf("cookie %d (%.64q) %w", i+1, c.Name, err)
		case err != nil:
			return nil, nil, fmt.Errorf("cookie %d %w", i+1, err)
		case expired(c, time.Now()):
			stale++
		default:
			list = append(list, c)
		}
	}
	if stale > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the %d cookies had expired, and were left out", stale, len(state.Cookies)))
	}
	if len(state.Origins) > 0 {
		warnings = append(warnings, "the file's localStorage and IndexedDB were left out, since a jar holds only cookies; use a profile for a login that needs them")
	}
	return list, warnings, nil
}

// readCookie refuses what Chrome would drop without a word. With an error, the cookie has its name if that is safe to show.
func readCookie(raw json.RawMessage) (c cdp.Cookie, err error) {
	var saved savedCookie
	if err := json.Unmarshal(raw, &saved); err != nil {
		if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && bad.Field != "" {
			return c, fmt.Errorf("has the wrong type of value for %s; make it a %s", strings.ToLower(bad.Field), strings.ToLower(bad.Type.Name()))
		}
		return c, errors.New(`is malformed; write it like {"name": "a", "value": "b", "domain": "example.com", "expires": -1}`)
	}
	if saved.Name == nil || saved.Value == nil || *saved.Name+*saved.Value == "" {
		return c, errors.New("lacks its name or its value; give both")
	}
	name, value := strings.Trim(*saved.Name, " \t"), strings.Trim(*saved.Value, " \t")
	if strings.ContainsFunc(name, isForbidden) || strings.Contains(name, "=") {
		return c, errors.New("has a semicolon, an equals sign or a control character in its name; remove it")
	}
	c = cdp.Cookie{Name: name, Value: value, HTTPOnly: saved.HTTPOnly, Secure: saved.Secure}
	if saved.Priority == "Low" || saved.Priority == "High" {
		c.Priority = saved.Priority
	}
	for _, step := range []func(*cdp.Cookie) error{saved.readScope, saved.readExpiry, saved.readSameSite, saved.readPartition, checkCookie} {
		if err := step(&c); err != nil {
			return c, err
		}
	}
	return c, nil
}

func isForbidden(r rune) bool { return r < ' ' || r == 0x7f || r == ';' }

func (s savedCookie) readScope(c *cdp.Cookie) error {
	domain, path := strings.TrimSpace(s.Domain), s.Path
	if u, err := url.Parse(s.URL); err == nil && domain == "" && u.Host != "" {
		domain, c.Secure = u.Hostname(), c.Secure || u.Scheme == "https"
		path = cmp.Or(path, u.Path[:strings.LastIndex(u.Path, "/")+1])
	}
	host, subdomains := strings.CutPrefix(strings.ToLower(domain), ".")
	if s.HostOnly != nil {
		subdomains = !*s.HostOnly
	}
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		if host, subdomains = ip.String(), false; ip.Is6() {
			host = "[" + host + "]"
		}
	} else if host, err = idna.ToASCII(host); err != nil || !hostName.MatchString(host) {
		return fmt.Errorf("has the domain %.100q; give a host name such as example.com or .example.com, with no scheme or port", domain)
	}
	if c.Domain, c.Path = host, cmp.Or(path, "/"); subdomains {
		c.Domain = "." + host
	}
	if !strings.HasPrefix(c.Path, "/") || strings.ContainsFunc(c.Path, isForbidden) {
		return fmt.Errorf("has the path %.100q; give one that begins with / and has no semicolon", c.Path)
	}
	return nil
}

func (s savedCookie) readExpiry(c *cdp.Cookie) error {
	var given json.Number // which takes a quoted number too
	for _, raw := range []json.RawMessage{s.ExpirationDate, s.Expiry, s.Expires} {
		if raw != nil && json.Unmarshal(raw, &given) != nil {
			return fmt.Errorf("expires at %.30s; give a number of seconds since 1970, or -1 for no expiry", raw)
		}
	}
	expires, err := cmp.Or(given, "-1").Float64()
	if err != nil || expires > lastExpiry {
		return fmt.Errorf("expires at %.30s; give seconds since 1970, not milliseconds, or -1 for no expiry", given)
	}
	if !s.Session {
		c.Expires = max(expires, 0)
	}
	return nil
}

func (s savedCookie) readSameSite(c *cdp.Cookie) error {
	switch strings.ToLower(strings.TrimSpace(s.SameSite)) {
	case "", "unspecified":
	case "lax":
		c.SameSite = "Lax"
	case "strict":
		c.SameSite = "Strict"
	case "none", "no_restriction":
		// Firefox and WebKit say None of a cookie that did not say. Chrome drops such a one unless it is secure.
		if c.Secure {
			c.SameSite = "None"
		}
	default:
		return fmt.Errorf("has sameSite %.20q; use Strict, Lax or None", s.SameSite)
	}
	return nil
}

func (s savedCookie) readPartition(c *cdp.Cookie) error {
	var partition struct {
		TopLevelSite, SourceOrigin string // the protocol's, and Puppeteer's
		HasCrossSiteAncestor       *bool
	}
	if s.PartitionKey != nil && json.Unmarshal(s.PartitionKey, &partition.TopLevelSite) != nil && json.Unmarshal(s.PartitionKey, &partition) != nil {
		return errors.New("has a malformed partitionKey; give a site such as https://example.com")
	}
	if site := cmp.Or(partition.TopLevelSite, partition.SourceOrigin); site != "" {
		c.Partition = cdp.CookiePartition{TopLevelSite: site, CrossSiteAncestor: *cmp.Or(partition.HasCrossSiteAncestor, s.CrossSiteAncestor, new(true))}
	}
	return nil
}

func checkCookie(c *cdp.Cookie) error {
	name := strings.ToLower(c.Name)
	forHost := strings.HasPrefix(name, "__host-")
	switch {
	case strings.ContainsFunc(c.Value, isForbidden):
		return errors.New("has a semicolon or a control character in its value; percent-encode it as the site does")
	case len(c.Name)+len(c.Value) > maxPairBytes:
		return fmt.Errorf("is longer than the %d bytes that Chrome allows; remove it", maxPairBytes)
	case !c.Secure && (forHost || strings.HasPrefix(name, "__secure-") || c.Partition.TopLevelSite != ""):
		return errors.New("must be secure, as its prefix or partition demands; set secure to true")
	case forHost && (c.Path != "/" || strings.HasPrefix(c.Domain, ".")):
		return errors.New("has the prefix __Host-; give it the path / and a domain with no leading dot")
	}
	return nil
}
