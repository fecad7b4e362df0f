package cache

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pquerna/cachecontrol/cacheobject"
	"golang.org/x/net/publicsuffix"
)

// An entry is a site's answer with the status 200. It does not change once it is stored.
type entry struct {
	key
	fields []field // as the site spelled and ordered them
	header http.Header
	phrase string
	body   []byte // decoded, and then in base64, as Chrome takes it
	length int    // of the body itself

	vary      []string
	selecting digest
	public    bool
	born      time.Time // when its age was zero
	lifetime  time.Duration
}

type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// hopHeaders are about one connection (RFC 9111, 3.1).
var hopHeaders = []string{"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade"}

// newEntry returns one with no body yet, or nil if such an answer to r must not be stored, or would be of no use.
func newEntry(r *request, fields []field, asked, answered time.Time) *entry {
	header := headerOf(fields)
	directives, err := directivesOf(header)
	if err != nil || !isAsset(r.kind, header.Get("Content-Type")) {
		return nil
	}
	object := cacheobject.Object{
		RespDirectives: directives, RespHeaders: header, RespStatusCode: http.StatusOK, NowUTC: answered,
		RespDateHeader: dateOf(header, "Date"), RespExpiresHeader: dateOf(header, "Expires"), RespLastModifiedHeader: dateOf(header, "Last-Modified"),
		ReqDirectives: r.directives, ReqHeaders: r.header, ReqMethod: http.MethodGet,
	}
	var verdict cacheobject.ObjectResults
	cacheobject.CachableObject(&object, &verdict)
	cacheobject.ExpirationObject(&object, &verdict)
	if len(verdict.OutReasons) > 0 || r.credentials && !directives.Public {
		return nil
	}
	e := &entry{key: r.key, header: header, public: directives.Public, vary: namesIn(header, "Vary")}
	e.selecting = r.selecting(e.vary)

	// The library leaves out no-cache, an Expires that is no date, and the age.
	expired := header["Expires"] != nil && object.RespExpiresHeader.IsZero() && directives.MaxAge == -1 && directives.SMaxAge == -1
	if !expired && !directives.NoCachePresent && !hasPragma(header) {
		e.lifetime = max(verdict.OutExpirationTime.Sub(answered), 0)
	}
	first, _, _ := strings.Cut(header.Get("Age"), ",")
	seconds, _ := strconv.ParseUint(strings.TrimSpace(first), 10, 31) // the largest, if it is larger
	age := time.Duration(seconds)*time.Second + answered.Sub(asked)
	if !object.RespDateHeader.IsZero() {
		age = max(age, answered.Sub(object.RespDateHeader).Truncate(time.Second))
	}
	if e.born = answered.Add(-age); age >= e.lifetime && e.conditions() == nil {
		return nil
	}
	dropped := slices.Concat(hopHeaders, namesIn(header, "Connection"), []string{"Age"})
	e.fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return slices.Contains(dropped, http.CanonicalHeaderKey(f.Name)) })
	return e
}

// directivesOf reads a muddled Cache-Control at its strictest. The library would take the last of two
// lifetimes, as when a server adds its own to an application's, and would overlook what follows a semicolon.
func directivesOf(header http.Header) (*cacheobject.ResponseCacheDirectives, error) {
	list := strings.ReplaceAll(joined(header, "Cache-Control"), ";", ",")
	all, err := cacheobject.ParseResponseCacheControl(list)
	if err != nil {
		return nil, err
	}
	for directive := range strings.SplitSeq(list, ",") {
		one, err := cacheobject.ParseResponseCacheControl(directive)
		if err == nil && one.MaxAge != -1 {
			all.MaxAge = min(all.MaxAge, one.MaxAge)
		}
		if err == nil && one.SMaxAge != -1 {
			all.SMaxAge = min(all.SMaxAge, one.SMaxAge)
		}
	}
	return all, nil
}

// isAsset keeps out what Chrome's network would have blocked or streamed, and what is an error page in all but its status.
func isAsset(kind, contentType string) bool {
	mime, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mime = strings.TrimSpace(mime)
	binary := strings.HasSuffix(mime, "/octet-stream")
	switch kind {
	case "Script":
		return strings.HasSuffix(mime, "javascript") || strings.HasSuffix(mime, "ecmascript")
	case "Stylesheet":
		return mime == "text/css"
	case "Image":
		return binary || strings.HasPrefix(mime, "image/")
	case "Font":
		return mime != "text/html"
	}
	return binary || mime == "application/wasm"
}

