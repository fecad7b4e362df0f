package jar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/seal"
)

// A label is a document's first line, after labelMark. A jar has none.
const (
	labelMark     = '#'
	maxLabelBytes = 512
)

// A Shelf keeps parked sessions as jars are kept, under the same limits and keys, but apart from them. It knows
// nothing of what they hold. Each has a label: a short line that is not sealed, and can be read without the rest.
type Shelf struct {
	sealer
	// labels returns those of a tenant's documents by name, and reads little else.
	labels func(ctx context.Context, tenant string) (map[string]string, error)
}

// NewShelf returns the one in Redis, or with no client the one under dataDir.
func NewShelf(dataDir string, client redis.UniversalClient, prefix string, keys seal.Keys) *Shelf {
	const kind = "parked session"
	if client == nil {
		store := &folderStore{filepath.Join(dataDir, "parked"), maxJars}
		return &Shelf{sealer{folderShelf{store}, keys, kind}, store.labels}
	}
	store := &redisStore{client, "{" + prefix + "}:parked:", maxJars, maxRedisBytes}
	return &Shelf{sealer{store, keys, kind}, store.labels}
}

// A folderShelf is empty if the node has no way to its folder. Each session with a name asks it, and those need no data folder.
type folderShelf struct{ *folderStore }

func (s folderShelf) load(ctx context.Context, id ID, known string) (record, error) {
	if _, err := os.Lstat(s.dir); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return record{}, nil
	}
	return s.folderStore.load(ctx, id, known)
}

// Get returns a document's label, and a function that opens the rest. With no such document, the error is [ErrNotFound].
func (s *Shelf) Get(ctx context.Context, id ID) (label []byte, open func() ([]byte, error), err error) {
	r, err := s.store.load(ctx, id, "")
	if err == nil && r.stamp == "" {
		err = ErrNotFound
	}
	label, content := cutLabel(r.document)
	return label, func() ([]byte, error) { return s.keys.OpenDocument(id.purposeAs(s.kind), content) }, err
}

// Put takes the place of any document of that name. The content is a JSON object with a version of 1.
func (s *Shelf) Put(ctx context.Context, id ID, label, content []byte) error {
	document := s.document(id, label, content)
	switch err := replace(ctx, s.store, id, func(record) ([]byte, error) { return document, nil }); {
	case errors.Is(err, errTooManyJars):
		return fmt.Errorf("%w: the tenant has %d parked sessions already; delete some", ErrFull, maxJars)
	case errors.Is(err, errTooLarge):
		return fmt.Errorf("%w: a tenant's parked sessions may take up %d MiB of Redis; delete some", ErrFull, maxRedisBytes>>20)
	default:
		return err
	}
}

// Delete removes a document if matches takes its label. Otherwise the error is [ErrNotFound].
func (s *Shelf) Delete(ctx context.Context, id ID, matches func(label []byte) bool) error {
	return replace(ctx, s.store, id, func(old record) ([]byte, error) {
		if old.stamp == "" || !matches(labelOf(old.document)) {
			return nil, ErrNotFound
		}
		return nil, nil
	})
}

// Labels returns a tenant's, by name.
func (s *Shelf) Labels(ctx context.Context, tenant string) (map[string]string, error) {
	return s.labels(ctx, tenant)
}

// Reseal is as [Jars.Reseal].
func (s *Shelf) Reseal(ctx context.Context, tenant string, tally *seal.Tally) {
	s.resealAll(ctx, tenant, tally)
}

func cutLabel(document []byte) (label, content []byte) {
	end := bytes.IndexByte(document[:min(len(document), maxLabelBytes)], '\n')
	if end < 0 || document[0] != labelMark {
		return nil, document
	}
	return document[1:end], document[end+1:]
}

func labelOf(document []byte) []byte {
	label, _ := cutLabel(document)
	return label
}
