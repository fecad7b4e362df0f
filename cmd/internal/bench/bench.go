// Package bench measures CDP endpoints side by side.
//
// Endpoints take turns sample by sample, and the first place rotates, so that
// whatever else the machine does falls on all of them alike. Only one is under
// load at a time. A session that fails ends the run: no figure leaves one out.
package bench

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/browserpool/browserpool/internal/wait"
)

// Config says what to measure. Counts and Duration must be positive.
type Config struct {
	Endpoints []Endpoint
	Only      []string      // names of measurements; none means all
	Page      string        // what each session loads; it must have a title
	Samples   int           // of each measurement but the rate
	Pause     time.Duration // after sessions end, for the server to dispose of them and refill
	Clients   int           // at a time, for the rate
	Rounds    int           // of the rate
	Duration  time.Duration // of each round
	Progress  io.Writer     // where the bar is drawn
}

type run struct {
	Config
	bar *progressbar.ProgressBar
}

type measurement struct {
	name  string
	turns int // for each endpoint
	take  func(context.Context) ([]Row, error)
}

// Run takes the measurements. Its errors name an endpoint, never its URL, which may hold a token.
func Run(ctx context.Context, cfg Config) (Report, error) {
	r := &run{Config: cfg}
	chosen, err := r.choose()
	if err != nil {
		return Report{}, err
	}
	report, turns := Report{Version: reportVersion}, 0
	r.Endpoints = slices.Clone(cfg.Endpoints)
	for i := range r.Endpoints {
		e := &r.Endpoints[i]
		// The first session also pays for whatever the server starts on demand, and is not counted.
		if err = e.discover(ctx); err == nil {
			_, err = visit(ctx, *e, r.Page)
		}
		if err != nil {
			return Report{}, fmt.Errorf("%s: %w", e.Name, err)
		}
		report.Endpoints = append(report.Endpoints, e.Name)
	}
	for _, m := range chosen {
		turns += m.turns * len(r.Endpoints)
	}
	r.bar = progressbar.NewOptions(turns, progressbar.OptionSetWriter(cfg.Progress),
		progressbar.OptionSetPredictTime(false), progressbar.OptionThrottle(100*time.Millisecond))
	defer func() { _ = r.bar.Clear() }()
	for _, m := range chosen {
		r.bar.Describe(m.name)
		rows, err := m.take(ctx)
		if err != nil {
			return Report{}, fmt.Errorf("measure %s: %w", m.name, err)
		}
		report.Rows = append(report.Rows, rows...)
	}
	return report, nil
}

func (r *run) choose() ([]measurement, error) {
	var names []string
	var chosen []measurement
	for _, m := range []measurement{
		{"ready", r.Samples, r.ready},
		{"rate", r.Rounds, r.rate},
		{"round-trip", r.Samples, r.roundTrip},
		{"events", r.Samples, r.events},
		{"large", r.Samples, r.large},
	} {
		names = append(names, m.name)
		if len(r.Only) == 0 || slices.Contains(r.Only, m.name) {
			chosen = append(chosen, m)
		}
	}
	for _, name := range r.Only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no measurement %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// samples are figures by the name of their endpoint.
type samples map[string][]float64

// interleave gives each endpoint so many turns, and gathers the figures of each turn.
func (r *run) interleave(turns int, take func(Endpoint) ([]float64, error)) (samples, error) {
	all := samples{}
	for turn := range turns {
		for i := range r.Endpoints {
			e := r.Endpoints[(turn+i)%len(r.Endpoints)]
			figures, err := take(e)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.Name, err)
			}
			all[e.Name] = append(all[e.Name], figures...)
			_ = r.bar.Add(1)
		}
	}
	return all, nil
}

// quantile interpolates between the two nearest samples of each endpoint.
func (s samples) quantile(q float64) map[string]float64 {
	values := map[string]float64{}
	for name, figures := range s {
		slices.Sort(figures)
		rank, part := math.Modf(q * float64(len(figures)-1))
		below, above := figures[int(rank)], figures[min(int(rank)+1, len(figures)-1)]
		values[name] = below + part*(above-below)
	}
	return values
}

// rest leaves the end of ctx for the next session to report.
func (r *run) rest(ctx context.Context) { _ = wait.Sleep(ctx, r.Pause) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
