package localhost

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
)

func TestPortsAreReadAsPeopleWriteThem(t *testing.T) {
	ports, err := ParsePorts(" 3000, 8000 - 8010,65535,")
	if err != nil {
		t.Fatal(err)
	}
	for port, want := range map[uint16]bool{2999: false, 3000: true, 7999: false, 8000: true, 8010: true, 8011: false, 65535: true} {
		if ports.Has(port) != want {
			t.Errorf("port %d is named: %v", port, !want)
		}
	}
	for _, text := range []string{"0", "65536", "true", "9-8", "-1", "1-", "1-2-3", "localhost:3000", "3000 4000"} {
		if _, err := ParsePorts(text); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}

// join returns a node's end, and counts what the client's end sends it.
func join(t *testing.T, allowed uint16) (node *Link, sent *atomic.Int64) {
	var client *Link
	sent, joined, served := new(atomic.Int64), make(chan struct{}), make(chan struct{})
	node = NewDialer(func(chunk Chunk) error { <-joined; return client.Deliver(chunk) })
	client = NewAnswerer(func(chunk Chunk) error { sent.Add(int64(len(chunk.Data))); return node.Deliver(chunk) })
	close(joined)
	go func() {
		defer close(served)
		client.Serve(func(port uint16) bool { return port == allowed })
	}()
	t.Cleanup(func() { node.Close(); client.Close(); <-served })
	return node, sent
}

// flood listens, and writes to each connection until it ends, which it then tells.
func flood(t *testing.T) (port uint16, ended chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	ended = make(chan struct{}, 8)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for err := error(nil); err == nil; {
					_, err = conn.Write(make([]byte, 64<<10))
				}
				ended <- struct{}{}
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).AddrPort().Port(), ended
}

func TestOnlyAllowedPortsAreDialled(t *testing.T) {
	named, _ := flood(t)
	other, _ := flood(t)
	node, _ := join(t, named)
	if _, err := node.Dial(t.Context(), other); err == nil {
		t.Error("a port that the client did not name is reached")
	}
	if _, err := node.Dial(t.Context(), named); err != nil {
		t.Error(err)
	}
}

func TestAConnectionThatIsNotReadHoldsOneWindowAndBlocksNoOther(t *testing.T) {
	port, ended := flood(t)
	node, sent := join(t, port)
	stalled, err := node.Dial(t.Context(), port)
	if err != nil {
		t.Fatal(err)
	}
	busy, err := node.Dial(t.Context(), port)
	if err != nil {
		t.Fatal(err)
	}
	const wanted, window, framing = 16 << 20, 256 << 10, 64 << 10
	if _, err := io.CopyN(io.Discard, busy, wanted); err != nil {
		t.Fatal(err)
	}
	if unread := sent.Load() - wanted; unread > 2*window+framing {
		t.Errorf("%d bytes are sent and not read", unread)
	}
	stalled.Close()
	<-ended
}

func TestAClientThatOpensAStreamLosesItsLink(t *testing.T) {
	var client *Link
	joined := make(chan struct{})
	node := NewDialer(func(chunk Chunk) error { <-joined; return client.Deliver(chunk) })
	client = NewAnswerer(node.Deliver)
	close(joined)
	defer client.Close()
	_, _ = client.streams.OpenStream()
	<-node.streams.CloseChan()
}
