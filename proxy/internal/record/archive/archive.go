// Package archive keeps the records of sessions, and serves them.
//
// A version of a record waits in the queue, and is written with others in one commit. Records that have ended stand in
// a list, in the order in which they did. The oldest go from one end of it, and each node's index follows the other.
//
// The invariants: no session waits for the archive, and the index only proposes. What a search returns is read from the store.
package archive

import (
	"context"
	"log/slog"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// A node that has no session left takes records for lastCall more. Then it gives their files filesAtStop, and them recordsAtStop.
	lastCall      = 50 * time.Millisecond
	filesAtStop   = 10 * time.Second
	recordsAtStop = 3 * time.Second
	// storeTimeout bounds one commit, or one request's reads.
	storeTimeout = 30 * time.Second
)

var kind = store.Kind{
	Key: "records", Metric: "record", Name: "sessions' records", Poll: 10 * time.Second,
	Full: "they have used up --redis-record-memory",
	Lost: "restore a backup, or remove the records:* keys to start afresh",
}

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
	// Bytes bounds all records with their files, and RedisBytes the part of that which is in Redis. Zero means no bound.
	Bytes, RedisBytes int64
}

// A host is what an archive needs of its node.
type host struct {
	name    string
	keys    seal.Keys
	log     *slog.Logger
	metrics prometheus.Registerer
	// living returns the names of the fleet's nodes, or nil unless it is sure of them.
	living func(context.Context) map[string]bool
	// isEnding reports whether a session of this node has ended, and is about to save its last version.
	isEnding func(session.Key) bool
	// settleAt has another node write what it has of a record, as far as it will.
	settleAt func(ctx context.Context, node, id string)
}

// An Archive is safe for concurrent use.
type Archive struct {
	host
	cfg    Config
	store  *store.Store
	files  *results.Results
	queue  *queue
	index  *index
	counts *counts

	reading atomic.Pointer[reading]
}

// Add serves /records, and keeps them until the node has no session left.
func Add(n *node.Node, cfg Config) *Archive {
	a := newArchive(cfg, host{name: n.Name, keys: n.Keys, log: n.Log, metrics: n.Metrics})
	a.living = func(ctx context.Context) map[string]bool { return livingNodes(ctx, n.Fleet) }
	a.isEnding = func(key session.Key) bool {
		h := n.Sessions.Find(key)
		return h != nil && h.Context().Err() != nil
	}
	settle := fleet.Offer(n.Fleet, "POST /records/settle", func(ctx context.Context, query url.Values) (struct{}, error) {
		a.settle(ctx, query.Get("id"))
		return struct{}{}, nil
	})
	a.settleAt = func(ctx context.Context, name, id string) {
		if peer, found, _ := n.Fleet.Find(ctx, fleet.Named(name)); found {
			_, _ = settle.Ask(ctx, peer, url.Values{"id": {id}}) // the caller has the version before
		}
	}
	addRoutes(n, a)
	n.Checks = append(n.Checks, node.Check{Name: seal.Anomaly, Find: a.store.MissingKey})
	n.Work.Go(func() { a.run(n.Sessions.Empty()) })
	return a
}

// newArchive touches no store, so one that is locked or away fails only the routes of records.
func newArchive(cfg Config, h host) *Archive {
	a := &Archive{host: h, cfg: cfg, queue: newQueue(), index: newIndex(maxIndexBytes), counts: newCounts(h.metrics, h.log)}
	var near, bucket results.Place
	if cfg.Redis != nil {
		// The store's own bound is a backstop. It leaves room for the files that are on their way in or out.
		a.store = kind.InRedis(cfg.Redis, cfg.RedisPrefix, cfg.RedisBytes+cfg.RedisBytes/2, h.keys, h.log)
		near = results.InStore(a.store)
	} else {
		a.store = kind.InFile(filepath.Join(cfg.Dir, "records.db"), h.keys, h.log)
		near = results.InFolder(filepath.Join(cfg.Dir, "files"))
	}
	if cfg.Bucket != "" {
		if place, err := results.InBucket(cfg.Bucket); err != nil {
			h.log.Error("the files of records will not be kept in the bucket", "error", err)
		} else {
			bucket = results.Under(place, "records/")
		}
	}
	a.store.Register(h.metrics)
	a.files = results.CountedAs("browserpool_record_file_failures_total", "Files of sessions' records",
		tasks.Config{Store: a.store, Lease: max(cfg.Lease, time.Second), Log: h.log, Metrics: h.metrics}, near, bucket)
	return a
}

// Save takes the place of any earlier version of a record, and never blocks. It takes over the record's slices.
// Only the last version, whose state is not Running, may have files.
func (a *Archive) Save(r Record) {
	v := newVersion(r)
	dropped, files := a.queue.add(v)
	if dropped != "" {
		a.counts.drop(dropped, 1)
	}
	a.counts.files.Add(float64(files))
}

// run returns a bounded time after stop is closed.
func (a *Archive) run(stop <-chan struct{}) {
	endKeeping := start(a.store.Run, a.store.Reseal, a.files.Run, a.keep)
	endUploads := start(a.upload, a.upload, a.upload, a.upload)
	last := make(chan struct{})
	endWriting := start(func(ctx context.Context) { a.write(ctx, last) })
	<-stop
	time.Sleep(lastCall)
	a.queue.close()

	a.queue.await(context.Background(), filesAtStop, a.queue.hasNoUploadLocked)
	endUploads(0)
	close(last)
	endWriting(recordsAtStop)
	a.counts.drop(dropStopping, a.queue.unwritten())
	endKeeping(0)
	if err := a.store.Close(); err != nil {
		a.log.Warn("cannot close the store of sessions' records", "error", err)
	}
}

// start runs some loops. Its end leaves them so long to return by themselves, and then cancels and awaits them.
func start(loops ...func(context.Context)) (end func(grace time.Duration)) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() { loop(ctx) })
	}
	return func(grace time.Duration) {
		defer cancel()
		defer time.AfterFunc(grace, cancel).Stop()
		running.Wait()
	}
}
