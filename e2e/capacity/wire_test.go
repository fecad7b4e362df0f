package capacity

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// What a node's request to Redis contains when it asks for tokens, takes over a relayed grant, and gives tokens back.
const (
	asking    = `"action":"wait"`
	claiming  = `"action":"claim"`
	releasing = `"action":"drop"`

	granting = `"outcome":"granted"` // in a reply
)

type mishap int

const (
	holdRequest mishap = iota // Redis never sees the request, or any repeat of it
	holdReply                 // Redis acts on it, and the node never hears
	loseReply                 // Redis acts on it, and the connection breaks, once
	holdNews                  // the node hears no reply that has the text, whatever it had asked
)

// A wire is a TCP proxy between a node and Redis, on which a chosen exchange goes wrong.
type wire struct {
	t     *testing.T
	addr  string
	trap  atomic.Pointer[trap]
	close func() // returns once nothing more can pass
}

type trap struct {
	t       *testing.T
	text    []byte
	mishap  mishap
	matches atomic.Int32 // requests that had the text
	once    sync.Once
	sprung  chan struct{}
}

func startWire(t *testing.T, redis string) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var all sync.WaitGroup
	w := &wire{t: t, addr: listener.Addr().String(), close: func() {
		cancel()
		listener.Close()
		all.Wait()
	}}
	t.Cleanup(w.close)
	all.Go(func() {
		for {
			node, err := listener.Accept()
			if err != nil {
				return
			}
			all.Go(func() { w.carry(ctx, node, redis) })
		}
	})
	return w
}

// arm sets the mishap for exchanges that contain text.
func (w *wire) arm(text string, what mishap) *trap {
	trap := &trap{t: w.t, text: []byte(text), mishap: what, sprung: make(chan struct{})}
	w.trap.Store(trap)
	return trap
}

func (w *wire) carry(ctx context.Context, node net.Conn, address string) {
	defer node.Close()
	redis, err := net.Dial("tcp", address)
	if err != nil {
		w.t.Errorf("reach Redis: %v", err)
		return
	}
	hangUp := func() { node.Close(); redis.Close() }
	defer context.AfterFunc(ctx, hangUp)()

	// A node awaits each reply before its next request, so the bytes that follow a request are its reply.
	var doomed atomic.Pointer[trap]
	var replies sync.WaitGroup
	defer replies.Wait()
	replies.Go(func() {
		defer hangUp()
		pump(node, redis, func(reply []byte) bool {
			if trap := w.trap.Load(); trap != nil && trap.mishap == holdNews && bytes.Contains(reply, trap.text) {
				doomed.Store(trap)
			}
			trap := doomed.Load()
			if trap == nil {
				return true
			}
			if trap.mishap == loseReply {
				hangUp()
			}
			trap.spring()
			return false
		})
	})
	defer hangUp()
	pump(redis, node, func(request []byte) bool {
		trap := w.trap.Load()
		if trap == nil || trap.mishap == holdNews || !bytes.Contains(request, trap.text) {
			return true
		}
		first := trap.matches.Add(1) == 1
		if trap.mishap == holdRequest {
			trap.spring()
			return false
		}
		if first || trap.mishap == holdReply {
			doomed.Store(trap)
		}
		return true
	})
}

// pump copies each read that pass allows. On loopback, a request of a few KiB arrives in one read.
func pump(to, from net.Conn, pass func([]byte) bool) {
	buffer := make([]byte, 256<<10)
	for {
		n, err := from.Read(buffer)
		if err == nil && pass(buffer[:n]) {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

func (trap *trap) spring() { trap.once.Do(func() { close(trap.sprung) }) }

// wait returns once the mishap has happened.
func (trap *trap) wait() {
	trap.t.Helper()
	select {
	case <-trap.sprung:
	case <-time.After(harness.Patience):
		trap.t.Fatalf("the node had no exchange with Redis that held %s", trap.text)
	}
}
