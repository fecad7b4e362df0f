package limiter

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	pingInterval     = 2 * time.Second
	resubscribePause = 500 * time.Millisecond
)

var (
	//go:embed state.lua
	stateSource string
	//go:embed audit.lua
	auditSource string
	//go:embed admission.lua
	admissionSource string

	admissionScript = redis.NewScript(stateSource + auditSource + admissionSource)
)

// keyNames are the script's KEYS, in order. state.lua says what each holds.
var keyNames = []string{
	"meta", "nodes", "tickets", "owned", "events", "offers", "usage", "semaphore:inuse",
	"queue:waiters", "queue:waiters:heads", "queue:pages", "queue:pages:heads",
	"queue:waiters:all", "sessions", "names", "queue:waiters:names", "queue:waiters:steered",
}

type redisStore struct {
	client  redis.UniversalClient
	keys    []string
	channel string // followed by a node's run
}

func newRedisStore(client redis.UniversalClient, prefix string) *redisStore {
	tag := "{" + prefix + "}:"
	s := &redisStore{client: client, channel: tag + "wake:"}
	for _, name := range keyNames {
		s.keys = append(s.keys, tag+name)
	}
	return s
}

func (s *redisStore) exchange(ctx context.Context, r *request) (*reply, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("encode a request to Redis: %w", err)
	}
	parts, err := admissionScript.Run(ctx, s.client, s.keys, body, s.channel).StringSlice()
	if err != nil {
		return nil, rediserr.Explain(err)
	}
	return decodeReply(parts)
}

func decodeReply(parts []string) (*reply, error) {
	if len(parts) == 0 {
		return nil, errors.New("decode a reply from Redis: it is empty")
	}
	rep := &reply{Events: make([]event, len(parts)-1)}
	err := json.Unmarshal([]byte(parts[0]), rep)
	for i := 0; err == nil && i < len(rep.Events); i++ {
		err = json.Unmarshal([]byte(parts[i+1]), &rep.Events[i])
	}
	if err != nil {
		return nil, fmt.Errorf("decode a reply from Redis: %w", err)
	}
	return rep, nil
}

func (s *redisStore) listen(ctx context.Context, run string, wake func()) {
	for ctx.Err() == nil {
		s.subscribe(ctx, run, wake)
		_ = wait.Sleep(ctx, resubscribePause)
	}
}

// subscribe returns when the subscription breaks or leaves a ping unanswered. go-redis's own check awaits
// no answer, so it would go on listening to a primary that has fallen silent and been replaced.
func (s *redisStore) subscribe(ctx context.Context, run string, wake func()) {
	sub := s.client.Subscribe(ctx, s.channel+run)
	defer sub.Close()
	stop := context.AfterFunc(ctx, func() { _ = sub.Close() })
	defer stop()
	for pinged := false; ; {
		message, err := sub.ReceiveTimeout(ctx, pingInterval)
		if err != nil && (pinged || !errors.Is(err, os.ErrDeadlineExceeded) || sub.Ping(ctx) != nil) {
			return
		}
		pinged = err != nil
		switch message.(type) {
		case *redis.Message, *redis.Subscription: // A push may have been missed before the subscription began.
			wake()
		}
	}
}
