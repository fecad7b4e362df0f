package profile

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/whole"
)

const (
	directoryVersion = 1

	// SyncInterval is how often each node is to call [Directory.Sync].
	SyncInterval = 500 * time.Millisecond
	// settleTime is how long nodes have to fill a Redis that has lost the directory, before a name in none of it counts as new.
	settleTime = 4 * SyncInterval
	// rescanInterval is how often a sync looks at the disk even though Redis has not changed.
	rescanInterval = time.Minute
	// A node that is away for longer than this may bring back the entry of a deleted profile.
	deletionMemory = 30 * 24 * time.Hour
)

var (
	// ErrElsewhere means that another node has the profile.
	ErrElsewhere = errors.New("another node has the profile")
	// ErrFormat means that the directory in Redis is another release's.
	ErrFormat = errors.New("run one release on all nodes")
	// errSettling means that it is too soon to say that a profile does not exist.
	errSettling = errors.New("nodes are still reporting their profiles")
)

// An Entry says where a profile is.
type Entry struct {
	// Home is the store that has it. It is empty if the profile was deleted, or never was.
	Home string `json:"home,omitempty"`
	// Node, of those with that store, runs it for as long as its lease lasts.
	Node string `json:"node,omitempty"`
	// At is in microseconds since 1970. Of two entries, the later holds.
	At int64 `json:"at"`
}

// A Directory says which store in a fleet has each profile. It is one hash in Redis, of which
// every node keeps a copy on disk. So a profile whose node is down stays known even if Redis loses all.
type Directory struct {
	client redis.UniversalClient
	key    string
	store  *Store // nil on a node that keeps no profiles
	file   string // of the copy, if there is a store

	// Sync's.
	stamp   string // changes with every write to the hash
	scanned time.Time

	mu    sync.Mutex
	known map[Key]Entry
}

type directoryCopy struct {
	Version int           `json:"version"`
	Entries map[Key]Entry `json:"entries"`
}

// OpenDirectory reads this node's copy, and doesn't call Redis.
func OpenDirectory(client redis.UniversalClient, prefix string, store *Store) (*Directory, error) {
	d := &Directory{client: client, key: "{" + prefix + "}:profiles", store: store, known: map[Key]Entry{}}
	if store == nil {
		return d, nil
	}
	d.file = filepath.Join(store.root, "fleet-"+digest(prefix)+".json")
	data, err := os.ReadFile(d.file)
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	}
	var saved directoryCopy
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if saved.Version > directoryVersion {
		return nil, fmt.Errorf("%s is from a later release; run that release", d.file)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s (%w); remove it, since Redis and the other nodes have the same", d.file, err)
	}
	maps.Copy(d.known, saved.Entries)
	return d, nil
}

// directoryScript reads one field, after replacing it if it is asked to and the field is as expected.
// ARGV is the version and the field, then perhaps the value expected, the new one, a new stamp, and 1 if the profile is new.
//
// Over maxmemory, Redis refuses a script only if its first write could take memory. So every write but a new profile's follows a removal.
var directoryScript = redis.NewScript(`
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local version, born = unpack(redis.call('HMGET', KEYS[1], 'version', 'born'))
born = tonumber(born)
if not string.match(version or '', '^[1-9]%d*$') or (version == ARGV[1] and not (born and born <= now)) then
  version, born = ARGV[1], now
  redis.call('HDEL', KEYS[1], '')
  redis.call('HSET', KEYS[1], 'version', version, 'born', born, 'stamp', now)
end
if version ~= ARGV[1] then return { version } end
local value = redis.call('HGET', KEYS[1], ARGV[2]) or ''
if value == ARGV[3] then
  if ARGV[6] ~= '1' then redis.call('HDEL', KEYS[1], '') end
  value = ARGV[4]
  if value == '' then redis.call('HDEL', KEYS[1], ARGV[2]) else redis.call('HSET', KEYS[1], ARGV[2], value) end
  redis.call('HSET', KEYS[1], 'stamp', ARGV[5])
end
return { version, string.format('%.0f', now - born), value }
`)

func (d *Directory) call(ctx context.Context, field string, swap ...any) (value string, age time.Duration, err error) {
	reply, err := directoryScript.Run(ctx, d.client, []string{d.key}, append([]any{directoryVersion, field}, swap...)...).StringSlice()
	if err != nil {
		return "", 0, rediserr.ExplainAt(d.key, err)
	}
	if reply[0] != strconv.Itoa(directoryVersion) {
		return "", 0, fmt.Errorf("%s in Redis has format %s, and this release uses %d; %w", d.key, reply[0], directoryVersion, ErrFormat)
	}
	millis, _ := strconv.ParseInt(reply[1], 10, 64) // the script wrote it
	return reply[2], time.Duration(millis) * time.Millisecond, nil
}

// swap replaces an entry that is still as it was read. The zero Entry removes it.
func (d *Directory) swap(ctx context.Context, key Key, read string, e Entry, isNew bool) (swapped bool, err error) {
	var text []byte
	if e != (Entry{}) {
		text, _ = json.Marshal(e) // it holds only text and a number
	}
	now, _, err := d.call(ctx, string(key), read, text, rand.Text(), isNew)
	return err == nil && now == string(text), err
}

