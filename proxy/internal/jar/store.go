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

func stampOf(document []byte) string {
	if document == nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(document))
}
