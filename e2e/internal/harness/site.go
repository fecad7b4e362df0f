package harness

import (
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

//go:embed site
var siteFiles embed.FS

// What the site serves.
const (
	SiteTitle    = "Fixture"           // of its front page
	SiteDownload = "quarterly figures" // the content of /report.txt
)

// Site is a web site on loopback. It serves the files in the site folder, and:
//
//	/login         sets the cookie user=a
//	/cacheable     a response that may be cached
//	/report.txt    a download
//	/hits?path=P   how many requests P has had
//
// A test may add routes of its own.
type Site struct {
	*http.ServeMux
	URL string // with no trailing slash

	mu   sync.Mutex
	hits map[string]int
}

// StartSite starts a site that lasts until the test ends.
func StartSite(t testing.TB) *Site {
	t.Helper()
	files, err := fs.Sub(siteFiles, "site")
	if err != nil {
		t.Fatal(err)
	}
	s := &Site{ServeMux: http.NewServeMux(), hits: map[string]int{}}
	s.Handle("/", http.FileServerFS(files))
	s.HandleFunc("/login", func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: "a", MaxAge: 3600})
		fmt.Fprint(w, "logged in")
	})
	s.HandleFunc("/cacheable", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=3600")
		fmt.Fprint(w, "cacheable")
	})
	s.HandleFunc("/report.txt", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		fmt.Fprint(w, SiteDownload)
	})
	s.HandleFunc("/hits", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, s.Hits(r.FormValue("path")))
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.hits[r.URL.Path]++
		s.mu.Unlock()
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Hits is the number of requests that a path has had.
func (s *Site) Hits(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hits[path]
}
