//go:build unix

package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/browserpool/browserpool/proxy"
)

type recordFlags struct {
	Record            []string      `placeholder:"LEVEL" default:"timeline" help:"What a session's record holds, unless its options or its tenant say: timeline, or some of logs, video and on-failure. With off, no records are kept."`
	RecordTTL         time.Duration `positive:"" name:"record-ttl" default:"168h" help:"How long a record is kept after its session ends."`
	MaxRecordStorage  string        `placeholder:"SIZE" default:"2GiB" help:"Room for all records with their files. The oldest go first."`
	RedisRecordMemory string        `placeholder:"SIZE" default:"256MiB" help:"The part of that room which may be in Redis."`
}

func (c *serveCommand) configureRecords(cfg *proxy.Config) error {
	level := strings.Join(c.Record, ",")
	if word(level) == "off" {
		return nil
	}
	if err := proxy.CheckRecord(level); err != nil {
		return fmt.Errorf("--record is %q; it must be off, %w", level, err)
	}
	room, err := parseRoom("--max-record-storage", c.MaxRecordStorage)
	inRedis, redisErr := parseRoom("--redis-record-memory", c.RedisRecordMemory)
	if c.lasting {
		cfg.Records = proxy.RecordConfig{Default: level, TTL: c.RecordTTL, Bytes: room, RedisBytes: inRedis, Bucket: c.ResultsBucket}
	}
	return cmp.Or(err, redisErr)
}

func parseRoom(flag, text string) (int64, error) {
	size, err := parseMemory(flag, text)
	if err != nil || size == 0 {
		return 0, fmt.Errorf("%s must be a size with its unit, such as 512MiB or 1.5GiB; to keep no records, set --record=off", flag)
	}
	return size, nil
}
