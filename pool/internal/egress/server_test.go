package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/armon/go-socks5"

	"github.com/browserpool/browserpool/internal/contain"
)

// Every name here resolves to loopback, and every address is that of a test's own mock.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type resolverFunc func(host string) []netip.Addr

func (f resolverFunc) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return f(host), nil
}

var everyNameIsLocal = resolverFunc(func(string) []netip.Addr { return []netip.Addr{localhost} })

// A site echoes the request line's target and the Host, and counts connections.
type site struct {
	*httptest.Server
	port        string
	connections atomic.Int32
}

func startSite(t *testing.T, start func(*httptest.Server)) *site {
	s := &site{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("redirect"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Header()["Content-Type"] = nil
		fmt.Fprint(w, r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
	}))}
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	start(s.Server)
	t.Cleanup(s.Close)
	_, s.port, _ = net.SplitHostPort(s.Listener.Addr().String())
	return s
}

func plainSite(t *testing.T) *site  { return startSite(t, (*httptest.Server).Start) }
func secureSite(t *testing.T) *site { return startSite(t, (*httptest.Server).StartTLS) }

func start(t *testing.T, rules Rules, upstream string, resolver Resolver) *Server {
	policy, err := Parse(rules)
	must(t, err)
	dialer := Dialer{Policy: policy, Resolver: resolver}
	if upstream != "" {
		dialer.Upstream = parse(t, upstream)
	}
	s, err := Listen(dialer, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func parse(t *testing.T, address string) *url.URL {
	u, err := url.Parse(address)
	must(t, err)
	return u
}

// get returns the status and the body, or the error.
func get(t *testing.T, s *Server, address string) string {
	transport := &http.Transport{Proxy: http.ProxyURL(parse(t, s.URL())), TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport, Timeout: time.Minute}).Get(address)
	if err != nil {
		return "error: " + err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return fmt.Sprintf("%d %s%s", response.StatusCode, response.Header.Get("Content-Type"), body)
}

func wantServed(t *testing.T, s *Server, address string) {
	t.Helper()
	_, rest, _ := strings.Cut(address, "://")
	if got := get(t, s, address); got != "200 "+rest {
		t.Errorf("%s: got %q (%v)", address, got, s.Failure(parse(t, address)))
	}
}

func wantRefused(t *testing.T, s *Server, address string) {
	t.Helper()
	got := get(t, s, address)
	if !strings.HasPrefix(got, "403 ") && !strings.HasSuffix(got, "Forbidden") || !errors.Is(s.Failure(parse(t, address)), ErrRefused) {
		t.Errorf("%s: got %q, and the failure %v", address, got, s.Failure(parse(t, address)))
	}
}

func TestOnlyAllowedHostsAreReachedEvenByRedirect(t *testing.T) {
	plain, secure, hidden := plainSite(t), secureSite(t), plainSite(t)
	s := start(t, Rules{PublicOnly: true, Allow: []string{"good.test"}}, "", everyNameIsLocal)
	wantServed(t, s, "http://good.test:"+plain.port+"/a%2Fb?x=1;y=%zz")
	wantServed(t, s, "https://good.test:"+secure.port+"/")
	for _, host := range []string{"bad.test", "127.0.0.1", "[::ffff:127.0.0.1]", "localhost", "a.localhost"} {
		wantRefused(t, s, "http://"+host+":"+hidden.port)
		wantRefused(t, s, "https://"+host+":"+hidden.port)
	}
	if got := get(t, s, "http://good.test:"+plain.port+"/?redirect="+hidden.URL); !strings.Contains(got, "refused by the egress policy") {
		t.Errorf("a redirect gave %q", got)
	}
	if n := hidden.connections.Load(); n != 0 {
		t.Errorf("the forbidden site had %d connections", n)
	}
}

func TestTheAddressThatWasCheckedIsTheOneDialled(t *testing.T) {
	hidden := plainSite(t)
	other := "127.0.0.2"
	if runtime.GOOS == "darwin" { // which has one IPv4 loopback address
		other = "::1"
	}
	var lookups atomic.Int32
	// The first answer mixes in the denied address, and later ones have nothing else.
	listener, err := net.Listen("tcp", net.JoinHostPort(other, hidden.port))
	must(t, err)
	defer listener.Close()
	dialer := start(t, Rules{Deny: []string{"127.0.0.1"}}, "", resolverFunc(func(string) []netip.Addr {
		if lookups.Add(1) == 1 {
			return []netip.Addr{localhost, netip.MustParseAddr(other)}
		}
		return []netip.Addr{localhost}
	})).dialer
	conn, err := dialer.DialContext(t.Context(), "tcp", "fickle.test:"+hidden.port)
	must(t, err)
	defer conn.Close()
	if got := conn.RemoteAddr().String(); got != listener.Addr().String() || lookups.Load() != 1 {
		t.Errorf("reached %s after %d lookups", got, lookups.Load())
	}
	if _, err := dialer.DialContext(t.Context(), "tcp", "fickle.test:"+hidden.port); !errors.Is(err, ErrRefused) {
		t.Errorf("the changed answer gave %v", err)
	}
}

func TestUnreachableIsNotRefusedAndDeniedNamesAreNotLookedUp(t *testing.T) {
	s := start(t, Rules{Deny: []string{"denied.test"}}, "", resolverFunc(func(host string) []netip.Addr {
		if host == "denied.test" {
			t.Error("a denied name was looked up")
		}
		return nil
	}))
	wantRefused(t, s, "http://denied.test/")
	for _, address := range []string{"http://nowhere.test/", "https://nowhere.test/"} {
		got, failure := get(t, s, address), s.Failure(parse(t, address))
		if !strings.HasPrefix(got, "error: ") || failure == nil || errors.Is(failure, ErrRefused) {
			t.Errorf("%s: got %q, and the failure %v", address, got, failure)
		}
	}
	for i := range maxFailures {
		s.note(&url.URL{Host: fmt.Sprint("host", i)}, ErrRefused)
	}
	if len(s.failures) != maxFailures || s.Failure(parse(t, "http://denied.test/")) != nil {
		t.Errorf("%d failures are kept, or the oldest is", len(s.failures))
	}
}

func TestAPanicCostsOnlyItsConnection(t *testing.T) {
	s := start(t, Rules{Deny: []string{"denied.test"}}, "", resolverFunc(func(host string) []netip.Addr {
		if host == "faulty.test" {
			panic("fault")
		}
		return []netip.Addr{localhost}
	}))
	for _, address := range []string{"http://faulty.test/", "https://faulty.test/"} {
		before := contain.Count()
		if got := get(t, s, address); !strings.HasPrefix(got, "error: ") || contain.Count() != before+1 {
			t.Errorf("%s: got %q and %d panics", address, got, contain.Count()-before)
		}
	}
	wantServed(t, s, "http://good.test:"+plainSite(t).port+"/")
}

// startHTTPUpstream returns the address of a proxy for which every host is loopback.
func startHTTPUpstream(t *testing.T, asked chan<- string) string {
	inner := start(t, Rules{}, "", everyNameIsLocal)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credentials := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
		if user, password, _ := credentials.BasicAuth(); user != "user" || password != "p@ss" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		asked <- r.URL.Hostname()
		inner.handle(w, r)
	}))
	t.Cleanup(upstream.Close)
	return upstream.Listener.Addr().String()
}

