package jar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/browserpool/browserpool/cdp"
)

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
	PartitionKeyOpaque        bool
	CrossSiteAncestor         *bool `json:"_crHasCrossSiteAncestor"`
}

// readJSON reads a storageState, or a bare list of cookies.
func (im *importer) readJSON(file []byte) (err error) {
	var state struct{ Cookies, Origins []json.RawMessage }
	if bytes.HasPrefix(bytes.TrimSpace(file), []byte("[")) {
		err = json.Unmarshal(file, &state.Cookies)
	} else {
		err = json.Unmarshal(file, &state)
	}
	const cure = `give what Playwright's context.storageState() saves: {"cookies": [...]}`
	if bad, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(file[:max(bad.Offset-1, 0)], []byte("\n"))
		return fmt.Errorf("the file is not valid JSON at line %d (%w); %s", line, bad, cure)
	}
	if err != nil || state.Cookies == nil {
		return errors.New("the file has no list of cookies; " + cure)
	}
	for i, raw := range state.Cookies {
		e := entry{place: fmt.Sprint("cookie ", i+1), garbled: !utf8.Valid(raw)}
		if err := e.readJSON(raw); err != nil {
			return fmt.Errorf("%s %w", e.label(), err)
		}
		im.add(e)
	}
	im.hasOrigins = len(state.Origins) > 0
	return nil
}

func (e *entry) readJSON(raw json.RawMessage) error {
	var saved savedCookie
	if err := json.Unmarshal(raw, &saved); err != nil {
		if bad, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && bad.Field != "" {
			return fmt.Errorf("has the wrong type of value for %s; make it a %s", strings.ToLower(bad.Field), strings.ToLower(bad.Type.Name()))
		}
		return errors.New(`is malformed; write it like {"name": "a", "value": "b", "domain": "example.com", "expires": -1}`)
	}
	if saved.Name == nil || saved.Value == nil {
		return errors.New("lacks its name or its value; give both")
	}
	e.Cookie = cdp.Cookie{Name: *saved.Name, Value: *saved.Value, HTTPOnly: saved.HTTPOnly, Secure: saved.Secure}
	if saved.Priority == "Low" || saved.Priority == "High" {
		e.Priority = saved.Priority
	}
	saved.readScope(e)
	return cmp.Or(saved.readExpiry(e), saved.readSameSite(e), saved.readPartition(e))
}

func (s savedCookie) readScope(e *entry) {
	domain, path := strings.TrimSpace(s.Domain), s.Path
	if u, err := url.Parse(s.URL); err == nil && domain == "" && u.Host != "" {
		domain, e.Secure = u.Hostname(), e.Secure || u.Scheme == "https"
		path = cmp.Or(path, u.EscapedPath()[:strings.LastIndex(u.EscapedPath(), "/")+1])
	}
	e.Path = path
	if e.host, e.subdomains = strings.CutPrefix(domain, "."); s.HostOnly != nil {
		e.subdomains = !*s.HostOnly
	}
}

func (s savedCookie) readExpiry(e *entry) error {
	for _, raw := range []json.RawMessage{s.Expires, s.Expiry, s.ExpirationDate} {
		if s.Session || raw == nil || string(raw) == "null" {
			continue
		}
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number stays as it is written
		if err := e.readExpiry(text); err != nil {
			return fmt.Errorf("expires at %.40s, which %w", raw, err)
		}
		break
	}
	return nil
}

func (s savedCookie) readSameSite(e *entry) error {
	switch strings.ToLower(strings.TrimSpace(s.SameSite)) {
	case "", "unspecified":
	case "lax":
		e.SameSite = "Lax"
	case "strict":
		e.SameSite = "Strict"
	case "none", "no_restriction":
		e.SameSite = "None"
	default:
		return fmt.Errorf("has sameSite %.20q; use Strict, Lax or None", s.SameSite)
	}
	return nil
}

func (s savedCookie) readPartition(e *entry) error {
	var partition struct {
		TopLevelSite, SourceOrigin string // the protocol's, and Puppeteer's
		HasCrossSiteAncestor       *bool
	}
	if s.PartitionKey != nil && json.Unmarshal(s.PartitionKey, &partition.TopLevelSite) != nil && json.Unmarshal(s.PartitionKey, &partition) != nil {
		return errors.New("has a malformed partitionKey; give a site such as https://example.com")
	}
	if site := cmp.Or(partition.TopLevelSite, partition.SourceOrigin); site != "" {
		e.Partition = cdp.CookiePartition{TopLevelSite: site, CrossSiteAncestor: *cmp.Or(partition.HasCrossSiteAncestor, s.CrossSiteAncestor, new(true))}
	}
	e.opaque = s.PartitionKeyOpaque
	return nil
}
