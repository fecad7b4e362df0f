package proxy

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
)

const (
	// closeGrace is how long a client has to take its last messages and close its end.
	closeGrace = 2 * time.Second

	// playwrightTimeout is the default timeout of connectOverCDP. It covers
	// discovery too, so the wait that we see can be a little shorter.
	playwrightTimeout = 30 * time.Second
	playwrightSlack   = 3 * time.Second
)

// serveClient is a client's whole way, from its handshake to the return of its tokens.
func (s *Server) serveClient(w http.ResponseWriter, r *http.Request, tenant string) error {
	options, err := s.checkConnect(r, tenant)
	if err != nil {
		return err
	}
	client := s.hold(w, r)
	defer client.close()

	var conn *Conn
	session, err := s.open(client.ctx, options, func(session *Session) (err error) {
		conn, err = session.connect(session.ctx)
		return err
	})
	if err != nil {
		return client.refuse(err)
	}
	defer conn.Close()

	session.end(client.relay(conn))
	return nil
}

// checkConnect checks everything that can be checked before a client queues.
func (s *Server) checkConnect(r *http.Request, tenant string) (Options, error) {
	if err := socket.Check(r); err != nil {
		return Options{}, fault.BadHandshake.Errorf("%v", err)
	}
	if r.Header.Get("X-Playwright-Browser") != "" {
		return Options{}, errPlaywrightProtocol
	}
	query, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return Options{}, err
	}
	var page placeholder
	if r.PathValue("page") != "" {
		if page, err = s.claimPage(r, tenant, query); err != nil {
			return Options{}, err
		}
	}
	options, err := ParseOptions(query)
	options.Tenant, options.client, options.page, options.pageURL = tenant, s.address.client(r), page.id, page.url
	options.site = s.siteOf(r)
	return options, err
}

// A client is a websocket handshake that is being held, and then its socket.
type client struct {
	server  *Server
	w       http.ResponseWriter
	r       *http.Request
	arrived time.Time
	ctx     context.Context // its cause is the ending of the client's connection
	cancel  context.CancelCauseFunc
	unhold  func() // stops the early accept and the watch on the request

	answer   sync.Once      // decides between the 101 and an HTTP error
	socket   *socket.Socket // set by answer, if it upgrades
	readDone chan struct{}
	inbox    *inbox

	closeCode   int
	closeReason string
}

// hold keeps a handshake waiting. chromedp gives up on one after 10 s, so it is
// accepted early and its commands wait instead.
func (s *Server) hold(w http.ResponseWriter, r *http.Request) *client {
	s.clients.Add(1)
	c := &client{server: s, w: w, r: r, arrived: time.Now(), readDone: make(chan struct{}), inbox: newInbox()}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	stopWatch := context.AfterFunc(r.Context(), func() { c.cancel(fault.EndClientLeft) })
	c.unhold = func() { stopWatch() }
	if mayBeChromedp(r) && s.cfg.EarlyAccept > 0 {
		early := time.AfterFunc(s.cfg.EarlyAccept, c.guard().Func(c.accept))
		c.unhold = func() { stopWatch(); early.Stop() }
	}
	return c
}

// mayBeChromedp goes by the User-Agent: chromedp v0.14 sends none, and v0.24
// that of net/http, as go-rod does, which waits for as long as it takes.
func mayBeChromedp(r *http.Request) bool {
	return r.UserAgent() == "" || strings.HasPrefix(r.UserAgent(), "Go-http-client/") && !socket.FromRod(r)
}

// accept sends the 101 and starts reading, unless the handshake has had its answer.
func (c *client) accept() {
	c.answer.Do(func() {
		accepted, err := socket.Accept(c.w, c.r)
		if err != nil {
			c.server.log.Debug("handshake failed", "error", err)
			c.cancel(fault.EndClientLeft)
			return
		}
		c.socket = accepted
		if interval := c.server.cfg.PingInterval; interval > 0 {
			// chromedp up to v0.14 logs an error for each ping. It never connects to a page.
			oldChromedp := c.r.UserAgent() == "" && c.r.PathValue("page") == ""
			accepted.StartPings(interval, oldChromedp)
		}
		go c.guard().Func(func() {
			defer close(c.readDone)
			c.cancel(c.readLoop())
		})()
	})
}

// refuse turns the client away. It returns err if that is still to be sent over HTTP.
func (c *client) refuse(err error) error {
	c.answer.Do(func() {})
	if c.ctx.Err() != nil {
		c.countLeaving()
		return nil
	}
	if c.socket == nil {
		return err
	}
	refusal := c.server.Refuse(c.r, err)
	c.closeCode, c.closeReason = websocket.CloseTryAgainLater, refusal.Code+": "+refusal.Message
	// A reply to a command is the one place where every client shows a
	// sentence. Closing right behind it would race with it in chromedp.
	stuck := time.AfterFunc(2*closeGrace, c.socket.Close)
	defer stuck.Stop()
	c.inbox.open(func(command []byte) {
		// A client that cannot be written to is noticed by the reader.
		_ = c.socket.Write(cdp.ErrorReply(command, refusal.Message))
	})
	select {
	case <-c.ctx.Done():
	case <-time.After(closeGrace):
	}
	return nil
}

func (c *client) countLeaving() {
	tenant := c.server.access.caller(c.r)
	waited, log := time.Since(c.arrived), c.server.log.With("tenant", tenant, "client", c.server.address.client(c.r))
	if leftAtPlaywrightTimeout(c.r.UserAgent(), waited) {
		c.server.metrics.left.WithLabelValues(leftPlaywright, tenant).Inc()
		log.Warn("Playwright left the queue at its default timeout; pass {timeout: 0} to connectOverCDP", "waited", rounded(waited))
		return
	}
	c.server.metrics.left.WithLabelValues(leftOther, tenant).Inc()
	log.Info("waiter left", "waited", rounded(waited))
}

func leftAtPlaywrightTimeout(userAgent string, waited time.Duration) bool {
	return strings.HasPrefix(userAgent, "Playwright/") && (waited-playwrightTimeout).Abs() <= playwrightSlack
}

// close says goodbye and waits for the reader. Closing with data unread would
// reset the connection and could lose the client its last messages.
func (c *client) close() {
	defer c.server.clients.Done()
	c.unhold()
	c.answer.Do(func() {})
	c.cancel(fault.EndClientLeft)
	if c.socket == nil {
		return
	}
	defer c.socket.Close()
	stuck := time.AfterFunc(closeGrace, c.socket.Close)
	defer stuck.Stop()
	if c.closeCode == 0 {
		why := endingOf(context.Cause(c.ctx))
		c.closeCode, c.closeReason = why.CloseCode, why.Error()
	}
	c.socket.Goodbye(c.closeCode, c.closeReason)
	<-c.readDone
}