type socksWatcher chan<- string

func (socksWatcher) Resolve(ctx context.Context, _ string) (context.Context, net.IP, error) {
	return ctx, localhost.AsSlice(), nil
}

func (asked socksWatcher) Allow(ctx context.Context, r *socks5.Request) (context.Context, bool) {
	if r.DestAddr.FQDN != "" {
		asked <- r.DestAddr.FQDN
	} else {
		asked <- r.DestAddr.IP.String()
	}
	return ctx, true
}

func startSOCKSUpstream(t *testing.T, asked chan<- string) string {
	server, err := socks5.New(&socks5.Config{
		Credentials: socks5.StaticCredentials{"user": "p@ss"}, Logger: log.New(io.Discard, "", 0),
		Resolver: socksWatcher(asked), Rules: socksWatcher(asked),
	})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

func TestUpstreamCarriesEverythingAndObeysThePolicy(t *testing.T) {
	for scheme, startUpstream := range map[string]func(*testing.T, chan<- string) string{"http": startHTTPUpstream, "socks5": startSOCKSUpstream} {
		t.Run(scheme, func(t *testing.T) {
			asked := make(chan string, 100)
			address := startUpstream(t, asked)
			upstream := scheme + "://user:p%40ss@" + address
			open := start(t, Rules{}, upstream, resolverFunc(func(string) []netip.Addr { return nil }))
			guarded := start(t, Rules{PublicOnly: true, Allow: []string{address, "good.test"}}, upstream, everyNameIsLocal)
			forbidden := start(t, Rules{PublicOnly: true, Allow: []string{"good.test"}}, upstream, everyNameIsLocal)
			wrong := start(t, Rules{}, scheme+"://user:hunter2@"+address, everyNameIsLocal)
			if err := forbidden.dialer.CheckUpstream(t.Context()); !errors.Is(err, ErrRefused) {
				t.Errorf("a forbidden upstream gave %v", err)
			}
			for _, page := range []string{"http://good.test:" + plainSite(t).port + "/", "https://good.test:" + secureSite(t).port + "/"} {
				for s, want := range map[*Server]string{open: "good.test", guarded: "127.0.0.1"} {
					if wantServed(t, s, page); len(asked) != 1 || <-asked != want {
						t.Fatalf("%s: the upstream was not asked once, for %s", page, want)
					}
				}
				wantRefused(t, guarded, strings.Replace(page, "good", "bad", 1))
				wantRefused(t, forbidden, page)
				got := fmt.Sprint(get(t, wrong, page), wrong.Failure(parse(t, page)))
				if !strings.Contains(got, "password") || strings.Contains(got, "hunter2") || len(asked) != 0 {
					t.Errorf("a wrong password gave %q, and the upstream was asked %d times", got, len(asked))
				}
			}
		})
	}
}

func TestOneForwardProxyDoesNotLeadToAnother(t *testing.T) {
	page, victim := plainSite(t), start(t, Rules{}, "", everyNameIsLocal)
	wantRefused(t, start(t, Rules{}, victim.URL(), everyNameIsLocal), page.URL)
	alias := resolverFunc(func(string) []netip.Addr { return []netip.Addr{victim.address.Addr()} })
	wantRefused(t, start(t, Rules{}, "", alias), fmt.Sprint("https://alias.test:", victim.address.Port()))
	if !NamesListener("https="+victim.address.String()) || NamesListener(page.URL) {
		t.Error("a setting for Chrome was misjudged")
	}
}

func TestCloseEndsTunnels(t *testing.T) {
	page, s := plainSite(t), start(t, Rules{}, "", everyNameIsLocal)
	conn, err := net.Dial("tcp", s.address.String())
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	// The tunnel's first bytes come with the CONNECT.
	fmt.Fprintf(conn, "CONNECT a.test:%s HTTP/1.1\r\n\r\nGET /early HTTP/1.1\r\nHost: a.test\r\n\r\n", page.port)
	reader := bufio.NewReader(conn)
	_, err = reader.ReadString('/') // the proxy's status line
	must(t, err)
	for text := ""; !strings.HasSuffix(text, "a.test/"); {
		text, err = reader.ReadString('/')
		must(t, err)
	}
	s.Close()
	if rest, err := io.ReadAll(reader); err != nil || string(rest) != "early" || isListener(s.address) {
		t.Errorf("after Close: %q, %v", rest, err)
	}
}
