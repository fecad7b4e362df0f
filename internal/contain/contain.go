// Package contain keeps a panic in the work for one session or job from ending the node.
package contain

import (
	"fmt"
	"runtime/debug"
)

// A Panic is one that was recovered.
type Panic struct {
	Value any
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Call returns f's error, or a [*Panic] if f panics.
func Call(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &Panic{value, debug.Stack()}
		}
	}()
	return f()
}
