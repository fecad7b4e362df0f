package main

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// packet is how much one connection sends before another gets its turn.
const packet = 8 << 10

// A line is the simulated link between the browsers and a site. All connections share its
// bandwidth, as they share a machine's. It has no TLS, slow start or loss.
type line struct {
	name      string
	megabits  float64 // a second, towards the browsers
	roundTrip time.Duration
}

var (
	slowLine = line{"slow", 10, 100 * time.Millisecond}
	fastLine = line{"fast", 50, 30 * time.Millisecond}
)

// A site is a server at the far end of a line.
type site struct {
	*httptest.Server
	line
	bandwidth *rate.Limiter
	bytes     atomic.Int64 // that have crossed, either way, with headers
}

// serve delays each new connection and each request by a round trip. Close the site.
func (l line) serve(handler http.Handler) *site {
	// The second packet of the burst makes up for a timer that fires late.
	s := &site{line: l, bandwidth: rate.NewLimiter(rate.Limit(l.megabits*megabyte/8), 2*packet)}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(l.roundTrip)
		handler.ServeHTTP(w, r)
	}))
	s.Listener = lineListener{s.Listener, s}
	s.Start()
	return s
}

type lineListener struct {
	net.Listener
	site *site
}

func (l lineListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &lineConn{Conn: conn, site: l.site}, nil
}

type lineConn struct {
	net.Conn
	site      *site
	handshake sync.Once
}

func (c *lineConn) Read(into []byte) (int, error) {
	c.handshake.Do(func() { time.Sleep(c.site.roundTrip) })
	n, err := c.Conn.Read(into)
	c.site.bytes.Add(int64(n))
	return n, err
}

func (c *lineConn) Write(data []byte) (sent int, _ error) {
	for part := range slices.Chunk(data, packet) {
		if err := c.site.bandwidth.WaitN(context.Background(), len(part)); err != nil {
			return sent, err
		}
		c.site.bytes.Add(int64(len(part)))
		n, err := c.Conn.Write(part)
		if sent += n; err != nil {
			return sent, err
		}
	}
	return sent, nil
}
