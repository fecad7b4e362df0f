package held

import (
	"bytes"
	"sync"
)

// An inbox holds a client's commands until it is known where they go, and from then on passes them there in order.
type inbox struct {
	opened chan struct{}

	mu        sync.Mutex
	deliver   func(command []byte)
	held      [][]byte
	heldBytes int
}

func newInbox() *inbox { return &inbox{opened: make(chan struct{})} }

// room returns the size of the largest command that can be held, if commands are being held.
func (b *inbox) room() (size int, holding bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.held) >= MaxCommands {
		return -1, true
	}
	return maxBytes - b.heldBytes, b.deliver == nil
}

// put does not keep command, whose buffer is used again.
func (b *inbox) put(command []byte) {
	b.mu.Lock()
	deliver := b.deliver
	if deliver == nil {
		b.held = append(b.held, bytes.Clone(command))
		b.heldBytes += len(command)
	}
	b.mu.Unlock()
	if deliver != nil {
		deliver(command)
	}
}

// open delivers the held commands. It keeps the lock, so that later ones cannot overtake them.
func (b *inbox) open(deliver func(command []byte)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, command := range b.held {
		deliver(command)
	}
	b.deliver, b.held, b.heldBytes = deliver, nil, 0
	close(b.opened)
}
