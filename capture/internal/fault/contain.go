package fault

import (
	"errors"
	"log/slog"

	"github.com/browserpool/browserpool/internal/contain"
)

// Contain returns the error of a piece of background work. If that panics, it logs the stack and returns a [*contain.Panic].
func Contain(log *slog.Logger, work func() error) (err error) {
	// An error that work returns may be a panic too, which has been logged already.
	if panicked, ok := errors.AsType[*contain.Panic](contain.Call(func() error { err = work(); return nil })); ok {
		log.Error("background work panicked", "error", panicked, "stack", string(panicked.Stack))
		return panicked
	}
	return err
}