func decodeEntry(text string) (e Entry) {
	_ = json.Unmarshal([]byte(text), &e) // none, or one that is damaged, is the zero Entry
	return e
}

// latest returns the later of what Redis and this node know of a profile.
// One that is in this node's store and nowhere else is this node's.
func (d *Directory) latest(key Key, inRedis string) Entry {
	e := decodeEntry(inRedis)
	d.mu.Lock()
	if known := d.known[key]; known.At > e.At {
		e = known
	}
	d.mu.Unlock()
	if e.Home == "" && d.store != nil && d.store.Folder(key).Exists() {
		return Entry{Home: d.store.Home, At: e.At + 1}
	}
	return e
}

// Find says where a profile is.
func (d *Directory) Find(ctx context.Context, key Key) (Entry, error) {
	e, _, err := d.find(ctx, key)
	return e, err
}

func (d *Directory) find(ctx context.Context, key Key) (e Entry, inRedis string, err error) {
	inRedis, age, err := d.call(ctx, string(key))
	if e = d.latest(key, inRedis); err == nil && e.Home == "" && age < settleTime {
		err = errSettling
	}
	return e, inRedis, err
}

// Claim makes node the one that runs a profile, which is new or in its store. It fails
// with ErrElsewhere if another store has it, or another node that isLive. A full Redis refuses only a new one.
func (d *Directory) Claim(ctx context.Context, key Key, node string, isLive func(node string) bool) error {
	return d.change(ctx, key, func(e Entry) (Entry, error) {
		if e.Home != "" && (e.Home != d.store.Home || e.Node != "" && e.Node != node && isLive(e.Node)) {
			return e, ErrElsewhere
		}
		e.Home, e.Node = d.store.Home, node
		return e, nil
	})
}

// Forget frees a profile's name. Remove its folder first, or its node will report it again.
func (d *Directory) Forget(ctx context.Context, key Key) error {
	return d.change(ctx, key, func(e Entry) (Entry, error) { return Entry{At: e.At}, nil })
}

func (d *Directory) change(ctx context.Context, key Key, change func(Entry) (Entry, error)) error {
	for {
		old, inRedis, err := d.find(ctx, key)
		if err != nil {
			return err
		}
		e, err := change(old)
		if err != nil || e == old {
			return err
		}
		e.At = max(time.Now().UnixMicro(), old.At+1)
		if swapped, err := d.swap(ctx, key, inRedis, e, old.Home == "" && e.Home != ""); swapped || err != nil {
			return err
		}
	}
}

// List returns the fleet's profiles, as Redis has them.
func (d *Directory) List(ctx context.Context) (map[Key]Entry, error) {
	fields, err := d.fields(ctx)
	entries := map[Key]Entry{}
	for key, text := range fields {
		if e := decodeEntry(text); e.Home != "" {
			entries[key] = e
		}
	}
	return entries, err
}

func (d *Directory) fields(ctx context.Context) (map[Key]string, error) {
	all, err := d.client.HGetAll(ctx, d.key).Result()
	fields := map[Key]string{}
	for field, text := range all {
		if strings.Contains(field, "/") {
			fields[Key(field)] = text
		}
	}
	return fields, rediserr.ExplainAt(d.key, err)
}

// Sync brings Redis, this node's copy and its store into agreement. Only one goroutine may call it.
func (d *Directory) Sync(ctx context.Context) error {
	stamp, _, err := d.call(ctx, "stamp")
	if err != nil || stamp == d.stamp && time.Since(d.scanned) < rescanInterval {
		return err
	}
	fields, err := d.fields(ctx)
	if err != nil {
		return err
	}
	keys := slices.Concat(slices.Collect(maps.Keys(fields)), slices.Collect(maps.Keys(d.known)))
	if d.store != nil {
		keys = append(keys, d.store.Keys()...)
	}
	slices.Sort(keys)
	merged := map[Key]Entry{}
	for _, key := range slices.Compact(keys) {
		e := d.latest(key, fields[key])
		if e.Home == "" && time.Since(time.UnixMicro(e.At)) > deletionMemory {
			e = Entry{}
		} else {
			merged[key] = e
		}
		if e != decodeEntry(fields[key]) {
			// If another node got there first, the stamp has changed, and the next sync sees it.
			if _, err := d.swap(ctx, key, fields[key], e, false); err != nil {
				return err
			}
		}
	}
	if err := d.save(merged); err != nil {
		return err
	}
	d.stamp, d.scanned = stamp, time.Now()
	return nil
}

func (d *Directory) save(entries map[Key]Entry) error {
	if d.store != nil && !maps.Equal(entries, d.known) {
		data, _ := json.Marshal(directoryCopy{directoryVersion, entries}) // it holds only text and numbers
		if err := (whole.File{Path: d.file, Sync: true}).Write(bytes.NewReader(data)); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known = entries
	return nil
}
