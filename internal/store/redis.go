package store

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/seal"
)

//go:embed records.lua
var recordsSource string

var recordsScript = redis.NewScript(recordsSource)

// anyRoom is that of a commit which is made even when Redis is over its maxmemory.
const anyRoom = -1

// InRedis returns a store under the keys {prefix}:KEY:*. It takes new things only while it
// uses less than room bytes, unless that is 0, so that Redis has some left for all else.
func (k Kind) InRedis(client redis.UniversalClient, prefix string, room int64, keys seal.Keys, log *slog.Logger) *Store {
	return k.newStore(&shared{kind: k, client: client, tag: "{" + prefix + "}:" + k.Key + ":", room: room, log: log}, keys, log)
}

type shared struct {
	kind   Kind
	client redis.UniversalClient
	tag    string
	room   int64
	log    *slog.Logger
	losses atomic.Int64 // the times that this node found records gone

	used bool // mark's: there were records when it last looked
}

// run first has the script mend the keys, if one of them has lost something.
func (s *shared) run(ctx context.Context, format string, args ...any) *redis.Cmd {
	keys := []string{s.tag + "meta", s.tag + "records", s.tag + "order", s.tag + "receipt:" + rand.Text()}
	for {
		cmd := recordsScript.Run(ctx, s.client, keys, append([]any{format}, args...)...)
		if cmd.Err() == nil {
			return cmd
		}
		switch word, rest, _ := strings.Cut(cmd.Err().Error(), " "); word {
		case "MENDING":
		case "MENDED":
			s.noteMended(rest)
		case "FORMAT":
			cmd.SetErr(otherFormat(rest))
			return cmd
		default:
			cmd.SetErr(rediserr.ExplainAt(s.tag+"records", cmd.Err()))
			return cmd
		}
	}
}

// noteMended takes the number of records that are gone, or "all", and then the names of the first few.
func (s *shared) noteMended(report string) {
	lost, names, _ := strings.Cut(report, " ")
	if lost == "0" {
		s.log.Warn("Redis lost an index of "+s.kind.Name+", which has been made anew", "cure", "check that nothing deletes or evicts the fleet's keys")
		return
	}
	s.losses.Add(1)
	s.log.Error("Redis lost records of "+s.kind.Name, "records", lost, "first", names,
		"cure", s.kind.Lost+"; check that Redis keeps its data and that nothing deletes or evicts the fleet's keys")
}

func (s *shared) get(ctx context.Context, format string, keys []string) ([][]byte, error) {
	args := []any{"get"}
	for _, key := range keys {
		args = append(args, key)
	}
	found, err := s.run(ctx, format, args...).StringSlice()
	values := make([][]byte, len(found))
	for i, value := range found {
		if value != "" {
			values[i] = []byte(value)
		}
	}
	return values, err
}

func (s *shared) scan(ctx context.Context, format string, r Range) ([]Entry, error) {
	command, from, to := "ZRANGEBYLEX", "["+r.Prefix, "("+cmp.Or(r.Before, r.Prefix+Last)
	if r.Reverse {
		command, from, to = "ZREVRANGEBYLEX", to, from
	}
	if r.After != "" {
		from = "(" + r.After
	}
	found, err := s.run(ctx, format, "scan", command, from, to, cmp.Or(r.Limit, -1)).StringSlice()
	var entries []Entry
	for i := 0; i < len(found); i += 2 {
		entries = append(entries, Entry{found[i], []byte(found[i+1])})
	}
	return entries, err
}

func (s *shared) count(ctx context.Context, format, prefix string) (int, error) {
	return s.run(ctx, format, "count", "["+prefix, "("+prefix+Last).Int()
}

func (s *shared) commit(ctx context.Context, format string, c change) error {
	room := int64(anyRoom)
	if c.needsRoom {
		room = s.room
	}
	args := []any{"commit", c.format, room, len(c.read)}
	for _, records := range []map[string][]byte{c.read, c.written} {
		for key, value := range records {
			args = append(args, key, value)
		}
	}
	outcome, err := s.run(ctx, format, args...).Text()
	switch outcome {
	case "conflict":
		return errConflict
	case "full":
		return fmt.Errorf("%w: %s", s.kind.noRoom(), s.kind.Full)
	}
	if redis.IsOOMError(err) {
		return fmt.Errorf("%w: %s", s.kind.noRoom(), rediserr.Full)
	}
	return err
}

func (s *shared) mark(ctx context.Context, format string) (string, error) {
	fields, err := s.run(ctx, format, "mark").StringSlice()
	if err != nil {
		return "", err
	}
	meta := map[string]string{}
	for field := range slices.Chunk(fields, 2) {
		meta[field[0]] = field[1]
	}
	if s.used && len(meta) == 0 {
		s.noteMended("all") // No key is left to tell of it.
	}
	s.used = cmp.Or(meta["bytes"], "0") != "0"
	return meta["commit"], nil
}

// scrub can do nothing about Redis's own files.
func (*shared) scrub() error { return nil }

func (*shared) close() error { return nil }
