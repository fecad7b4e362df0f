package socket

import (
	"bufio"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"net"
	"net/http"

	"github.com/gorilla/websocket"
)

const (
	keyHeader = "Sec-Websocket-Key"

	// rodKey is the key that go-rod sends. Gorilla refuses it, so it is shown
	// standInKey, and go-rod is sent the accept value of its own key. go-rod
	// parses every frame as JSON and panics on a control frame.
	rodKey     = "nil"
	standInKey = "AAAAAAAAAAAAAAAAAAAAAA=="
)

// PlaywrightLog is a header that Playwright prints in its call log, if it is in lower case. Accept sends it on from w's.
const PlaywrightLog = "x-playwright-debug-log"

const (
	// RecordHeader is the address of a session's record. Accept sends it on from w's.
	RecordHeader = "Browserpool-Record"
	// LabelHeader is a label, escaped as in a query, that a node of the first release ignores where it would refuse the option.
	LabelHeader = "Browserpool-Label"
	// WishHeader is one of a launcher's wishes, escaped as in a query. A node of an earlier release ignores it.
	WishHeader = "Browserpool-Wish"
	// IgnoredHeader answers wishes: with a sentence about those that have no effect, or with [NoneIgnored]. Accept sends it on from w's.
	IgnoredHeader = "Browserpool-Ignored"
	// NoneIgnored says that all were granted.
	NoneIgnored = "none"
)

// FromRod reports whether r is go-rod's handshake.
func FromRod(r *http.Request) bool { return r.Header.Get(keyHeader) == rodKey }

// Check reports why Accept would refuse r, so that a bad handshake need not
// wait in the queue to find out.
func Check(r *http.Request) error {
	key := r.Header.Get(keyHeader)
	nonce, err := base64.StdEncoding.DecodeString(key)
	switch {
	case r.Method != http.MethodGet || !websocket.IsWebSocketUpgrade(r):
		return errors.New("this is a websocket address; connect with a CDP client, and let any proxy in between pass the Upgrade and Connection headers")
	case r.Header.Get("Sec-Websocket-Version") != "13":
		return errors.New("the websocket version is not supported; send Sec-WebSocket-Version: 13")
	case key != rodKey && (err != nil || len(nonce) != 16):
		return errors.New("the Sec-WebSocket-Key header is not valid; send 16 bytes in base64")
	case r.ContentLength != 0:
		// net/http does not notice a client leaving while a body is unread.
		return errors.New("the websocket handshake has a body; send it without one")
	}
	return nil
}

// Accept answers a handshake that has passed Check, whatever its Origin. After
// an error the request has been answered or its connection closed.
func Accept(w http.ResponseWriter, r *http.Request) (*Socket, error) {
	s := &Socket{noControlFrames: FromRod(r)}
	if s.noControlFrames {
		r = r.Clone(r.Context())
		r.Header.Set(keyHeader, standInKey)
	}
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }}
	header := http.Header{}
	for _, name := range []string{PlaywrightLog, RecordHeader, IgnoredHeader} {
		header[name] = w.Header()[name]
	}
	ws, err := upgrader.Upgrade(hijacker{w, s}, r, header)
	if err != nil {
		return nil, err
	}
	s.ws = ws
	return s, nil
}

type hijacker struct {
	http.ResponseWriter
	socket *Socket
}

func (h hijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.socket.conn = conn
	return &gorillaConn{Conn: conn, socket: h.socket}, buffers, nil
}

// acceptValue is the Sec-WebSocket-Accept for key (RFC 6455, section 4.2.2).
func acceptValue(key string) []byte {
	sum := sha1.Sum([]byte(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"))
	return base64.StdEncoding.AppendEncode(nil, sum[:])
}
