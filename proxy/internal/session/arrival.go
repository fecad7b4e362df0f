package session

import "context"

type arrivalKey struct{}

// WithArrival has note told of each session that is asked for with the context, before it waits.
// That is how a caller who gave no name learns the one under which it is queued.
func WithArrival(ctx context.Context, note func(Key)) context.Context {
	return context.WithValue(ctx, arrivalKey{}, note)
}

func noteArrival(ctx context.Context, key Key) {
	if note, ok := ctx.Value(arrivalKey{}).(func(Key)); ok {
		note(key)
	}
}
