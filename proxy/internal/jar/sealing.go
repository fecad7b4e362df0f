package jar

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/browserpool/browserpool/internal/seal"
)

// sampledJars of each tenant show a node with no keys whether it needs one.
const sampledJars = 10

// purpose keeps a sealed jar from opening under another name or tenant.
func (id ID) purpose() string { return id.purposeAs("jar") }

func (id ID) purposeAs(kind string) string { return kind + " " + id.Name + " " + id.Tenant }

func (js *Jars) unseal(id ID, r record) (_ *contents, err error) {
	if r.document, err = js.keys.OpenDocument(id.purpose(), r.document); err != nil {
		return nil, err
	}
	return decode(r)
}

// Reseal brings a tenant's jars under the current key, and changes nothing in them.
func (js *Jars) Reseal(ctx context.Context, tenant string, tally *seal.Tally) {
	sealer{js.store, js.keys, "jar"}.resealAll(ctx, tenant, tally)
}

// A sealer seals one kind of document, all but its label.
type sealer struct {
	store Store
	keys  seal.Keys
	kind  string
}

func (s sealer) resealAll(ctx context.Context, tenant string, tally *seal.Tally) {
	names, err := s.store.names(ctx, tenant)
	tally.Note(0, err)
	if len(s.keys) == 0 {
		names = names[:min(len(names), sampledJars)]
	}
	for _, name := range names {
		if ctx.Err() != nil {
			return
		}
		if rewritten, err := s.reseal(ctx, ID{tenant, name}); err != nil {
			tally.Note(0, fmt.Errorf("the %s %q of the tenant %q: %w", s.kind, name, tenant, err))
		} else {
			tally.Note(rewritten, nil)
		}
	}
}

func (s sealer) reseal(ctx context.Context, id ID) (rewritten int, err error) {
	for {
		r, err := s.store.load(ctx, id, "")
		label, content := cutLabel(r.document)
		if err != nil || r.stamp == "" || seal.KeyOfDocument(content) == s.keys.Current() {
			return 0, err
		}
		if content, err = s.keys.OpenDocument(id.purposeAs(s.kind), content); err != nil {
			return 0, err
		}
		if _, err = s.store.swap(ctx, id, r.stamp, s.document(id, label, content)); !errors.Is(err, errOutdated) {
			return 1, err
		}
	}
}

func (s sealer) document(id ID, label, content []byte) []byte {
	content = s.keys.SealDocument(id.purposeAs(s.kind), content)
	if label == nil {
		return content
	}
	return slices.Concat([]byte{labelMark}, label, []byte{'\n'}, content)
}
