package parking

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// storeTimeout bounds one use of the store.
const storeTimeout = 10 * time.Second

// errUnreadable is for a state that is there, and that asking again will not open.
var errUnreadable = errors.New("it cannot be read")

const outdated = "the session could not be saved at its end, so what it did after savedAt is lost"

// A label is the part of a stored state that is not sealed.
type label struct {
	Version   int       `json:"version"`
	SavedAt   time.Time `json:"savedAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	Tabs      int       `json:"tabs"`
	Gaps      int       `json:"gaps,omitempty"`
	// InUse says that its session was running when it was stored, and may still be.
	InUse bool `json:"inUse,omitempty"`
}

// readLabel returns the zero value for one that is damaged.
func readLabel(text []byte) (l label) {
	if json.Unmarshal(text, &l) != nil {
		return label{}
	}
	return l
}

func (l label) expired() bool { return !l.ExpiresAt.IsZero() && time.Now().After(l.ExpiresAt) }

// A store has the states of parked sessions.
type store struct{ shelf *jar.Shelf }

// load returns nil if nothing is parked under a name.
func (s store) load(ctx context.Context, key session.Key) (*state, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	text, open, err := s.shelf.Get(ctx, jar.ID(key))
	switch {
	case errors.Is(err, jar.ErrNotFound), err == nil && readLabel(text).expired():
		return nil, nil
	case err != nil:
		return nil, err
	}
	content, err := open()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	var saved state
	switch err := json.Unmarshal(content, &saved); {
	case saved.Version > formatVersion:
		return nil, fmt.Errorf("%w: it is stored in format %d, which this release does not know; upgrade this node", errUnreadable, saved.Version)
	case err != nil || saved.Version < 1: // err may quote a cookie
		return nil, fmt.Errorf("%w: its stored copy is damaged; discard it with DELETE /sessions/%s", errUnreadable, key.Name)
	}
	if readLabel(text).InUse && !saved.Blank && !slices.Contains(saved.Gaps, outdated) {
		saved.Gaps = append(saved.Gaps, outdated)
	}
	return &saved, nil
}

// lacks reports whether the store says that it has nothing under a name.
func (s store) lacks(ctx context.Context, key session.Key) bool {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, _, err := s.shelf.Get(ctx, jar.ID(key))
	return errors.Is(err, jar.ErrNotFound)
}

// save keeps a state for its option Park, from now.
func (s store) save(ctx context.Context, key session.Key, saved *state, inUse bool) error {
	lasts := saved.Options.Park
	if inUse {
		lasts += 2 * renewEvery
	}
	text, err := json.Marshal(label{formatVersion, saved.SavedAt, time.Now().Add(lasts).UTC(), len(saved.Tabs), len(saved.Gaps), inUse})
	if err != nil {
		return err
	}
	content, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return s.shelf.Put(ctx, jar.ID(key), text, content)
}

// discard reports whether there was a state that had not expired.
func (s store) discard(ctx context.Context, key session.Key) (found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err = s.shelf.Delete(ctx, jar.ID(key), func(text []byte) bool {
		found = !readLabel(text).expired()
		return true
	})
	if errors.Is(err, jar.ErrNotFound) {
		return false, nil
	}
	return found, err
}

// list returns the labels of a tenant's states by name, and removes those that have expired.
func (s store) list(ctx context.Context, tenant string) (map[string]label, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	texts, err := s.shelf.Labels(ctx, tenant)
	labels := map[string]label{}
	for name, text := range texts {
		if l := readLabel([]byte(text)); !l.expired() {
			labels[name] = l
		} else if ctx.Err() == nil { // what is left goes the next time
			_ = s.shelf.Delete(ctx, jar.ID{Tenant: tenant, Name: name}, func(now []byte) bool { return readLabel(now).expired() })
		}
	}
	return labels, err
}
