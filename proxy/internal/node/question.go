package node

import (
	"cmp"
	"context"
	"maps"
	"net/url"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// A JoinQuestion is one about joining a running session, which its host answers.
type JoinQuestion[T any] struct {
	node     *Node
	question fleet.Question[hostsAnswer[T]]
}

type hostsAnswer[T any] struct {
	fleet.Receipt
	Answer T `json:"answer"`
}

// OfferToJoiners is [fleet.Offer] for such a question. A refusal of answer's reaches the caller of Ask as it is.
func OfferToJoiners[T any](n *Node, pattern string, answer func(context.Context, *session.Hosted, url.Values) (T, error)) JoinQuestion[T] {
	return JoinQuestion[T]{n, fleet.Offer(n.Fleet, pattern, func(ctx context.Context, asked url.Values) (got hostsAnswer[T], err error) {
		key := session.Key{Tenant: asked.Get("tenant"), Name: asked.Get("name")}
		if h := n.Sessions.Running(key); h == nil {
			err = n.Sessions.NotRunning(key)
		} else if got.Answer, err = answer(ctx, h, asked); ctx.Err() != nil {
			return got, ctx.Err()
		}
		got.Receipt = n.Fleet.ReceiptOf(err)
		return got, nil
	})}
}

// Ask finds the session, and returns its host's answer. An error is a refusal, or ctx's.
func (q JoinQuestion[T]) Ask(ctx context.Context, key session.Key, more url.Values) (none T, err error) {
	host, err := q.node.Locate(ctx, key)
	if err != nil {
		return none, err
	}
	asked := url.Values{"tenant": {key.Tenant}, "name": {key.Name}}
	maps.Copy(asked, more)
	got, err := q.question.Ask(ctx, host, asked)
	if err == nil {
		return got.Answer, got.Err()
	}
	if _, earlier, _ := q.node.Fleet.Find(ctx, func(n limiter.NodeStatus) bool { return n.Name == host.Name && n.Earlier }); earlier {
		return none, session.NotJoinable(host)
	}
	return none, cmp.Or(ctx.Err(), err)
}
