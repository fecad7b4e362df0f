package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/browserpool/browserpool/internal/wait"
)

func (b *bench) memory(ctx context.Context, _ string) error {
	rows, err := b.memoryRows(ctx, b.trivial())
	b.Rows = append(b.Rows, rows...)
	return err
}

// memoryRows measures what each session of a burst adds to a server that already has one. The burst's sessions connect
// at once, or a slow page would spread them out. The sides take turns at that, and wait for their memory to settle together.
func (b *bench) memoryRows(ctx context.Context, p page) ([]row, error) {
	sides := slices.DeleteFunc(slices.Clone(b.servers), func(s side) bool { return s.roots == nil })
	var turn sync.Mutex
	bytes := make([][2]float64, len(sides))
	err := together(len(sides), func(i int) error {
		var sessions crowd
		defer sessions.leave()
		for step, count := range []int{1, b.sessions} {
			turn.Lock()
			err := sessions.burst(ctx, sides[i], count, p)
			turn.Unlock()
			if err == nil {
				bytes[i][step], err = b.settledMemory(ctx, sides[i])
			}
			if err != nil {
				return fmt.Errorf("%s: %w", sides[i].name, err)
			}
		}
		// A session that its server has ended meanwhile would look cheap.
		for _, h := range sessions {
			if _, err := h.call(h.page, "Runtime.evaluate", fields{Expression: "1"}); err != nil {
				return fmt.Errorf("%s did not keep a session open; raise its time limit: %w", sides[i].name, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	values := map[string]float64{}
	for i, s := range sides {
		values[s.name] = (bytes[i][1] - bytes[i][0]) / float64(b.sessions) / megabyte
	}
	return []row{{Name: "memory", Title: "Memory for each session", Unit: "MB", Values: values}}, nil
}

// cpuShare is the proxy's part of the CPU time that it and its Chromes take under the load of "rate".
// It has a node of its own, since a Chrome that is replaced takes its CPU time along.
func (b *bench) cpuShare(ctx context.Context, _ string) error {
	n, err := b.startNode(ctx, "--retire-sessions=0")
	if err != nil {
		return err
	}
	defer n.stop()
	if _, err := visit(b.trivial().visit).client(ctx, n.side, 1, warmUp); err != nil {
		return err
	}
	_ = wait.Sleep(ctx, b.pause)
	spent := cpuFromNow(n.pid)
	_, loadErr := b.raw(ctx, "rate", []side{n.side})
	_ = wait.Sleep(ctx, b.pause)
	all, own, cpuErr := spent()
	if err := errors.Join(loadErr, cpuErr); err != nil {
		return err
	}
	b.addOwn("cpu", "The proxy's share of CPU at saturation", "%", 100*own/all)
	return nil
}

// A step is the proxy's own cost at one number of sessions.
type step struct {
	memory        float64 // resident bytes, with the sessions idle
	page, message float64 // CPU seconds for each
}

// scale measures the proxy alone, on a new node with room for the larger step.
func (b *bench) scale(ctx context.Context, _ string) error {
	n, err := b.startNode(ctx, fmt.Sprint("--capacity=", b.many))
	if err != nil {
		return err
	}
	defer n.stop()
	_ = wait.Sleep(ctx, 2*b.pause)
	idle, err := memoryOf(n.pid)
	if err != nil {
		return err
	}
	var sessions crowd
	defer sessions.leave()
	var steps [2]step
	for i, size := range []int{b.few, b.many} {
		if err = sessions.grow(ctx, n.side, size, b.trivial()); err == nil {
			steps[i], err = b.takeStep(ctx, n, sessions)
		}
		if err != nil {
			return fmt.Errorf("with %d sessions: %w", size, err)
		}
	}
	few, many := steps[0], steps[1]
	b.addOwn("own-memory", "The proxy's memory, idle", "MB", float64(idle.Rss)/megabyte)
	b.addOwn("own-memory-session", "The proxy's memory for each idle session", "KB", (many.memory-float64(idle.Rss))/float64(b.many)/kilobyte)
	b.addOwn("page-few", fmt.Sprintf("The proxy's CPU for a page, %d sessions", b.few), "µs", few.page*1e6)
	b.addOwn("page-many", fmt.Sprintf("The proxy's CPU for a page, %d sessions", b.many), "µs", many.page*1e6)
	b.addOwn("message-few", fmt.Sprintf("The proxy's CPU for a command, %d sessions", b.few), "µs", few.message*1e6)
	b.addOwn("message-many", fmt.Sprintf("The proxy's CPU for a command, %d sessions", b.many), "µs", many.message*1e6)
	return nil
}

func (b *bench) takeStep(ctx context.Context, n *node, sessions crowd) (s step, err error) {
	_ = wait.Sleep(ctx, 2*b.pause)
	memory, err := memoryOf(n.pid)
	if err != nil {
		return s, err
	}
	s.memory = float64(memory.Rss)

	// All sessions work at once, and share the same total at either step.
	cost := func(total int, work func(*held) error) (float64, error) {
		each := total / len(sessions)
		before, beforeErr := ownCPU(n.pid)
		err := together(len(sessions), func(i int) (err error) {
			for done := 0; done < each && err == nil; done++ {
				err = work(sessions[i])
			}
			return err
		})
		after, afterErr := ownCPU(n.pid)
		return (after - before) / float64(each*len(sessions)), errors.Join(beforeErr, err, afterErr)
	}
	s.message, err = cost(b.messages, func(h *held) error {
		_, err := h.call(h.page, "Runtime.evaluate", fields{Expression: "1"})
		return err
	})
	if err != nil {
		return s, err
	}
	s.page, err = cost(b.pages, func(h *held) error {
		target, session, err := h.openPage("")
		if err == nil {
			err = h.load(session, b.trivial())
		}
		if err == nil {
			_, err = h.call("", "Target.closeTarget", fields{TargetID: target})
		}
		return err
	})
	return s, err
}

func (b *bench) addOwn(name, title, unit string, value float64) {
	b.Rows = append(b.Rows, row{Name: name, Title: title, Unit: unit, Values: map[string]float64{poolSide: value}})
}
