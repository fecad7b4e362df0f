package script

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/browserpool/browserpool/capture/internal/driver"
	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// maxResultBytes bounds what all the steps of one run may return.
const maxResultBytes = 128 << 20

// A failure is why a step failed.
type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	step    string // the innermost one, once that is known
}

func fail(code fault.Code, format string, args ...any) *failure {
	return failureOf(code.Errorf(format, args...))
}

func firstOf(a, b *failure) *failure { return cmp.Or(a, b) }

// Progress is told as each step begins, with how many of the script's own are done: a loop or a branch counts as one. It must not block.
type Progress func(done, total int, doing string)

// A runner is one run of a script.
type runner struct {
	script   *Script
	turn     *proxy.Turn
	outputs  map[string]json.RawMessage
	progress Progress // may be nil

	deadline time.Time
	alarm    *time.Timer // nil if there is no limit

	depth       int // of blocks that the current step is inside, the script included
	loops       int // that the current step is inside
	loopedSteps int
	bytes       int
	halted      bool // no further step can run, whatever on_error says
	closed      bool // by the close action
}

// Run waits for the session that options name, or for a new one, and runs s in it.
// options.Timeout limits the script, not the session; zero is no limit.
// A step's failure is in the report. The error is for a script that did not
// start, as from [proxy.Server.Open], or whose caller left.
func Run(ctx context.Context, server *proxy.Server, options proxy.Options, s *Script, progress Progress) (*Report, error) {
	r := &runner{script: s, outputs: map[string]json.RawMessage{}, progress: progress}
	limit := options.Timeout
	if options.Timeout = 0; options.Name != "" || s.NeedsBrowser() {
		var err error
		if r.turn, err = server.TakeTurn(ctx, options); err != nil {
			return nil, err
		}
		defer r.turn.Close()
	} else if err := server.Check(options); err != nil {
		return nil, err
	}
	began := time.Now()
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if limit > 0 {
		r.deadline, r.alarm = began.Add(limit), time.AfterFunc(limit, func() {
			cancel(fault.Timeout.Errorf("the script was not done within %s; raise the timeout option or --capture-timeout, or split it and use ?session=NAME", limit))
		})
		defer r.alarm.Stop()
	}
	results, failed := r.block(running, s.steps)
	if failed != nil && r.turn != nil {
		marking, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.MarkTimeout)
		defer cancel()
		r.turn.MarkFailed(marking, failed.step+" failed with "+failed.Code) // its message may quote the page or the script
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	report := &Report{
		Name: s.Name, Success: failed == nil, StepsExecuted: len(results), StepsTotal: len(s.steps),
		Duration: secondsSince(began), StepResults: results, Outputs: r.outputs,
		Kept: r.turn != nil && r.turn.Kept() && !r.closed,
	}
	if r.turn != nil {
		report.Record = r.turn.RecordURL()
	}
	if failed != nil {
		report.Error, report.Code = failed.step+": "+failed.Message, failed.Code
	}
	return report, nil
}

// NeedsBrowser is false for a lone ping or sleep, which without a session takes no token.
func (s *Script) NeedsBrowser() bool { return !s.lone || !s.steps[0].action.is(standsAlone) }

// block returns the first failure among steps.
func (r *runner) block(ctx context.Context, steps []step) ([]StepResult, *failure) {
	results := []StepResult{}
	var first *failure
	r.depth++
	defer func() { r.depth-- }()
	for i := 0; i < len(steps) && !r.stopped(first); i++ {
		s, began := steps[i], time.Now()
		if r.depth == 1 && r.progress != nil {
			r.progress(i, len(steps), s.String())
		}
		reply, failed := r.step(ctx, s)
		if failed != nil {
			reply.Error, reply.Code = failed.Message, failed.Code
			if failed.step != "" {
				reply.Error = failed.step + ": " + failed.Message
			}
			failed.step = cmp.Or(failed.step, s.String())
		}
		reply.Success, reply.Timestamp = failed == nil, driver.Timestamp(time.Now())
		results, first = append(results, StepResult{i + 1, s.name, secondsSince(began), reply}), firstOf(first, failed)
	}
	return results, first
}

func (r *runner) stopped(failed *failure) bool {
	return r.halted || failed != nil && r.script.OnError == "stop"
}

func (r *runner) step(ctx context.Context, s step) (reply Reply, failed *failure) {
	if r.loops > 0 {
		if r.loopedSteps++; r.loopedSteps > maxSteps {
			r.halted = true
			return reply, fail(fault.ScriptLimit, "loops have run %d steps, which is all that they may; split the script, and use ?session=NAME", maxSteps)
		}
	}
	switch s.name {
	case controlIf:
		reply.Data, failed = r.branch(ctx, s)
		return reply, failed
	case controlRepeat, controlWhile:
		reply.Data, failed = r.loop(ctx, s)
		return reply, failed
	}
	if s.name == actionEndHandoff && r.alarm != nil && r.alarm.Stop() {
		defer func(began time.Time) { r.extend(time.Since(began)) }(time.Now())
	}
	got := r.call(ctx, call{Action: s.name, Output: s.outputID != "" && s.action.is(outputsFile)}, s.params)
	if got.Failure != nil {
		return reply, got.Failure
	}
	if r.bytes += len(got.Data) + len(got.Content); r.bytes > maxResultBytes {
		r.halted = true
		return reply, fail(fault.ScriptLimit, "the steps have returned more than %d MiB; return less, or split the script", maxResultBytes>>20)
	}
	reply.Data, reply.Content = got.Data, got.Content
	switch {
	case s.outputID == "":
	case s.action.is(outputsFile):
		r.outputs[s.outputID], _ = json.Marshal(got.Content) // a string always encodes
		reply.Content = ""
	default:
		r.outputs[s.outputID] = got.Data
	}
	if handoff, ok := s.params.(*driver.BeginHandoffParams); ok && r.alarm != nil {
		r.extend(driver.Seconds(handoff.Timeout))
	}
	if s.name == actionClose {
		r.turn.End(ctx)
		r.closed = true
	}
	return reply, nil
}

// extend gives the script more time, since a person's is not its own.
func (r *runner) extend(by time.Duration) {
	r.deadline = r.deadline.Add(by)
	r.alarm.Reset(time.Until(r.deadline))
}

// call has the session's driver carry out an action or a probe.
func (r *runner) call(ctx context.Context, c call, params any) (got answer) {
	if r.closed {
		r.halted = true
		return answer{Failure: fail(fault.SessionEnded, "an earlier step closed the session; make close the last step")}
	}
	if err := ctx.Err(); err != nil { // a connection would still send the call
		return answer{Failure: r.halt(ctx, err)}
	}
	c.Params, _ = json.Marshal(params) // they are text and finite numbers
	var err error
	if r.turn == nil {
		got, err = c.run(ctx, nil, nil), ctx.Err()
	} else {
		c.Kept = r.turn.Kept()
		err = r.turn.Call(ctx, c, &got)
	}
	if err != nil {
		got.Failure = r.halt(ctx, err)
	}
	return got
}

// halt words an error after which the session cannot be used.
func (r *runner) halt(ctx context.Context, err error) *failure {
	r.halted = true
	return failureOf(cmp.Or(context.Cause(ctx), err))
}

func secondsSince(t time.Time) float64 { return float64(time.Since(t).Milliseconds()) / 1000 }
