// Package relay runs a session whose client is on one node and whose browser is on another. The hosting node has
// a twin of the session, tied to it by a link, and each of its connections is a further websocket.
package relay

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

type relay struct {
	*node.Node
	pingInterval time.Duration
}

// Add lets a node pass its sessions to others, and host theirs.
func Add(n *node.Node, pingInterval time.Duration) {
	y := &relay{n, pingInterval}
	n.Sessions.SetRelay(y.handOver)
	n.Fleet.Handle("GET /link", y.serveLink)
	n.Fleet.Handle("GET /connection", y.serveConnection)
}

// serveLink holds a session on behalf of another node, for as long as the link lasts.
func (y *relay) serveLink(w http.ResponseWriter, r *http.Request, _ string) error {
	y.Work.Add(1)
	defer y.Work.Done()
	ws, err := new(websocket.Upgrader).Upgrade(w, r, http.Header{strictHeader: {"true"}})
	if err != nil {
		y.Log.Debug("handshake failed", "error", err)
		return nil
	}
	link := y.newLink(ws)
	defer link.close()
	_, message, err := ws.ReadMessage()
	if err != nil {
		y.Log.Debug("transfer failed", "error", err)
		return nil
	}
	peer, peerEnded := context.WithCancelCause(context.Background())
	go func() { peerEnded(link.wait()) }()

	// A failed write is noticed by the reader.
	if s, err := y.receive(peer, message); err != nil && peer.Err() == nil {
		_ = ws.WriteJSON(receipt{Receipt: y.Fleet.ReceiptOf(err)})
	} else if err == nil {
		_ = ws.WriteJSON(receipt{ID: s.ID, Record: s.RecordID})
		select {
		case <-peer.Done():
			s.End(session.EndingOf(context.Cause(peer)))
		case <-s.Disposed():
		}
		<-s.Disposed()
		link.goodbye(s.Ending())
	}
	// Closing with heartbeats unread would reset the connection, and could lose the last word.
	_ = wait.Sleep(peer, held.CloseGrace)
	return nil
}

func (y *relay) receive(ctx context.Context, message []byte) (*session.Session, error) {
	t, err := readTransfer(message)
	if err != nil {
		return nil, err
	}
	t.Patience = y.Fleet.Silence
	return y.Sessions.Receive(ctx, t)
}

// serveConnection passes messages between another node's connection and its session's twin.
func (y *relay) serveConnection(w http.ResponseWriter, r *http.Request, _ string) error {
	if err := held.Check(r); err != nil {
		return err
	}
	s := y.Sessions.ByID(r.URL.Query().Get("id"))
	if s == nil {
		return fault.SessionEnded.Errorf("the session has ended; connect again")
	}
	client := held.Hold(y.Node, w, r, held.Options{PingInterval: y.pingInterval})
	defer client.Close()
	if !client.Accept() {
		return nil
	}
	conn, err := s.Connect(client.Context())
	if err != nil {
		answer, _ := json.Marshal(y.Fleet.ReceiptOf(s.Refusal(err))) // it holds only text and a number
		client.Write(answer)
		return nil
	}
	defer conn.Close()
	client.Write([]byte("{}"))
	if why := client.Pump(conn); why.Is(fault.EndSlowClient) {
		s.End(why) // the close frame is stuck behind what was not read, so the link must tell
	}
	return nil
}
