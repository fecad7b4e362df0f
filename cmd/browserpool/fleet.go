package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"
)

type fleetFlags struct {
	Redis       string        `placeholder:"URL" help:"Redis that the fleet shares: a single server, Sentinel or Cluster. Default: none, in memory."`
	RedisPrefix string        `default:"browserpool" help:"Name of the fleet, with which its Redis keys begin."`
	Lease       time.Duration `positive:"" default:"10s" help:"How long a dead node's tokens last."`
}

// nodeName differs for each start, so that a restarted node is not taken to hold its old tokens.
func nodeName() string {
	host, err := os.Hostname()
	if err != nil {
		host = "node"
	}
	return host + "-" + strings.ToLower(rand.Text()[:6])
}

// redisLogger keeps go-redis's remarks at debug level. The limiter reports what matters.
type redisLogger struct{ log *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, "redis client", "detail", fmt.Sprintf(format, args...))
}
