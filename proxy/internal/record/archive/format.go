package archive

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
)

// The keys of format 1. They have only ids and times, since no key is sealed.
const (
	headKey       = "head"
	entryPrefix   = "entry/"   // and an id: an entry
	bodyPrefix    = "body/"    // and an id: the Record without its Summary, as deflated JSON
	runningPrefix = "running/" // and an id: a listing
	endedPrefix   = "ended/"   // and a place: a listing
)

// keyBytes is about what a store spends on a key, beyond its value, and sealBytes what a seal adds.
const keyBytes, sealBytes = 240, 64

// A size is how much room something takes.
type size struct {
	All  int64 `json:"all"`
	Near int64 `json:"near"` // the part that is not in a bucket
}

func (s size) plus(other size) size  { return size{s.All + other.All, s.Near + other.Near} }
func (s size) minus(other size) size { return size{max(s.All-other.All, 0), max(s.Near-other.Near, 0)} }
func (s size) over(n int64) size     { return size{s.All / n, s.Near / n} }
func (s size) fits(in size) bool     { return s.All <= in.All && s.Near <= in.Near }

// A place is a position in the list of records that have ended: the microsecond at which one was put there, or the next free one.
// So places go on rising if Redis loses its last writes.
type place int64

func (p place) time() time.Time { return time.UnixMicro(int64(p)) }
func (p place) key() string     { return endedPrefix + store.Stamp(p.time()) }

// placeOf is zero for the key of a running record.
func placeOf(key string) place {
	return place(store.Unstamp(strings.TrimPrefix(key, endedPrefix)).UnixMicro())
}

// The head is read and written by every commit, which puts the commits of a fleet in one order.
type head struct {
	Size size  `json:"size"`
	Last place `json:"last"`
	// Removed is the place up to which the list has been emptied.
	Removed place `json:"removed"`
}

// An entry is all of a record that a search or a removal needs.
type entry struct {
	Summary
	URLs    []string  `json:"urls,omitempty"` // of its timeline, each once
	SavedAt time.Time `json:"savedAt,omitzero"`
	// Pieces has those of each of its files.
	Pieces [][]*results.Ref `json:"pieces,omitempty"`
	// Lost marks an ending that another node gave it. Its own node may yet have the last word.
	Lost bool `json:"lost,omitzero"`
	// Deleted marks one that has nothing but its id, so that no late version brings it back.
	Deleted bool `json:"deleted,omitzero"`

	Place place `json:"place,omitzero"` // zero while it is running
	Size  size  `json:"size"`
}

func (e *entry) listKey() string {
	if e.State == Running {
		return runningPrefix + e.ID
	}
	return e.Place.key()
}

// isFinal reports whether no version from its node may take its place. A nil entry is one that is absent.
func (e *entry) isFinal() bool { return e != nil && e.State != Running && !e.Lost }

// A listing names an entry in one of the two lists.
type listing struct {
	ID string `json:"id"`
	// Bytes is about the length of the entry, so that a reader can bound a call.
	Bytes int    `json:"bytes"`
	Node  string `json:"node,omitzero"` // of one that is running
	// Replaces is the place that the record had before.
	Replaces place `json:"replaces,omitzero"`

	place place
}

// A packed record is ready for a commit.
type packed struct {
	entry
	body       []byte // nil for one that is deleted
	entryBytes int
}

var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(io.Discard, flate.BestSpeed) // the level is valid
	return w
}}

// pack makes the entry of a record, given the fields that a record lacks.
func (a *Archive) pack(r Record, e entry) (*packed, error) {
	e.Summary, e.URLs, e.Size = r.Summary, nil, size{}
	for _, note := range r.Timeline {
		if note.URL != "" && note.URL != r.URL {
			e.URLs = append(e.URLs, note.URL)
		}
	}
	slices.Sort(e.URLs)
	e.URLs = slices.Compact(e.URLs)
	spelt, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}

	var body bytes.Buffer
	if !e.Deleted {
		deflater := deflaters.Get().(*flate.Writer)
		defer deflaters.Put(deflater)
		deflater.Reset(&body)
		r.Summary = Summary{}
		if err := json.NewEncoder(deflater).Encode(r); err != nil {
			return nil, err
		}
		deflater.Close()
	}
	const rest = 100 // the listing, and the entry's place and size
	own := int64(len(spelt)+body.Len()+rest) + 3*a.perKey()
	e.Size = size{own, own}
	for _, ref := range slices.Concat(e.Pieces...) {
		e.Size = e.Size.plus(a.sizeOf(ref.Bytes, ref.InBucket))
	}
	return &packed{e, body.Bytes(), len(spelt)}, nil
}

func (a *Archive) perKey() int64 {
	if len(a.keys) > 0 {
		return keyBytes + sealBytes
	}
	return keyBytes
}

// sizeOf is that of a file, or a piece of one.
func (a *Archive) sizeOf(bytes int, inBucket bool) size {
	if inBucket {
		return size{All: int64(bytes)}
	}
	return size{int64(bytes) + a.perKey(), int64(bytes) + a.perKey()}
}

// unpack returns what it can of a record whose body is damaged or absent, and that says so.
func unpack(e *entry, body []byte) (r Record) {
	if json.NewDecoder(flate.NewReader(bytes.NewReader(body))).Decode(&r) != nil {
		r = bare(Record{}, "The rest of this record was lost or damaged in the store.")
	}
	r.Summary = e.Summary
	return r
}
