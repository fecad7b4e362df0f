// Package devtools is the door for CDP clients: the websocket, and the routes by which Chrome lets them find it.
package devtools

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// playwrightTimeout is the default timeout of connectOverCDP. It covers
	// discovery too, so the wait that we see can be a little shorter.
	playwrightTimeout = 30 * time.Second
	playwrightSlack   = 3 * time.Second

	leftPlaywright = "playwright_timeout"
	leftOther      = "other"
)

// ErrPlaywrightProtocol refuses a client that called connect in place of connectOverCDP.
var ErrPlaywrightProtocol = fault.BadHandshake.Errorf("this server speaks CDP, not Playwright's own protocol; " +
	"call chromium.connectOverCDP, with the path /, in place of connect")

// A Door serves CDP clients.
type Door struct {
	*node.Node
	earlyAccept, pingInterval time.Duration
	pages                     placeholders
	left                      *prometheus.CounterVec

	version     fleet.Question[cdp.Version]
	protocol    fleet.Question[json.RawMessage]
	targets     node.JoinQuestion[[]pageDescription]
	lastVersion atomic.Pointer[cdp.Version] // that a gateway heard
}

// Add opens the door. A handshake that may be chromedp's is held for earlyAccept at most.
func Add(n *node.Node, earlyAccept, pingInterval time.Duration) *Door {
	d := &Door{Node: n, earlyAccept: earlyAccept, pingInterval: pingInterval}
	for _, path := range []string{"/{$}", "/devtools/browser", "/devtools/browser/", "/devtools/page/{page}"} {
		n.Web.Handle("GET "+path, d.ServeClient)
	}
	d.addDiscovery()
	session.AddCommand(n.Sessions, "getConnectionError", getConnectionError)
	d.left = promauto.With(n.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "browserpool_waiters_left_total", Help: "Clients that left before they were served.",
	}, []string{"reason", "tenant"})
	n.Tenants.Watch(func(names []string) {
		for _, name := range names {
			d.left.WithLabelValues(leftPlaywright, name)
			d.left.WithLabelValues(leftOther, name)
		}
	})
	return d
}

// ServeClient is a client's whole way, from its handshake to the end of its session.
func (d *Door) ServeClient(w http.ResponseWriter, r *http.Request, tenant string) error {
	request, err := d.readRequest(r, tenant)
	if err != nil {
		return err
	}
	if request.Join {
		return d.ServeJoiner(w, r, request, d.attach)
	}
	if request.Cookies != "" && !request.CookiesInAllContexts && strings.HasPrefix(r.UserAgent(), "Playwright/") {
		w.Header()[socket.PlaywrightLog] = []string{"browser.newPage() and newContext() stay outside the cookie jar; add cookieContexts=all to have them join"}
	}
	if err := d.takeWishes(w, r, &request); err != nil {
		return err
	}
	client, arrived := d.Hold(w, r, request), time.Now()
	defer client.Close()

	var conn *session.Conn
	s, err := d.Sessions.Open(client.Context(), request, func(s *session.Session) (err error) {
		conn, err = s.Connect(s.Context())
		return err
	})
	switch {
	case err == nil:
		defer conn.Close()
		s.End(client.Pump(conn))
	case client.Context().Err() != nil:
		d.CountLeaving(request, r.UserAgent(), time.Since(arrived))
	default:
		return client.Refuse(err, cdp.ErrorReply)
	}
	return nil
}

// holdingOf minds that chromedp up to v0.14 logs an error for each ping. It never connects to a page.
func (d *Door) holdingOf(request session.Request) held.Options {
	return held.Options{PingInterval: d.pingInterval, PingByEvent: request.UserAgent == "" && request.Page == "" && request.Target == ""}
}

// readRequest checks what can be told from a handshake alone.
func (d *Door) readRequest(r *http.Request, tenant string) (request session.Request, err error) {
	if err := held.Check(r); err != nil {
		return request, err
	}
	if r.Header.Get("X-Playwright-Browser") != "" {
		return request, ErrPlaywrightProtocol
	}
	given, err := querystring.Parse(r.URL.RawQuery)
	if err != nil {
		return request, err
	}
	request = session.Request{Client: d.Web.Client(r), UserAgent: r.UserAgent(), Site: d.Web.SiteOf(r)}
	if joins(given) {
		request.Target = r.PathValue("page")
		request.Options, err = d.optionsOf(r, tenant, given)
		return request, err
	}
	var page placeholder
	if r.PathValue("page") != "" {
		if page, err = d.claimPage(r, tenant, given); err != nil {
			return request, err
		}
	}
	for _, escaped := range r.Header.Values(socket.LabelHeader) {
		label, err := url.QueryUnescape(escaped)
		if err != nil {
			return request, fault.BadOption.Errorf("the header %s is %.64q; escape it as a value in a query", socket.LabelHeader, escaped)
		}
		given.Add("label", label)
	}
	request.Page, request.PageURL = page.id, page.url
	request.Options, err = d.optionsOf(r, tenant, given)
	return request, err
}

// mayBeChromedp goes by the User-Agent: chromedp v0.14 sends none, and v0.24
// that of net/http, as go-rod does, which waits for as long as it takes.
func mayBeChromedp(r *http.Request) bool {
	return r.UserAgent() == "" || strings.HasPrefix(r.UserAgent(), "Go-http-client/") && !socket.FromRod(r)
}

// CountLeaving notes a waiter who has hung up. userAgent is that of a CDP client, or empty.
func (d *Door) CountLeaving(request session.Request, userAgent string, waited time.Duration) {
	log := d.Log.With("tenant", request.Tenant, "client", request.Client, "waited", waited.Round(time.Millisecond).String())
	if leftAtPlaywrightTimeout(userAgent, waited) {
		d.left.WithLabelValues(leftPlaywright, request.Tenant).Inc()
		log.Warn("Playwright left the queue at its default timeout; pass {timeout: 0} to connectOverCDP")
		return
	}
	d.left.WithLabelValues(leftOther, request.Tenant).Inc()
	log.Info("waiter left")
}

func leftAtPlaywrightTimeout(userAgent string, waited time.Duration) bool {
	return strings.HasPrefix(userAgent, "Playwright/") && (waited-playwrightTimeout).Abs() <= playwrightSlack
}

// getConnectionError tells why the session's forward proxy could not reach a URL's host, which Chrome does not.
func getConnectionError(_ context.Context, h *session.Hosted, _ *cdp.Conn, params struct{ URL string }) (any, error) {
	u, err := url.Parse(params.URL)
	if err != nil {
		return nil, errors.New("url is not a URL")
	}
	var result struct {
		Message string `json:"message,omitempty"`
		Refused bool   `json:"refused"`
		Address string `json:"address,omitempty"` // that was last reached
	}
	result.Address = h.Lease.EgressAddress(u)
	if err := h.Lease.EgressError(u); err != nil {
		result.Message, result.Refused = err.Error(), errors.Is(err, pool.ErrEgressRefused)
	}
	return result, nil
}
