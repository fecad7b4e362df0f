// Package archive keeps the records of sessions, and serves them.
package archive

import (
	"time"

	"github.com/redis/go-redis/v9"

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

// An Archive is safe for concurrent use.
type Archive struct{}

// Add serves /records, and keeps them until the node has no session left.
func Add(n *node.Node, cfg Config) *Archive { return &Archive{} }

// Save takes the place of any earlier version of a record, and never blocks. It takes over the record's slices.
// Only the last version, whose state is not Running, may have files.
func (a *Archive) Save(r Record) {}

// AddOff has /records answer with why none are kept.
func AddOff(n *node.Node, why error) {}
