package cache

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pquerna/cachecontrol/cacheobject"
)

const maxURLBytes = 16 << 10

// A digest stands for text that may hold a secret.
type digest [sha256.Size]byte

// A key is what a request must have in common with the one whose answer it gets, whatever that answer's Vary says.
type key struct {
	tenant, url string
	rest        digest
}

// A request is one that the cache may answer.
type request struct {
	key
	address    *url.URL
	kind       string // Chrome's type of resource
	header     http.Header
	directives *cacheobject.RequestCacheDirectives
	// credentials is set if it has a cookie or a login, or if Chrome may add a login.
	credentials bool
	// isolated is set if the frame that asks may have an embedder policy.
	isolated bool
}

var (
	// usualHeaders are those for which a site that minds them says Vary. Any other is part of the key: it may be an
	// API key or another Host. So is Origin, since many sites say Vary: Origin only to requests that have one.
	usualHeaders = []string{"Accept", "Accept-Language", "Authorization", "Cache-Control", "Cookie", "Pragma", "Referer", "User-Agent"}
	// partialHeaders ask for something other than the whole of the current answer.
	partialHeaders = []string{"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since", "Range"}
)

// newRequest returns nil for one that the cache must leave alone. Requests share answers only if their partition is the same.
func newRequest(tenant, partition, method, address, kind string, header http.Header) *request {
	parsed, err := url.Parse(address)
	if err != nil || method != http.MethodGet || len(address) > maxURLBytes || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil
	}
	directives, err := cacheobject.ParseRequestCacheControl(joined(header, "Cache-Control"))
	if err != nil || directives.NoStore || hasAny(header, partialHeaders...) {
		return nil
	}
	directives.NoCache = directives.NoCache || hasPragma(header)
	rest := fmt.Appendf(nil, "%q %q", partition, kind)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !slices.Contains(usualHeaders, name) && !strings.HasPrefix(name, "Sec-Ch-") {
			rest = fmt.Appendf(rest, " %q %q", name, header[name])
		}
	}
	return &request{
		key: key{tenant, address, sha256.Sum256(rest)}, address: parsed, kind: kind, header: header, directives: directives,
		credentials: hasCredentials(header),
	}
}

// selecting returns what the request has in the headers that an answer varies by.
func (r *request) selecting(vary []string) digest {
	var values []byte
	for _, name := range vary {
		values = fmt.Appendf(values, "%q", r.header[name])
	}
	return sha256.Sum256(values)
}

// foretells reports whether a header on the wire was settled by what the request showed when it paused.
func (r *request) foretells(name string, sent http.Header) bool {
	switch name {
	case "Accept-Encoding": // bodies are stored decoded
		return true
	case "Host", "Sec-Fetch-Dest": // in the key
		return true
	case "Accept-Language": // Chrome's own is the same for a whole partition
		return r.header[name] == nil || slices.Equal(r.header[name], sent[name])
	}
	// Chrome adds these late, and to some requests only.
	return name != "*" && !strings.HasPrefix(name, "Sec-Fetch-") && name != "Priority" && name != "Available-Dictionary" &&
		slices.Equal(r.header[name], sent[name])
}

func hasCredentials(header http.Header) bool { return hasAny(header, "Authorization", "Cookie") }

func hasAny(header http.Header, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return header[name] != nil })
}

func hasPragma(header http.Header) bool {
	return strings.Contains(strings.ToLower(joined(header, "Pragma")), "no-cache")
}

// joined returns all the lines of a header that is a list.
func joined(header http.Header, name string) string { return strings.Join(header[name], ", ") }

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }
