package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/wait"
)

// warmUp lets a stock client's code be compiled, and its caches fill, before any sample.
const warmUp = 300 * time.Millisecond

// raw has "browserpool bench" take one measurement.
func (b *bench) raw(ctx context.Context, name string, sides []side) ([]row, error) {
	cmd := exec.CommandContext(ctx, b.binary, "bench", "--json", "--only="+name, "--page="+b.page,
		fmt.Sprint("--samples=", b.samples), fmt.Sprint("--pause=", b.pause), fmt.Sprint("--clients=", b.clients),
		fmt.Sprint("--rounds=", b.rounds), fmt.Sprint("--duration=", b.roundLength))
	for _, s := range sides {
		if s.shared() {
			cmd.Args = append(cmd.Args, "--bare="+s.name)
		}
	}
	for _, s := range sides {
		cmd.Args = append(cmd.Args, s.name+"="+s.url)
	}
	cmd.Env, cmd.Stderr = environment(), os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	var printed report
	err = json.Unmarshal(output, &printed)
	return printed.Rows, err
}

// onePage leaves out the new Chrome for each session: once open, it is a bare Chrome.
func (b *bench) onePage(ctx context.Context, name string) error {
	rows, err := b.raw(ctx, name, b.without(freshSide).servers)
	b.Rows = append(b.Rows, rows...)
	return err
}

// everyClient measures "ready" or "rate".
func (b *bench) everyClient(ctx context.Context, name string) error {
	for _, with := range b.with {
		rows, err := b.oneClient(ctx, name, with)
		if err != nil {
			return fmt.Errorf("with %s: %w", with, err)
		}
		b.addRows(rows, with, with)
	}
	return nil
}

// addRows adds one client's rows to the report.
func (r *report) addRows(rows []row, name, title string) {
	for _, one := range rows {
		one.Name, one.Title = one.Name+"/"+name, one.Title+" ("+title+")"
		r.Rows = append(r.Rows, one)
	}
}

// oneClient gives the stock clients the method that "browserpool bench" has for raw CDP.
func (b *bench) oneClient(ctx context.Context, name, with string) ([]row, error) {
	if with == "raw" {
		return b.raw(ctx, name, b.servers)
	}
	run, stop, err := b.startClient(ctx, with)
	if err != nil {
		return nil, err
	}
	defer stop()
	return b.sessionRows(ctx, name, run)
}

// sessionRows measures "ready" or "rate" with one client.
func (b *bench) sessionRows(ctx context.Context, name string, run client) ([]row, error) {
	if err := b.warm(ctx, run); err != nil {
		return nil, err
	}
	if name == "ready" {
		batches, err := b.interleave(ctx, b.samples, run, 1, 0)
		all := batches.each(session.wait)
		return []row{
			{Name: "ready", Title: "Connect to page ready, median", Unit: "ms", Values: quantiles(all, 0.5)},
			{Name: "ready-p99", Title: "Connect to page ready, p99", Unit: "ms", Values: quantiles(all, 0.99)},
		}, err
	}
	rates, err := b.rates(ctx, run)
	return []row{{Name: "rate", Title: "Sessions a second", Unit: "/s", HigherIsBetter: true, Values: rates}}, err
}

// warm also fills the shared cache.
func (b *bench) warm(ctx context.Context, run client) error {
	for _, s := range b.servers {
		if _, err := run(ctx, s, 1, warmUp); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// oneAtATime takes the samples of a visit, each on an idle machine.
func (b *bench) oneAtATime(ctx context.Context, one visit) (batches, error) {
	if err := b.warm(ctx, one.client); err != nil {
		return nil, err
	}
	return b.interleave(ctx, b.samples, one.client, 1, 0)
}

// rates returns each side's median of sessions a second.
func (b *bench) rates(ctx context.Context, run client) (map[string]float64, error) {
	length, score := b.window()
	all, err := b.interleave(ctx, b.rounds, run, b.clients, length)
	return quantiles(all.sums(score), 0.5), err
}

// window returns a round's length, and a session's share of its rate: the part of it that comes after the load is steady.
func (b *bench) window() (length time.Duration, score func(session) float64) {
	lead := b.roundLength / 3
	opens, closes := lead.Seconds()*1000, (lead+b.roundLength).Seconds()*1000
	return lead + b.roundLength, func(one session) float64 {
		return max(0, min(one.End, closes)-max(one.Start, opens)) / (one.End - one.Start) / b.roundLength.Seconds()
	}
}

// batches are the sessions of each turn, by side.
type batches map[string][][]session

// each returns a figure for every session.
func (b batches) each(score func(session) float64) map[string][]float64 {
	all := map[string][]float64{}
	for name, turns := range b {
		for _, one := range slices.Concat(turns...) {
			all[name] = append(all[name], score(one))
		}
	}
	return all
}

// sums returns a figure for every turn.
func (b batches) sums(score func(session) float64) map[string][]float64 {
	all := map[string][]float64{}
	for name, turns := range b {
		all[name] = make([]float64, len(turns))
		for i, sessions := range turns {
			for _, one := range sessions {
				all[name][i] += score(one)
			}
		}
	}
	return all
}

// interleave gives each side so many turns, in rotating order.
func (b *bench) interleave(ctx context.Context, turns int, run client, atOnce int, length time.Duration) (batches, error) {
	all := batches{}
	for turn := range turns {
		for i := range b.servers {
			s := b.servers[(turn+i)%len(b.servers)]
			_ = wait.Sleep(ctx, b.pause)
			sessions, err := run(ctx, s, atOnce, length)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s.name, err)
			}
			all[s.name] = append(all[s.name], sessions)
		}
	}
	return all, nil
}

func quantiles(all map[string][]float64, q float64) map[string]float64 {
	values := map[string]float64{}
	for name, figures := range all {
		slices.Sort(figures)
		rank, part := math.Modf(q * float64(len(figures)-1))
		below, above := figures[int(rank)], figures[min(int(rank)+1, len(figures)-1)]
		values[name] = below + part*(above-below)
	}
	return values
}