// fitsWire reports whether the entry may be stored, given the headers that really went out for r and came back.
// Chrome shows no interception either a Set-Cookie or a login that it remembers.
func (e *entry) fitsWire(r *request, sent, received http.Header) bool {
	return !hasAny(received, "Set-Cookie", "Clear-Site-Data") && (e.public || !hasCredentials(sent)) &&
		!slices.ContainsFunc(e.vary, func(name string) bool { return !r.foretells(name, sent) })
}

// matches reports whether the entry, once it is fresh, is an answer to a request with its key.
func (e *entry) matches(r *request) bool {
	return (e.public || !r.credentials) && e.selecting == r.selecting(e.vary)
}

func (e *entry) freshFor(r *request, now time.Time) bool {
	age, asks := now.Sub(e.born), r.directives
	return !asks.NoCache && age+time.Duration(max(asks.MinFresh, 0))*time.Second < e.lifetime &&
		(asks.MaxAge == -1 || age < time.Duration(asks.MaxAge)*time.Second)
}

// embeddable makes the check of Cross-Origin-Resource-Policy, which Chrome makes only of what comes from its network.
// It calls origin only if it must. That gives the origin of the frame that asks, or nil if it is opaque or unknown.
func (e *entry) embeddable(r *request, origin func() *url.URL) bool {
	policy := strings.TrimSpace(e.header.Get("Cross-Origin-Resource-Policy"))
	if r.header["Origin"] != nil || policy == "cross-origin" || policy == "" && !r.isolated {
		return true
	}
	scope := originOf
	if policy == "same-site" {
		scope = siteOf
	}
	referrer, err := url.Parse(r.header.Get("Referer")) // the frame may be on its way to another document
	if err != nil || referrer.Host != "" && scope(referrer) != scope(r.address) {
		return false
	}
	frames := origin()
	return frames != nil && scope(frames) == scope(r.address)
}

func siteOf(u *url.URL) string {
	site, err := publicsuffix.EffectiveTLDPlusOne(u.Hostname())
	if err != nil {
		site = u.Hostname()
	}
	return u.Scheme + "://" + site
}

// conditions are the headers that ask the site whether the entry still holds, or nil.
func (e *entry) conditions() (fields []field) {
	if tag := e.header.Get("Etag"); tag != "" {
		fields = append(fields, field{"If-None-Match", tag})
	}
	if date := e.header.Get("Last-Modified"); date != "" {
		fields = append(fields, field{"If-Modified-Since", date})
	}
	return fields
}

// updatedBy returns the entry's fields with those of a 304 in place of theirs, but for those that describe the body (RFC 9111, 3.2).
func (e *entry) updatedBy(update []field) []field {
	update = slices.DeleteFunc(slices.Clone(update), func(f field) bool {
		return slices.Contains([]string{"Content-Encoding", "Content-Length", "Content-Range", "Content-Type"}, http.CanonicalHeaderKey(f.Name))
	})
	updated := headerOf(update)
	kept := slices.DeleteFunc(slices.Clone(e.fields), func(f field) bool {
		name := http.CanonicalHeaderKey(f.Name)
		return name == "Date" || updated[name] != nil // with no new date, it is of now
	})
	return append(kept, update...)
}

// size is about what the entry takes of memory.
func (e *entry) size() int64 {
	size := 1024 + len(e.url) + len(e.body)
	for _, f := range e.fields {
		size += 128 + 2*len(f.Name) + len(f.Value)
	}
	return int64(size)
}

func headerOf(fields []field) http.Header {
	header := http.Header{}
	for _, f := range fields {
		header.Add(f.Name, f.Value)
	}
	return header
}

// namesIn reads a header that lists others.
func namesIn(header http.Header, name string) (names []string) {
	for listed := range strings.SplitSeq(joined(header, name), ",") {
		if listed = strings.TrimSpace(listed); listed != "" {
			names = append(names, http.CanonicalHeaderKey(listed))
		}
	}
	return names
}

// dateOf returns the zero time if the header is missing, or is no date.
func dateOf(header http.Header, name string) time.Time {
	date, _ := http.ParseTime(header.Get(name))
	return date
}
