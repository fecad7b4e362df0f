// Package archive keeps the records of sessions, and serves them.
package archive

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/proxy/internal/node"
)

// Config says where records are kept, and for how long.
type Config struct {
	// Dir holds them, unless Redis is set.
	Dir         string
	Redis       redis.UniversalClient
	RedisPrefix string
	// Lease is the limiter's.
	Lease time.Duration
	// Bucket, if set, is the address of an S3-compatible bucket for their files.
	Bucket string
	// TTL is how long a record is kept after its end.
	TTL time.Duration
	// Bytes bounds all records with their files, and RedisBytes the part of that which is in Redis.
	Bytes, RedisBytes int64
}

var kind = store.Kind{Key: "records", Metric: "record", Name: "sessions' records"}

// An Archive is safe for concurrent use.
type Archive struct {
	store *store.Store
	queue chan Record
}

type stored struct{ Record }

// Add serves /records, and keeps them until the node has no session left.
func Add(n *node.Node, cfg Config) *Archive {
	a := &Archive{store: kind.InFile(filepath.Join(cfg.Dir, "records.db"), n.Keys, n.Log), queue: make(chan Record, 10000)}
	if cfg.Redis != nil {
		a.store = kind.InRedis(cfg.Redis, cfg.RedisPrefix, 0, n.Keys, n.Log)
	}
	addRoutes(n, a)
	n.Work.Go(func() {
		defer a.store.Close()
		for {
			select {
			case r := <-a.queue:
				a.write(r)
			case <-n.Sessions.Empty():
				for len(a.queue) > 0 {
					a.write(<-a.queue)
				}
				return
			}
		}
	})
	return a
}

// Save takes the place of any earlier version of a record, and never blocks. It takes over the record's slices.
// Only the last version, whose state is not Running, may have files.
func (a *Archive) Save(r Record) {
	select {
	case a.queue <- r:
	default:
	}
}

func (a *Archive) write(r Record) {
	_ = a.store.Update(context.Background(), func(tx *store.Tx) error {
		for i, file := range r.Files {
			r.Files[i].Bytes = len(file.Content)
			tx.PutBytes("file/"+r.ID+"/"+file.Name, file.Content)
		}
		tx.Put("record/"+r.ID, r)
		return nil
	})
}

func (a *Archive) find(ctx context.Context, id string) (*stored, error) {
	var s stored
	if found, err := a.store.Get(ctx, "record/"+id, &s); !found {
		return nil, err
	}
	return &s, nil
}

func (a *Archive) delete(ctx context.Context, id string) error {
	return a.store.Update(ctx, func(tx *store.Tx) error { tx.Delete("record/" + id); return nil })
}

func (a *Archive) open(ctx context.Context, s *stored, i int) (io.ReadSeekCloser, error) {
	content, err := a.store.Bytes(ctx, "file/"+s.ID+"/"+s.Files[i].Name)
	return struct {
		io.ReadSeeker
		io.Closer
	}{bytes.NewReader(content), io.NopCloser(nil)}, err
}

func (a *Archive) search(ctx context.Context, f filter) (page, error) {
	all, err := store.List[Record](ctx, a.store, store.Range{Prefix: "record/", Reverse: true})
	found := page{Records: []Summary{}}
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	for _, r := range all {
		if (f.after == "" || r.ID < f.after) && is(f.tenant, r.Tenant) && is(f.name, r.Name) && is(f.ending, r.Ending) && is(string(f.state), string(r.State)) &&
			(f.failed == nil || *f.failed == r.Failed) && (r.EndedAt.IsZero() || !r.EndedAt.Before(f.since)) && (f.until.IsZero() || !r.ArrivedAt.After(f.until)) &&
			!slices.ContainsFunc(f.labels, func(label string) bool { return !slices.Contains(r.Labels, label) }) &&
			(f.url == "" || slices.ContainsFunc(r.Timeline, func(n tap.Note) bool { return strings.Contains(strings.ToLower(n.URL), f.url) })) {
			if len(found.Records) == f.limit {
				found.Next = found.Records[f.limit-1].ID
				break
			}
			found.Records = append(found.Records, r.Summary)
		}
	}
	return found, err
}
