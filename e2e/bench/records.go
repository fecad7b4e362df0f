package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/wait"
)

// recordLevels are the values of --record that are compared with the first. The second shows what noise alone can do.
var recordLevels = []struct{ name, flag string }{{"off", "off"}, {"off again", "off"}, {"default", "timeline"}, {"logs", "logs"}, {"video", "video"}}

// records measures the session rate and the CPU time of a session at each level of recording, on a node for each.
func (b *bench) records(ctx context.Context, _ string) error {
	var nodes []*node
	for _, level := range recordLevels {
		dir, err := os.MkdirTemp(b.dir, "data")
		if err != nil {
			return err
		}
		n, err := b.startNode(ctx, "--record="+level.flag, "--retire-sessions=0", "--data-dir="+dir)
		if err != nil {
			return err
		}
		defer n.stop()
		n.name, nodes = level.name, append(nodes, n)
	}
	for _, with := range b.with {
		if err := b.recordsWith(ctx, with, nodes); err != nil {
			return fmt.Errorf("with %s: %w", with, err)
		}
	}
	return nil
}

func (b *bench) recordsWith(ctx context.Context, with string, nodes []*node) error {
	run, stop, err := b.startClient(ctx, with)
	if err != nil {
		return err
	}
	defer stop()
	rates, costs, ownCosts := make([][]float64, len(nodes)), make([][]float64, len(nodes)), make([][]float64, len(nodes))
	for round := -1; round < b.rounds; round++ { // the first warms up
		for turn := range nodes {
			// The order rotates, and its stride changes, so that no node always follows the same one. That needs a prime number of them.
			i := (round + 1 + turn*(1+(round+1)%(len(nodes)-1))) % len(nodes)
			r, err := b.recordedRound(ctx, run, nodes[i])
			if err != nil {
				return fmt.Errorf("%s: %w", nodes[i].name, err)
			}
			if round >= 0 {
				rates[i], costs[i], ownCosts[i] = append(rates[i], r.rate), append(costs[i], r.cost), append(ownCosts[i], r.ownCost)
			}
		}
	}
	for _, figure := range []struct {
		name, title, unit string
		rounds            [][]float64
	}{
		{"records-rate", "Sessions a second", "/s", rates},
		{"records-cpu", "CPU for a session", "ms", costs},
		{"records-own-cpu", "The proxy's part of that", "ms", ownCosts},
	} {
		for i, n := range nodes {
			r := row{Name: figure.name + "/" + with + "/" + n.name, Title: fmt.Sprintf("%s (%s), %s", figure.title, with, n.name), HigherIsBetter: figure.unit == "/s"}
			if i == 0 {
				r.Unit, r.Values = figure.unit, quantiles(map[string][]float64{poolSide: slices.Clone(figure.rounds[0])}, 0.5)
			} else {
				ratio, spread := pairedRatio(figure.rounds[i], figure.rounds[0])
				r.Unit, r.Values, r.Spread = "% of off", map[string]float64{poolSide: 100 * ratio}, 100*spread
			}
			b.Rows = append(b.Rows, r)
		}
	}
	return nil
}

// A recorded is the outcome of one round on one node.
type recorded struct {
	rate float64 // sessions a second
	// Milliseconds of CPU for each session, with all that follows its end: of the node with its Chromes, and alone.
	cost, ownCost float64
}

func (b *bench) recordedRound(ctx context.Context, run client, n *node) (recorded, error) {
	spent := cpuFromNow(n.pid)
	length, score := b.window()
	sessions, err := run(ctx, n.side, b.clients, length)
	if err != nil {
		return recorded{}, err
	}
	err = poll(ctx, 10*time.Millisecond, func() error {
		var status struct{ Sessions struct{ Active int } }
		if err := getJSON(n.address, "/status", &status); err != nil || status.Sessions.Active == 0 {
			return err
		}
		return errors.New("sessions do not end")
	})
	_ = wait.Sleep(ctx, b.pause)
	all, own, cpuErr := spent()
	r := recorded{cost: 1000 * all / float64(len(sessions)), ownCost: 1000 * own / float64(len(sessions))}
	for _, one := range sessions {
		r.rate += score(one)
	}
	return r, errors.Join(err, cpuErr)
}

// pairedRatio returns the geometric mean of the rounds' ratios, and half the width of its 95% confidence interval.
// With one round that is as wide as the ratio.
func pairedRatio(of, over []float64) (ratio, spread float64) {
	var sum, squares float64
	for i := range of {
		logarithm := math.Log(of[i] / over[i])
		sum, squares = sum+logarithm, squares+logarithm*logarithm
	}
	n := float64(len(of))
	if ratio = math.Exp(sum / n); n < 2 {
		return ratio, ratio
	}
	free := n - 1
	student := 1.96 + 2.37/free + 2.82/(free*free) + 5.56/(free*free*free) // the quantile, to within 3%
	return ratio, ratio * student * math.Sqrt(max(squares-sum*sum/n, 0)/free/n)
}

// withRawCDP is a session that enables no domain.
func (b *bench) withRawCDP(ctx context.Context, s side, atOnce int, length time.Duration) ([]session, error) {
	return repeat(atOnce, length, func(func()) error {
		var one crowd
		defer one.leave()
		return one.grow(ctx, s, 1, b.trivial())
	})
}
