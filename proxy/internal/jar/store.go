package jar

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
)

const maxJars = 10_000 // of one tenant

var (
	errOutdated    = errors.New("the jar has changed")
	errTooLarge    = fmt.Errorf("%w: a tenant's jars may take up %d MiB of Redis; delete some", ErrFull, maxRedisBytes>>20)
	errTooManyJars = fmt.Errorf("%w: the tenant has %d jars already; delete some", ErrFull, maxJars)
)

// A Store keeps each jar as one document, and knows nothing of cookies.
type Store interface {
	// load leaves out the document if its stamp is the one known.
	load(ctx context.Context, id ID, known string) (record, error)
	// swap replaces the document that has the stamp old, or fails with errOutdated. A nil document deletes.
	swap(ctx context.Context, id ID, old string, document []byte) (record, error)
	names(ctx context.Context, tenant string) ([]string, error)
	// listen tells of other processes' swaps, as far as it can, until ctx ends.
	listen(ctx context.Context, changed func(ID))
}

// A record is a jar as stored.
type record struct {
	// origin is made with a tenant's first jar, and outlasts them all. When it changes, the store has
	// lost its data, which must not be taken for a deletion.
	origin   string
	stamp    string // empty if there is no such jar
	document []byte
}

// stampOf is a digest, and then the document's label if it has one.
func stampOf(document []byte) string {
	if document == nil {
		return ""
	}
	return fmt.Sprintf("%x%s", sha256.Sum256(document), labelOf(document))
}

// replace stores what next makes of a document, and starts again if another writer comes between. Nil deletes it.
func replace(ctx context.Context, store Store, id ID, next func(old record) ([]byte, error)) error {
	for {
		old, err := store.load(ctx, id, "")
		if err != nil {
			return err
		}
		document, err := next(old)
		if err != nil {
			return err
		}
		if _, err = store.swap(ctx, id, old.stamp, document); !errors.Is(err, errOutdated) {
			return err
		}
	}
}
