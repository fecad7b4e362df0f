package jar

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/rediserr"
)

// maxRedisBytes keeps one tenant's jars from filling Redis, which would leave no room for any other's.
const maxRedisBytes = 128 << 20

// A tenant's jars are one hash, with the fields origin, bytes, stamp:NAME and jar:NAME.
// A deletion's first write takes no memory, so Redis lets it through even over maxmemory.
var (
	loadScript = redis.NewScript(`
		local name, known = unpack(ARGV)
		local origin, stamp = unpack(redis.call('HMGET', KEYS[1], 'origin', 'stamp:' .. name))
		return {origin or '', stamp or '', stamp ~= known and redis.call('HGET', KEYS[1], 'jar:' .. name) or ''}`)

	swapScript = redis.NewScript(`
		local name, old, stamp, document, origin, maxJars, maxBytes, channel, notice = unpack(ARGV)
		local growth = #document - redis.call('HSTRLEN', KEYS[1], 'jar:' .. name)
		if (redis.call('HGET', KEYS[1], 'stamp:' .. name) or '') ~= old then
			return {'outdated'}
		elseif stamp == '' then
			redis.call('HDEL', KEYS[1], 'stamp:' .. name, 'jar:' .. name)
		elseif old == '' and redis.call('HLEN', KEYS[1]) > 2 * tonumber(maxJars) then
			return {'many'}
		elseif growth > 0 and growth + (redis.call('HGET', KEYS[1], 'bytes') or 0) > tonumber(maxBytes) then
			return {'large'}
		else
			redis.call('HSET', KEYS[1], 'stamp:' .. name, stamp, 'jar:' .. name, document)
		end
		redis.call('HINCRBY', KEYS[1], 'bytes', growth)
		redis.call('HSETNX', KEYS[1], 'origin', origin)
		redis.call('PUBLISH', channel, notice)
		return {'done', redis.call('HGET', KEYS[1], 'origin')}`)
)

var errOddReply = errors.New("its reply is not the script's")

type redisStore struct {
	client            redis.UniversalClient
	channel           string // also begins each key
	maxJars, maxBytes int
}

// InRedis returns the store of the fleet whose keys begin with {prefix}.
func InRedis(client redis.UniversalClient, prefix string) Store {
	return &redisStore{client, "{" + prefix + "}:jars:", maxJars, maxRedisBytes}
}

func (s *redisStore) load(ctx context.Context, id ID, known string) (record, error) {
	parts, err := loadScript.Run(ctx, s.client, []string{s.channel + id.Tenant}, id.Name, known).StringSlice()
	if err == nil && len(parts) != 3 {
		err = errOddReply
	}
	if err != nil {
		return record{}, rediserr.ExplainAt(s.channel+id.Tenant, err)
	}
	return record{parts[0], parts[1], []byte(parts[2])}, nil
}

func (s *redisStore) swap(ctx context.Context, id ID, old string, document []byte) (record, error) {
	stamp := stampOf(document)
	parts, err := swapScript.Run(ctx, s.client, []string{s.channel + id.Tenant},
		id.Name, old, stamp, document, rand.Text(), s.maxJars, s.maxBytes, s.channel, id.Name+" "+id.Tenant).StringSlice()
	switch {
	case redis.IsOOMError(err):
		return record{}, fmt.Errorf("%w: %s", ErrFull, rediserr.Full)
	case err != nil:
		return record{}, rediserr.ExplainAt(s.channel+id.Tenant, err)
	case len(parts) == 0:
		return record{}, rediserr.Explain(errOddReply)
	case parts[0] == "outdated":
		return record{}, errOutdated
	case parts[0] == "many":
		return record{}, errTooManyJars
	case parts[0] == "large":
		return record{}, errTooLarge
	case len(parts) != 2:
		return record{}, rediserr.Explain(errOddReply)
	}
	return record{origin: parts[1], stamp: stamp}, nil
}

func (s *redisStore) names(ctx context.Context, tenant string) (names []string, err error) {
	fields, err := s.client.HKeys(ctx, s.channel+tenant).Result()
	if err != nil {
		return nil, rediserr.ExplainAt(s.channel+tenant, err)
	}
	for _, field := range fields {
		if name, ok := strings.CutPrefix(field, "jar:"); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

func (s *redisStore) labels(ctx context.Context, tenant string) (map[string]string, error) {
	labels := map[string]string{}
	for cursor := uint64(0); ; {
		pairs, next, err := s.client.HScan(ctx, s.channel+tenant, cursor, "stamp:*", 1000).Result()
		if err != nil {
			return nil, rediserr.ExplainAt(s.channel+tenant, err)
		}
		for i := 1; i < len(pairs); i += 2 {
			labels[strings.TrimPrefix(pairs[i-1], "stamp:")] = pairs[i][min(2*sha256.Size, len(pairs[i])):]
		}
		if cursor = next; cursor == 0 {
			return labels, nil
		}
	}
}

func (s *redisStore) listen(ctx context.Context, changed func(ID)) {
	subscription := s.client.Subscribe(ctx, s.channel)
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for message := range subscription.Channel() {
		name, tenant, _ := strings.Cut(message.Payload, " ")
		changed(ID{tenant, name})
	}
}
