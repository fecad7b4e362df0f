package cdp

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
)

// cannedChrome is a fakeChrome until it is given a result. From then on it answers every
// command with that, and costs one allocation for each reply, as a pipe's reader does.
type cannedChrome struct {
	*fakeChrome
	result atomic.Pointer[[]byte]
}

func (c *cannedChrome) Write(messages [][]byte) error {
	result := c.result.Load()
	if result == nil {
		return c.fakeChrome.Write(messages)
	}
	for _, command := range messages {
		id := command[:bytes.IndexByte(command, ',')]
		tail := []byte("}")
		if at := bytes.LastIndex(command, []byte(`,"sessionId"`)); at >= 0 {
			tail = command[at:]
		}
		c.out <- bytes.Join([][]byte{id, []byte(`,"result":`), *result, tail}, nil)
	}
	return nil
}

// A benchPage is a client's attachment to a page, in a browser that has other such clients.
type benchPage struct {
	b       *testing.B
	chrome  *cannedChrome
	conn    *Conn
	session string // as the client knows it
}

func startBench(b *testing.B, clients int) (page benchPage) {
	chrome := &cannedChrome{fakeChrome: newFakeChrome()}
	m := NewMux(chrome, Shared, slog.New(slog.DiscardHandler))
	stopped := make(chan error)
	go func() { stopped <- m.Run(b.Context()) }()
	b.Cleanup(func() { <-stopped })
	if _, err := m.Start(b.Context()); err != nil {
		b.Fatal(err)
	}
	for range clients {
		session, err := m.NewSession(b.Context(), SessionConfig{Pages: newTokens(1)})
		if err != nil {
			b.Fatal(err)
		}
		page = benchPage{b: b, chrome: chrome}
		if page.conn, err = session.Connect(b.Context()); err != nil {
			b.Fatal(err)
		}
		created := page.setUp("Target.createTarget", object{"url": "http://a/"})
		page.session = page.setUp("Target.attachToTarget", object{"targetId": created.Target, "flatten": true}).Session
	}
	b.ReportAllocs()
	return page
}

func (p benchPage) setUp(method string, params object) body {
	if err := p.conn.Send(p.b.Context(), encode(object{"id": 1, "method": method, "params": params})); err != nil {
		p.b.Fatal(err)
	}
	for {
		for _, message := range p.receive(p.b.Context()) {
			var r received
			if err := json.Unmarshal(message, &r); err != nil || r.Error != nil {
				p.b.Fatalf("%s: %v", message, err)
			}
			if r.ID == 1 {
				return r.Result
			}
		}
	}
}

func (p benchPage) receive(ctx context.Context) [][]byte {
	messages, err := p.conn.Receive(ctx)
	if err != nil {
		p.b.Fatal(err)
	}
	return messages
}

// roundTrips sends one command after another, each answered with a value of the given size.
func (p benchPage) roundTrips(size int) {
	p.chrome.result.Store(new(fmt.Appendf(nil, `{"result":{"type":"string","value":%q}}`, strings.Repeat("x", size))))
	command := fmt.Appendf(nil, `{"id":7,"method":"Runtime.evaluate","params":{"expression":"document.title","returnByValue":true},"sessionId":%q}`, p.session)
	ctx := p.b.Context()
	for p.b.Loop() {
		if err := p.conn.Send(ctx, command); err != nil {
			p.b.Fatal(err)
		}
		if reply := p.receive(ctx)[0]; !bytes.HasPrefix(reply, []byte(`{"id":7,"result":`)) {
			p.b.Fatalf("got %.200s", reply)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	for _, clients := range []int{10, 100} {
		b.Run(fmt.Sprintf("clients=%d", clients), func(b *testing.B) { startBench(b, clients).roundTrips(10) })
	}
}

// The one large allocation is the reply's own buffer.
func BenchmarkLargeReply(b *testing.B) {
	const size = 10 << 20
	page := startBench(b, 1)
	b.SetBytes(size)
	page.roundTrips(size)
}

func BenchmarkEvent(b *testing.B) {
	const burst = 100
	page := startBench(b, 10)
	var id string
	page.conn.mux.locked(func() { id = page.conn.targetSessions[page.session].id })
	event := fmt.Appendf(nil, `{"method":"Network.dataReceived","params":{"requestId":"1000.2","timestamp":1.5,"dataLength":512},"sessionId":%q}`, id)
	ctx, pending := b.Context(), 0
	for b.Loop() {
		page.chrome.out <- bytes.Clone(event)
		if pending++; pending == burst {
			for pending > 0 {
				pending -= len(page.receive(ctx))
			}
		}
	}
}

func BenchmarkParseCommand(b *testing.B) {
	command := []byte(`{"id":7,"method":"Runtime.evaluate","params":{"expression":"document.title","returnByValue":true},"sessionId":"0123456789ABCDEF0123456789ABCDEF"}`)
	var parser requestParser
	b.ReportAllocs()
	for b.Loop() {
		if _, err := parser.parse(command); err != nil {
			b.Fatal(err)
		}
	}
}
