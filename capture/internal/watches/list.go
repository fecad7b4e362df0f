package watches

import (
	"context"

	"github.com/browserpool/browserpool/internal/store"
)

// List returns a tenant's watches, newest first, from the one that follows the id after.
func (w *Watches) List(ctx context.Context, tenant, after string, limit int) ([]Watch, error) {
	r := store.Range{Prefix: watchKey(tenant, ""), Limit: limit, Reverse: true}
	if after != "" {
		r.After = r.Prefix + after
	}
	records, err := store.List[record](ctx, w.cfg.Store, r)
	views := make([]Watch, len(records))
	for i := range records {
		views[i] = records[i].view()
	}
	return views, err
}
