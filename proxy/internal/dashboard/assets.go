package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// The files are the same for everyone and hold no data, so they need no access token.
//
//go:embed assets
var assets embed.FS

// policy lets the page use its own files and server, and nothing else. With
// Trusted Types required and no policy allowed, no string can become markup.
// A video is a blob, since its own request could not carry the access token.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src blob:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Serve answers with the named file, and reports whether there is one.
func Serve(w http.ResponseWriter, r *http.Request, name string) (found bool) {
	return serve(w, r, name, policy)
}

// ServeEmbeddable is Serve for a page that any site may frame. It must have no power but what its address gives it.
func ServeEmbeddable(w http.ResponseWriter, r *http.Request, name string) {
	serve(w, r, name, strings.Replace(policy, "frame-ancestors 'none'; ", "", 1))
}

func serve(w http.ResponseWriter, r *http.Request, name, policy string) (found bool) {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return false
	}
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}
