package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// halfLoadTurns is how many turns a side's arrivals are spread over.
	halfLoadTurns = 3
	// A side has been idle before its turn. So one arrival for each leadShare of the turn comes first, and is reported apart.
	leadShare = 4
)

// halfLoad measures "ready" while sessions arrive at random, at half of each side's own top rate.
func (b *bench) halfLoad(ctx context.Context, _ string) error {
	compared, one := b.without(freshSide), visit(b.trivial().visit)
	if err := compared.warm(ctx, one.client); err != nil {
		return err
	}
	rates, err := compared.rates(ctx, one.client)
	if err != nil {
		return err
	}
	random := map[string]*rand.Rand{}
	for name := range rates {
		rates[name] /= 2
		random[name] = rand.New(rand.NewPCG(1, 1)) // Every side meets the same bursts.
	}
	each := (b.arrivals + halfLoadTurns - 1) / halfLoadTurns
	lead := (each + leadShare - 1) / leadShare
	all, err := compared.interleave(ctx, halfLoadTurns, func(ctx context.Context, s side, _ int, _ time.Duration) ([]session, error) {
		return one.arrive(ctx, s, lead+each, func() float64 { return random[s.name].ExpFloat64() / rates[s.name] })
	}, 0, 0)
	if err != nil {
		return err
	}
	onset := all.cut(lead).each(session.wait)
	waits := all.each(session.wait)
	b.Rows = append(b.Rows,
		row{Name: "half-load", Title: "Half load: arrivals a second", Unit: "/s", HigherIsBetter: true, Values: rates},
		row{Name: "half-load-ready", Title: "Ready under half load, median", Unit: "ms", Values: quantiles(waits, 0.5)},
		row{Name: "half-load-ready-p99", Title: fmt.Sprint("Ready under half load, p99 of ", each*halfLoadTurns), Unit: "ms", Values: quantiles(waits, 0.99)},
		row{Name: "half-load-onset", Title: "The slowest as that load meets an idle server", Unit: "ms", Values: quantiles(onset, 1)})
	return nil
}

// cut takes the first sessions of each turn out, and returns them.
func (b batches) cut(count int) batches {
	first := batches{}
	for name, turns := range b {
		for i, sessions := range turns {
			first[name], turns[i] = append(first[name], sessions[:count]), sessions[count:]
		}
	}
	return first
}

// arrive starts count sessions, gap seconds apart, whether or not the earlier ones have ended.
// A session starts when it was due, so a stall of the machine is counted too.
func (v visit) arrive(ctx context.Context, s side, count int, gap func() float64) ([]session, error) {
	began := time.Now()
	now := func() float64 { return time.Since(began).Seconds() * 1000 }
	sessions := make([]session, count)
	running, ctx := errgroup.WithContext(ctx)
	var due float64
	for i := range sessions {
		due += gap() * 1000
		_ = wait.Sleep(ctx, time.Duration((due-now())*float64(time.Millisecond))) // Once ctx has ended, the visits fail.
		one := &sessions[i]
		one.Start = due
		running.Go(func() error {
			defer func() { one.End = now() }()
			return v(ctx, s, func() { one.Ready = now() })
		})
	}
	return sessions, running.Wait()
}
