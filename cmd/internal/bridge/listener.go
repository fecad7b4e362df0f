package bridge

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const headerTimeout = 10 * time.Second

// serveHTTP runs until ctx ends, and then waits for the handlers, which must end with it.
// Like Chrome, it keeps web pages out: they would name their own host or an origin that is not allowed.
func serveHTTP(ctx context.Context, listener net.Listener, allowedOrigins []string, routes http.Handler) error {
	var serving sync.RWMutex // net/http does not wait for hijacked connections
	server := &http.Server{
		ReadHeaderTimeout: headerTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			serving.RLock()
			defer serving.RUnlock()
			host, origin := (&url.URL{Host: r.Host}).Hostname(), r.Header.Get("Origin")
			switch _, err := netip.ParseAddr(host); {
			case err != nil && !strings.EqualFold(host, "localhost"):
				http.Error(w, "the Host header must be an IP address or localhost", http.StatusForbidden)
			case origin != "" && !slices.Contains(allowedOrigins, origin) && !slices.Contains(allowedOrigins, "*"):
				http.Error(w, "a web page may not connect here; send no Origin header", http.StatusForbidden)
			default:
				if r.URL.Path != "/" { // Playwright adds a slash, and few clients follow a redirect
					r.URL.Path = strings.TrimSuffix(r.URL.Path, "/")
				}
				routes.ServeHTTP(w, r)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	serving.Lock()
	defer serving.Unlock()
	return nil
}

// answerJSON serves what a function returns, or its error as text, as Chrome does.
func answerJSON[T any](answer func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json; charset=UTF-8")
		_, _ = w.Write(encode(value)) // this fails only when the caller has left
	}
}

// addDiscovery adds the routes that need no session. socket gives the path and query at which a caller should connect.
func (s *Server) addDiscovery(routes *http.ServeMux, socket func(*http.Request) string) {
	routes.Handle("GET /json/version", answerJSON(func(r *http.Request) (Version, error) {
		// Launchers ask this for the socket, and don't show an error's text. What failed here fails their first command too.
		version, err := s.Version(r.Context())
		if err != nil {
			s.report("ask for the version of the server's Chrome: %v", err)
		}
		version.Socket = "ws://" + r.Host + socket(r)
		return version, nil
	}))
	routes.Handle("GET /json/protocol", answerJSON(func(r *http.Request) (protocol members, err error) {
		err = s.ask(r.Context(), "/json/protocol", &protocol)
		return protocol, err
	}))
}

func joins(options url.Values) bool {
	join, _ := strconv.ParseBool(options.Get("join"))
	return join
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }
