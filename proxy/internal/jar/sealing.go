package jar

import (
	"context"
	"errors"
	"fmt"

	"github.com/browserpool/browserpool/internal/seal"
)

// sampledJars of each tenant show a node with no keys whether it needs one.
const sampledJars = 10

// purpose keeps a sealed jar from opening under another name or tenant.
func (id ID) purpose() string { return "jar " + id.Name + " " + id.Tenant }

func (js *Jars) unseal(id ID, r record) (_ *contents, err error) {
	if r.document, err = js.keys.OpenDocument(id.purpose(), r.document); err != nil {
		return nil, err
	}
	return decode(r)
}

// Reseal brings a tenant's jars under the current key, and changes nothing in them.
func (js *Jars) Reseal(ctx context.Context, tenant string, tally *seal.Tally) {
	names, err := js.store.names(ctx, tenant)
	tally.Note(0, err)
	if len(js.keys) == 0 {
		names = names[:min(len(names), sampledJars)]
	}
	for _, name := range names {
		if ctx.Err() != nil {
			return
		}
		if rewritten, err := js.reseal(ctx, ID{tenant, name}); err != nil {
			tally.Note(0, fmt.Errorf("the jar %q of the tenant %q: %w", name, tenant, err))
		} else {
			tally.Note(rewritten, nil)
		}
	}
}

func (js *Jars) reseal(ctx context.Context, id ID) (rewritten int, err error) {
	for {
		r, err := js.store.load(ctx, id, "")
		if err != nil || r.stamp == "" || seal.KeyOfDocument(r.document) == js.keys.Current() {
			return 0, err
		}
		document, err := js.keys.OpenDocument(id.purpose(), r.document)
		if err != nil {
			return 0, err
		}
		if _, err = js.store.swap(ctx, id, r.stamp, js.keys.SealDocument(id.purpose(), document)); !errors.Is(err, errOutdated) {
			return 1, err
		}
	}
}
