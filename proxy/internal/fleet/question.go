package fleet

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const maxAnswerBytes = 64 << 20

// A Question is one that every node can answer for itself, in JSON.
type Question[T any] struct {
	fleet        *Fleet
	method, path string
	answer       func(context.Context, url.Values) (T, error)
}

// Offer has this node answer a question, at a pattern such as "GET /node".
func Offer[T any](f *Fleet, pattern string, answer func(context.Context, url.Values) (T, error)) Question[T] {
	f.Handle(pattern, func(w http.ResponseWriter, r *http.Request, _ string) error {
		body, err := answer(r.Context(), r.URL.Query())
		if err == nil {
			web.WriteJSON(w, http.StatusOK, body)
		}
		return err
	})
	method, path, _ := strings.Cut(pattern, " ")
	return Question[T]{f, method, path, answer}
}

// Ask returns one node's answer, which may be this one's. Another's failure is [Unreachable].
func (q Question[T]) Ask(ctx context.Context, node Peer, query url.Values) (answer T, err error) {
	if q.fleet.IsSelf(node) {
		return q.answer(ctx, query)
	}
	body, err := q.fleet.Call(ctx, node, "", q.method, q.path+"?"+query.Encode(), nil)
	if err != nil {
		return answer, unanswered(err, node)
	}
	defer body.Close()
	if err := json.NewDecoder(io.LimitReader(body, maxAnswerBytes)).Decode(&answer); err != nil {
		return answer, Unreachable("read the answer of %s: %v", node, err)
	}
	return answer, nil
}

// AskAll asks the nodes at once, for StatusTimeout at most, and returns each one's answer and failure.
func (q Question[T]) AskAll(ctx context.Context, nodes []limiter.NodeStatus, query url.Values) ([]T, []error) {
	ctx, cancel := context.WithTimeout(ctx, StatusTimeout)
	defer cancel()
	answers, failures := make([]T, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() {
			failures[i] = contain.Run(q.fleet.log, func() (err error) {
				answers[i], err = q.Ask(ctx, PeerOf(node), query)
				return err
			})
		})
	}
	asking.Wait()
	return answers, failures
}

// ForTenant is the query that narrows a question to one tenant.
func ForTenant(name string) url.Values { return url.Values{web.TenantParameter: {name}} }
