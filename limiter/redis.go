package limiter

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"

	"github.com/redis/go-redis/v9"
)

//go:embed admission.lua
var admissionSource string

var admissionScript = redis.NewScript(admissionSource)

// keyNames are the script's KEYS, in order. The script says what each holds.
var keyNames = []string{
	"meta", "nodes", "tickets", "owned", "events", "offers", "usage", "semaphore:inuse",
	"queue:waiters", "queue:waiters:heads", "queue:pages", "queue:pages:heads",
	"queue:waiters:all", "sessions", "names", "queue:waiters:names",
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
		return nil, fmt.Errorf("cannot use Redis (%w); check that it is running and that --redis is right", err)
	}
	rep := &reply{Events: make([]event, len(parts)-1)}
	err = json.Unmarshal([]byte(parts[0]), rep)
	for i := 0; err == nil && i < len(rep.Events); i++ {
		err = json.Unmarshal([]byte(parts[i+1]), &rep.Events[i])
	}
	if err != nil {
		return nil, fmt.Errorf("decode a reply from Redis: %w", err)
	}
	return rep, nil
}

func (s *redisStore) listen(ctx context.Context, run string, wake func()) {
	sub := s.client.Subscribe(ctx, s.channel+run)
	// The library subscribes again after a break. That wakes the node too, as it may have missed a push.
	pushes := sub.ChannelWithSubscriptions()
	stop := context.AfterFunc(ctx, func() { _ = sub.Close() })
	defer stop()
	for range pushes {
		wake()
	}
}
