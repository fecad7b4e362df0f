package web

import (
	"net/http"
	"slices"
	"strings"
)

const (
	// preflightSeconds is how long a browser may remember that it was allowed.
	preflightSeconds = "600"
	// exposedHeaders ends with a star for all others, which a browser heeds only in a request without credentials.
	exposedHeaders = "Allow, Browserpool-Record, Content-Disposition, ETag, Location, Mcp-Session-Id, Retry-After, Server-Timing, WWW-Authenticate, X-Failed-Resources, " +
		"X-Failed-Resources-List, X-Render-Incomplete, X-Response-Code, X-Response-IP, X-Response-Port, X-Response-Status, X-Response-URL, *"
)

// unsharedPaths are the first segments of the routes that are for our own pages and nodes, and that no other origin may read.
var unsharedPaths = []string{"dashboard", "debug", "fleet", "handoff", "inspector"}

// share lets a page on a listed origin read the answer to r, whatever that will be. It answers a preflight
// itself, and reports that it has: one carries no access token, and the request that follows is checked.
func (t *Router) share(w http.ResponseWriter, r *http.Request) (answered bool) {
	if len(t.origins) == 0 || slices.Contains(unsharedPaths, firstSegment(r)) {
		return false
	}
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	if origin == "" || !slices.Contains(t.origins, canonicalOrigin(origin)) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true") // for a sticky session's cookie, or a gateway's
	method := r.Header.Get("Access-Control-Request-Method")
	if r.Method != http.MethodOptions || method == "" {
		header.Set("Access-Control-Expose-Headers", exposedHeaders)
		return false
	}
	// Any method and path will do, so that the page can read why a wrong one is refused.
	header.Add("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers")
	header.Set("Access-Control-Allow-Methods", method)
	if names := r.Header.Values("Access-Control-Request-Headers"); names != nil {
		header.Set("Access-Control-Allow-Headers", strings.Join(names, ", "))
	}
	if r.Header.Get("Access-Control-Request-Private-Network") == "true" {
		header.Set("Access-Control-Allow-Private-Network", "true")
	}
	header.Set("Access-Control-Max-Age", preflightSeconds)
	w.WriteHeader(http.StatusNoContent)
	return true
}
