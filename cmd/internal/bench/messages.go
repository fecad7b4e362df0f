package bench

import (
	"context"
	"fmt"

	"github.com/chromedp/cdproto/runtime"
)

// The size of one turn of each measurement.
const (
	commandsEachTurn = 100
	eventsEachTurn   = 2000
	largeBytes       = 10_000_000
)

func (r *run) roundTrip(ctx context.Context) ([]Row, error) {
	all, err := r.onOpenPages(ctx, nil, func(p *page) ([]float64, error) {
		times := make([]float64, commandsEachTurn)
		for i := range times {
			if _, err := p.evaluate(ctx, `""`, nil); err != nil {
				return nil, err
			}
			times[i] = milliseconds(p.took)
		}
		return times, nil
	})
	return []Row{{Name: "round-trip", Title: "Round trip of a command", Unit: "ms", Values: all.quantile(0.5)}}, err
}

func (r *run) events(ctx context.Context) ([]Row, error) {
	bind := func(p *page) error {
		if err := p.Call(ctx, runtime.CommandEnable, nil, nil); err != nil {
			return err
		}
		return p.Call(ctx, runtime.CommandAddBinding, runtime.AddBindingParams{Name: "emit"}, nil)
	}
	all, err := r.onOpenPages(ctx, bind, func(p *page) ([]float64, error) {
		_, err := p.evaluate(ctx, fmt.Sprintf(`for (let i = 0; i < %d; i++) emit("event")`, eventsEachTurn), nil)
		if events := p.events.Swap(0); err == nil && events != eventsEachTurn {
			err = fmt.Errorf("%d events arrived of %d", events, eventsEachTurn)
		}
		return []float64{eventsEachTurn / p.took.Seconds()}, err
	})
	return []Row{{Name: "events", Title: "Events a second", Unit: "/s", HigherIsBetter: true, Values: all.quantile(0.5)}}, err
}

func (r *run) large(ctx context.Context) ([]Row, error) {
	fill := func(p *page) error {
		_, err := p.evaluate(ctx, fmt.Sprintf(`var large = "x".repeat(%d)`, largeBytes), nil)
		return err
	}
	all, err := r.onOpenPages(ctx, fill, func(p *page) ([]float64, error) {
		value, err := p.evaluate(ctx, "large", nil)
		if err == nil && len(value) < largeBytes {
			err = fmt.Errorf("%d bytes arrived of %d", len(value), largeBytes)
		}
		return []float64{milliseconds(p.took)}, err
	})
	return []Row{{Name: "large", Title: "A 10 MB reply", Unit: "ms", Values: all.quantile(0.5)}}, err
}

// onOpenPages keeps a page open on every endpoint while they take turns. Each
// is prepared, unless prepare is nil, and has one turn that does not count.
func (r *run) onOpenPages(ctx context.Context, prepare func(*page) error, take func(*page) ([]float64, error)) (samples, error) {
	pages := map[string]*page{}
	for _, e := range r.Endpoints {
		p, err := open(ctx, e)
		if err == nil {
			defer p.close()
		}
		if err == nil && prepare != nil {
			err = prepare(p)
		}
		if err == nil {
			_, err = take(p)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e.Name, err)
		}
		pages[e.Name] = p
	}
	r.rest(ctx)
	return r.interleave(r.Samples, func(e Endpoint) ([]float64, error) { return take(pages[e.Name]) })
}
