package certificate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	lockLease     = 30 * time.Second // a dead node's lock lasts this long
	lockPoll      = time.Second
	unlockTimeout = 2 * time.Second
)

// Over maxmemory, Redis refuses a script only if its first write could take memory. The domains bound
// what is stored, and a certificate must be renewed whatever has filled Redis, so each begins with a removal.
var (
	storeFile = redis.NewScript(`
redis.call('HDEL', KEYS[1], '')
return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])`)
	// takeLock takes a free lock or extends the caller's own, so a repeat after a lost reply is harmless.
	takeLock = redis.NewScript(`
if (redis.call('GET', KEYS[1]) or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1`)
	dropLock = redis.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])`)
)

// redisStorage is a [certmagic.Storage]. Its files are the fields of one hash,
// and each lock is a key that expires unless its holder extends it.
type redisStorage struct {
	client redis.UniversalClient
	hash   string
	lease  time.Duration
	log    *slog.Logger

	mu   sync.Mutex
	held map[string]heldLock
}

type heldLock struct {
	owner         string
	stopExtending func()
}

func newRedisStorage(client redis.UniversalClient, prefix string, log *slog.Logger) *redisStorage {
	return &redisStorage{client: client, hash: "{" + prefix + "}:certificates:" + formatVersion, lease: lockLease, log: log, held: map[string]heldLock{}}
}

func (s *redisStorage) Store(ctx context.Context, key string, value []byte) error {
	return rediserr.ExplainAt(s.hash, storeFile.Run(ctx, s.client, []string{s.hash}, key, value).Err())
}

func (s *redisStorage) Load(ctx context.Context, key string) ([]byte, error) {
	value, err := s.client.HGet(ctx, s.hash, key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, fs.ErrNotExist
	}
	return value, rediserr.ExplainAt(s.hash, err)
}

func (s *redisStorage) Delete(ctx context.Context, key string) error {
	files, err := s.filesAt(ctx, key)
	if err != nil || len(files) == 0 {
		return err
	}
	return rediserr.ExplainAt(s.hash, s.client.HDel(ctx, s.hash, files...).Err())
}

func (s *redisStorage) Exists(ctx context.Context, key string) bool {
	files, err := s.filesAt(ctx, key)
	return err == nil && len(files) > 0
}

func (s *redisStorage) List(ctx context.Context, folder string, recursive bool) ([]string, error) {
	files, err := s.filesAt(ctx, folder)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fs.ErrNotExist
	}
	var keys []string
	for _, file := range files {
		for end := len(folder) + 1; end <= len(file); end++ {
			if end == len(file) || file[end] == '/' {
				if keys = append(keys, file[:end]); !recursive {
					break
				}
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (s *redisStorage) Stat(ctx context.Context, key string) (certmagic.KeyInfo, error) {
	files, err := s.filesAt(ctx, key)
	if err == nil && len(files) == 0 {
		err = fs.ErrNotExist
	}
	return certmagic.KeyInfo{Key: key, IsTerminal: slices.Contains(files, key)}, err
}

// filesAt returns the file named key, or those in the folder named key. There are a few for each domain.
func (s *redisStorage) filesAt(ctx context.Context, key string) ([]string, error) {
	files, err := s.client.HKeys(ctx, s.hash).Result()
	err = rediserr.ExplainAt(s.hash, err)
	return slices.DeleteFunc(files, func(file string) bool { return key != "" && !strings.HasPrefix(file+"/", key+"/") }), err
}

func (s *redisStorage) Lock(ctx context.Context, name string) error {
	owner := rand.Text()
	for {
		taken, err := s.take(ctx, name, owner)
		if err != nil {
			return err
		}
		if taken {
			break
		}
		if wait.Sleep(ctx, lockPoll) != nil {
			return ctx.Err()
		}
	}
	holding, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var extender sync.WaitGroup
	extender.Go(func() { s.extend(holding, name, owner) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if lapsed, ok := s.held[name]; ok {
		defer lapsed.stopExtending()
	}
	s.held[name] = heldLock{owner, func() { cancel(); extender.Wait() }}
	return nil
}

func (s *redisStorage) take(ctx context.Context, name, owner string) (bool, error) {
	key := s.lockKey(name)
	taken, err := takeLock.Run(ctx, s.client, key, owner, s.lease.Milliseconds()).Bool()
	return taken, rediserr.ExplainAt(key[0], err)
}

func (s *redisStorage) extend(ctx context.Context, name, owner string) {
	for wait.Sleep(ctx, s.lease/3) == nil {
		// After an error the next try may still be in time.
		if taken, err := s.take(ctx, name, owner); err == nil && !taken {
			s.log.Warn("another node took over a certificate's lock; both may order", "lock", name)
			return
		}
	}
}

func (s *redisStorage) Unlock(ctx context.Context, name string) error {
	s.mu.Lock()
	lock, ok := s.held[name]
	delete(s.held, name)
	s.mu.Unlock()
	if !ok {
		return nil
	}
	lock.stopExtending()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	if err := dropLock.Run(ctx, s.client, s.lockKey(name), lock.owner).Err(); err != nil {
		return fmt.Errorf("release the lock %s: %w", name, err)
	}
	return nil
}

func (s *redisStorage) lockKey(name string) []string { return []string{s.hash + ":lock:" + name} }
