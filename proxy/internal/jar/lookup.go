package jar

import "context"

// Names lists a tenant's jars without reading them.
func (js *Jars) Names(ctx context.Context, tenant string) ([]string, error) {
	return js.store.names(ctx, tenant)
}

// Describe returns one jar's summary, or [ErrNotFound].
func (js *Jars) Describe(ctx context.Context, id ID) (Summary, error) {
	r, err := js.store.load(ctx, id, "")
	if err == nil && r.stamp == "" {
		err = ErrNotFound
	}
	if err != nil {
		return Summary{}, err
	}
	c, err := js.unseal(id, r)
	if err != nil {
		return Summary{}, err
	}
	return c.summary(id.Name), nil
}
