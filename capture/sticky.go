package capture

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"

	"github.com/browserpool/browserpool/proxy"
)

const (
	stickyCookie = "INSTANCEID"
	// stickyMark begins the cookie's value. A load balancer may set one of the same name,
	// and all the clients that it sends to one node must not share a session.
	stickyMark = "session:"
)

// stickyRequest returns r with the option session filled in, if it has none: from its cookie, or at random if it has keepAlive.
func stickyRequest(r *http.Request) *http.Request {
	query, name := r.URL.Query(), ""
	if query.Get("keepAlive") != "" {
		name = strings.ToLower(rand.Text())
	}
	for _, cookie := range r.CookiesNamed(stickyCookie) {
		if value, ours := strings.CutPrefix(cookie.Value, stickyMark); ours {
			name = value
		}
	}
	if name == "" || query.Get("session") != "" {
		return r
	}
	r = r.Clone(r.Context())
	r.URL.RawQuery += "&session=" + url.QueryEscape(name)
	return r
}

// setStickyCookie gives the cookie to a request that asked for keepAlive, and takes it from one whose session has ended.
func setStickyCookie(w http.ResponseWriter, r *http.Request, options proxy.Options, kept bool) {
	cookie := &http.Cookie{
		Name: stickyCookie, Value: stickyMark + options.Name,
		Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode,
	}
	if kept && options.KeepAlive > 0 {
		http.SetCookie(w, cookie)
	} else if sent, err := r.Cookie(stickyCookie); !kept && err == nil && sent.Value == cookie.Value {
		cookie.MaxAge = -1
		http.SetCookie(w, cookie)
	}
}
