package proxy

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// minSilence keeps a short lease from taking a busy node for a dead one.
	minSilence       = 5 * time.Second
	beatsPerSilence  = 5
	maxTransferBytes = 1 << 20
)

// A transfer asks a node for a session. It is the first message on a link.
type transfer struct {
	// Grant is the grant to claim. With none, the node is asked for a session that it has.
	Grant    string        `json:"grant,omitempty"`
	Waited   time.Duration `json:"waited"`
	Options  Options       `json:"options"`
	Proxy    string        `json:"proxy,omitempty"` // a URL's JSON leaves out its login
	Client   string        `json:"client"`
	Site     string        `json:"site,omitempty"`
	Page     string        `json:"page,omitempty"`
	PageURL  string        `json:"pageURL,omitempty"`
	Watching bool          `json:"watching,omitempty"`
	Via      string        `json:"via"`
}

// A receipt answers a transfer: with the id by which to ask for connections, or with a refusal.
type receipt struct {
	ID      string `json:"id,omitempty"`
	Status  int    `json:"status,omitempty"`
	Refusal *Error `json:"refusal,omitempty"`
}

// A link is a websocket that ties a Session on one node to its twin on the node
// that hosts it. After the transfer and the receipt it carries only heartbeats,
// so that a slow client cannot hide a dead node, and then each side's ending.
type link struct {
	ws      *websocket.Conn
	silence time.Duration
	stop    context.CancelFunc
	log     *slog.Logger
}

// silence is how long another node may say nothing before it is taken for lost.
func (s *Server) silence() time.Duration { return max(s.cfg.Lease, minSilence) }

func (s *Server) newLink(ws *websocket.Conn) *link {
	ctx, stop := context.WithCancel(context.Background())
	l := &link{ws, s.silence(), stop, s.log}
	alive := func(string) error { return ws.SetReadDeadline(time.Now().Add(l.silence)) }
	_ = alive("") // a closed socket is reported by the first read
	ws.SetPingHandler(alive)
	ws.SetCloseHandler(func(int, string) error { return nil }) // the answer waits for the disposal
	ws.SetReadLimit(maxTransferBytes)
	go s.guard().Func(func() { l.beat(ctx) })() // without beats, the other side ends the session
	return l
}

func (l *link) beat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(minSilence / beatsPerSilence):
			_ = l.ws.WriteControl(websocket.PingMessage, nil, time.Now().Add(l.silence)) // the reader notices a failure
		}
	}
}

// wait blocks until the other side ends or falls silent.
func (l *link) wait() *Ending {
	return endingOfPeer(contain.Run(l.log, func() error {
		for {
			if _, _, err := l.ws.NextReader(); err != nil {
				return err
			}
		}
	}))
}

func (l *link) goodbye(why *Ending) {
	// This fails only when the peer has gone, and then there is nobody to tell.
	_ = l.ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(why.CloseCode, why.Error()), time.Now().Add(closeGrace))
}

func (l *link) close() {
	l.stop()
	l.ws.Close()
}

// endingOfPeer reads the ending out of another node's close frame.
func endingOfPeer(err error) *Ending {
	if errors.As(err, new(*contain.Panic)) {
		return fault.EndInternal
	}
	frame, ok := errors.AsType[*websocket.CloseError](err)
	if !ok || frame.Code == websocket.CloseAbnormalClosure {
		return fault.EndNodeLost
	}
	reason, sentence, ok := strings.Cut(frame.Text, ": ")
	if !ok {
		return fault.EndNodeLost
	}
	for _, known := range fault.Endings() {
		switch {
		case known.Reason != reason:
		case known == fault.EndBrowserGone, known == fault.EndMemoryLimit:
			return fault.Saying(known, sentence)
		default:
			return known
		}
	}
	return &Ending{Reason: reason, Message: sentence, CloseCode: frame.Code} // from a later release
}
