// Package contain keeps a panic in the work for one session or job from ending the node.
//
// Every panic that it recovers is counted, and none is logged twice. A panic's own
// text may quote a page or a secret, so only the runtime's is ever shown.
package contain

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"runtime/debug"
	"sync/atomic"
)

var recovered atomic.Uint64

// Count returns how many panics this process has recovered.
func Count() uint64 { return recovered.Load() }

// A Panic is one that was recovered.
type Panic struct {
	Value any
	Stack []byte

	logged atomic.Bool
}

func newPanic(value any) *Panic {
	recovered.Add(1)
	return &Panic{Value: value, Stack: debug.Stack()}
}

func (p *Panic) Error() string {
	if fault, ok := p.Value.(runtime.Error); ok {
		return "panic: " + fault.Error()
	}
	return fmt.Sprintf("panic with a value of type %T", p.Value)
}

// Call returns f's error, or a [*Panic] if f panics. The caller must [Report] that.
func Call(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = newPanic(value)
		}
	}()
	return f()
}

// Report says whether err is a panic, and logs it unless that has been done.
func Report(log *slog.Logger, err error) bool {
	p, ok := errors.AsType[*Panic](err)
	if ok && !p.logged.Swap(true) {
		log.Error("panic contained", "error", p.Error(), "stack", string(p.Stack))
	}
	return ok
}

// Run is Call and Report.
func Run(log *slog.Logger, f func() error) error {
	err := Call(f)
	if err != nil {
		Report(log, err)
	}
	return err
}

// Handler logs and counts next's panics. The request is then cut off, since part of an answer may have gone out.
func Handler(log *slog.Logger, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			value := recover()
			if value == nil {
				return
			}
			if err, _ := value.(error); !errors.Is(err, http.ErrAbortHandler) {
				Report(log, newPanic(value))
			}
			panic(http.ErrAbortHandler)
		}()
		next(w, r)
	}
}

// A Guard stands for whatever a panic in some work is to cost.
type Guard struct {
	Log *slog.Logger
	// End, if set, is called after a panic. It must not block.
	End func()
}

// Do runs f, and returns a [*Panic] if that panics.
func (g Guard) Do(f func()) error {
	err := Run(g.Log, func() error { f(); return nil })
	if err != nil && g.End != nil {
		g.End()
	}
	return err
}

// Func returns f under the guard, for a goroutine or a callback.
func (g Guard) Func(f func()) func() {
	return func() { _ = g.Do(f) } // Do has dealt with it
}
