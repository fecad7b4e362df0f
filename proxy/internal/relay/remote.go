package relay

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// remote is the host of a session whose browser another node has.
type remote struct {
	fleet *fleet.Fleet
	node  fleet.Peer
	id    string
	link  *link
	ctx   context.Context // its cause is the ending on the hosting node
}

func (y *relay) handOver(s *session.Session, to fleet.Peer, grant string) (session.Remote, error) {
	ws, head, err := y.Fleet.Dial(s.Context(), to, "/link")
	if err != nil {
		return nil, err
	}
	r := &remote{fleet: y.Fleet, node: to, link: y.newLink(ws)}
	defer context.AfterFunc(s.Context(), s.Guard().Func(r.Abandon))()
	request := newTransfer(session.Transfer{Request: s.Request, Grant: grant, Waited: time.Since(s.Arrived)})
	request.Via = y.Name
	if head.Get(strictHeader) == "" {
		request.remarks = remarks{}
		if s.Cache == session.PrivateCache { // as all its sessions are
			request.Options.Cache = ""
		}
	}
	if s.Join && head.Get(strictHeader) == "" {
		r.link.close()
		return nil, session.NotJoinable(to)
	}
	var answer receipt
	if request.needsStrictNode() && head.Get(strictHeader) == "" {
		err = errors.New("its release does not know all that the session asks for")
	} else if err = ws.WriteJSON(request); err == nil {
		err = ws.ReadJSON(&answer)
	}
	if err != nil {
		err = fleet.Unreachable("hand the session to %s: %v", to, err)
	}
	if err = cmp.Or(err, answer.Err()); err != nil {
		r.link.close()
		return nil, err
	}
	ctx, ended := context.WithCancelCause(context.Background())
	r.id, r.ctx, s.RecordID = answer.ID, ctx, answer.Record
	go func() { ended(r.link.wait()) }()
	return r, nil
}

func (r *remote) Context() context.Context { return r.ctx }

func (r *remote) Leave(_ *session.Session, why *fault.Ending) {
	r.link.goodbye(why)
	<-r.ctx.Done()
	r.link.close()
}

func (r *remote) Abandon() {
	r.link.goodbye(fault.EndClientLeft)
	r.link.close()
}

func (r *remote) Connect(ctx context.Context, s *session.Session, waiting *buffered.Account) (session.Channel, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	ws, _, err := r.fleet.Dial(ctx, r.node, "/connection?id="+url.QueryEscape(r.id))
	if err != nil {
		return nil, err
	}
	// The first message says whether Chrome took the connection, which may be slow.
	stop := context.AfterFunc(ctx, func() { ws.Close() })
	var answer receipt
	if err = ws.ReadJSON(&answer); err != nil || !stop() {
		err = fleet.Unreachable("connect through %s: %v", r.node, cmp.Or(err, ctx.Err()))
	}
	if err = cmp.Or(err, answer.Err()); err != nil {
		ws.Close()
		return nil, err
	}
	return newConn(s, ws, waiting), nil
}
