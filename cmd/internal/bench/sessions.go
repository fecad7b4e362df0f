package bench

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// visit is one session: connect, open a page, load url, read its title, leave.
// It returns how long the first two took.
func visit(ctx context.Context, e Endpoint, url string) (time.Duration, error) {
	start := time.Now()
	p, err := open(ctx, e)
	if err != nil {
		return 0, err
	}
	defer p.close()
	ready := time.Since(start)
	return ready, p.load(ctx, url)
}

func (r *run) ready(ctx context.Context) ([]Row, error) {
	all, err := r.interleave(r.Samples, func(e Endpoint) ([]float64, error) {
		r.rest(ctx)
		ready, err := visit(ctx, e, r.Page)
		return []float64{milliseconds(ready)}, err
	})
	return []Row{
		{Name: "ready", Title: "Connect to page ready, median", Unit: "ms", Values: all.quantile(0.5)},
		{Name: "ready-p99", Title: "Connect to page ready, p99", Unit: "ms", Values: all.quantile(0.99)},
	}, err
}

func (r *run) rate(ctx context.Context) ([]Row, error) {
	all, err := r.interleave(r.Rounds, func(e Endpoint) ([]float64, error) {
		r.rest(ctx)
		rate, err := r.saturate(ctx, e)
		return []float64{rate}, err
	})
	return []Row{{Name: "rate", Title: "Sessions a second", Unit: "/s", HigherIsBetter: true, Values: all.quantile(0.5)}}, err
}

// saturate returns sessions a second in a window during which every client is
// busy. The window opens late, to let a stock of warm pages run out and
// disposals begin. A session counts by the part of it that falls inside, or a
// slow server's figure would move in steps of a whole session for each client.
func (r *run) saturate(ctx context.Context, e Endpoint) (float64, error) {
	opens := time.Now().Add(r.Duration / 3)
	counts := make([]float64, r.Clients)
	clients, ctx := errgroup.WithContext(ctx)
	for i := range counts {
		clients.Go(func() error {
			for start := time.Since(opens); start < r.Duration; {
				if _, err := visit(ctx, e, r.Page); err != nil {
					return err
				}
				end := time.Since(opens)
				counts[i] += max(0, min(end, r.Duration)-max(start, 0)).Seconds() / (end - start).Seconds()
				start = end
			}
			return nil
		})
	}
	err := clients.Wait()
	var sessions float64
	for _, count := range counts {
		sessions += count
	}
	return sessions / r.Duration.Seconds(), err
}
