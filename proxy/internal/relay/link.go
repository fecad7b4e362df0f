package relay

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/held"
)

const (
	beatsPerSilence  = 5
	maxTransferBytes = 1 << 20
)

// A link is a websocket that ties a Session on one node to its twin on the node
// that hosts it. After the transfer and the receipt it carries only heartbeats,
// so that a slow client cannot hide a dead node, and then each side's ending.
type link struct {
	ws      *websocket.Conn
	silence time.Duration
	stop    context.CancelFunc
	log     *slog.Logger
}

func (y *relay) newLink(ws *websocket.Conn) *link {
	ctx, stop := context.WithCancel(context.Background())
	l := &link{ws, y.Fleet.Silence, stop, y.Log}
	alive := func(string) error { return ws.SetReadDeadline(time.Now().Add(l.silence)) }
	_ = alive("") // a closed socket is reported by the first read
	ws.SetPingHandler(alive)
	ws.SetCloseHandler(func(int, string) error { return nil }) // the answer waits for the disposal
	ws.SetReadLimit(maxTransferBytes)
	go (contain.Guard{Log: y.Log}).Func(func() { l.beat(ctx) })() // without beats, the other side ends the session
	return l
}

func (l *link) beat(ctx context.Context) {
	for wait.Sleep(ctx, fleet.MinSilence/beatsPerSilence) == nil {
		_ = l.ws.WriteControl(websocket.PingMessage, nil, time.Now().Add(l.silence)) // the reader notices a failure
	}
}

// wait blocks until the other side ends or falls silent.
func (l *link) wait() *fault.Ending {
	return endingOfPeer(contain.Run(l.log, func() error {
		for {
			if _, _, err := l.ws.NextReader(); err != nil {
				return err
			}
		}
	}))
}

func (l *link) goodbye(why *fault.Ending) {
	// This fails only when the peer has gone, and then there is nobody to tell.
	_ = l.ws.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(why.CloseCode, why.Error()), time.Now().Add(held.CloseGrace))
}

func (l *link) close() {
	l.stop()
	l.ws.Close()
}

// endingOfPeer reads the ending out of another node's close frame, where goodbye put it.
func endingOfPeer(err error) *fault.Ending {
	if errors.As(err, new(*contain.Panic)) {
		return fault.EndInternal
	}
	if frame, ok := errors.AsType[*websocket.CloseError](err); ok && frame.Code != websocket.CloseAbnormalClosure {
		if reason, message, ok := strings.Cut(frame.Text, ": "); ok {
			return &fault.Ending{Reason: reason, Message: message, CloseCode: frame.Code}
		}
	}
	return fault.EndNodeLost
}
