package store

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

//go:embed records.lua
var recordsSource string

var recordsScript = redis.NewScript(recordsSource)

// InRedis returns a store under the keys {prefix}:jobs:*. It takes new things only while it
// uses less than room bytes, unless that is 0, because a Redis that is full admits no client.
func InRedis(client redis.UniversalClient, prefix string, room int64, log *slog.Logger) *Store {
	return newStore(&shared{client: client, tag: "{" + prefix + "}:jobs:", room: room}, log)
}

type shared struct {
	client redis.UniversalClient
	tag    string
	room   int64
}

func (s *shared) run(ctx context.Context, args ...any) *redis.Cmd {
	keys := []string{s.tag + "meta", s.tag + "records", s.tag + "order", s.tag + "receipt:" + rand.Text()}
	cmd := recordsScript.Run(ctx, s.client, keys, append([]any{format}, args...)...)
	cmd.SetErr(explain(cmd.Err()))
	return cmd
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	if found, ok := strings.CutPrefix(err.Error(), "FORMAT "); ok {
		return newerFormat(found)
	}
	return fmt.Errorf("cannot use Redis (%w); check that it is running and that --redis is right", err)
}

func (s *shared) get(ctx context.Context, keys []string) ([][]byte, error) {
	args := []any{"get"}
	for _, key := range keys {
		args = append(args, key)
	}
	found, err := s.run(ctx, args...).StringSlice()
	values := make([][]byte, len(found))
	for i, value := range found {
		if value != "" {
			values[i] = []byte(value)
		}
	}
	return values, err
}

func (s *shared) scan(ctx context.Context, r Range) ([]Entry, error) {
	command, from, to := "ZRANGEBYLEX", "["+r.Prefix, "("+cmp.Or(r.Before, r.Prefix+Last)
	if r.Reverse {
		command, from, to = "ZREVRANGEBYLEX", to, from
	}
	if r.After != "" {
		from = "(" + r.After
	}
	found, err := s.run(ctx, "scan", command, from, to, cmp.Or(r.Limit, -1)).StringSlice()
	var entries []Entry
	for i := 0; i < len(found); i += 2 {
		entries = append(entries, Entry{found[i], []byte(found[i+1])})
	}
	return entries, err
}

func (s *shared) count(ctx context.Context, prefix string) (int, error) {
	return s.run(ctx, "count", "["+prefix, "("+prefix+Last).Int()
}

func (s *shared) commit(ctx context.Context, c change) error {
	var room int64
	if c.needsRoom {
		room = s.room
	}
	args := []any{"commit", room, len(c.read)}
	for _, records := range []map[string][]byte{c.read, c.written} {
		for key, value := range records {
			args = append(args, key, value)
		}
	}
	outcome, err := s.run(ctx, args...).Text()
	switch outcome {
	case "conflict":
		return errConflict
	case "full":
		return fmt.Errorf("%w: they have used up --redis-job-memory; raise it, keep results in --results-bucket, or delete some", ErrFull)
	}
	return err
}

func (s *shared) mark(ctx context.Context) (string, error) {
	meta, err := s.client.HGetAll(ctx, s.tag+"meta").Result()
	if found := meta["format"]; found != "" && found != strconv.Itoa(format) {
		return "", newerFormat(found)
	}
	return meta["commit"], explain(err)
}

func (*shared) close() error { return nil }
