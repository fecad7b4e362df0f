package cdp

import (
	"io"
	"syscall"
)

// nonblockingPipe finds none: a write to an inherited pipe may always wait.
func nonblockingPipe(io.Writer) syscall.RawConn { return nil }

func (*pipe) writeNow([]byte) (sent bool) { return false }
