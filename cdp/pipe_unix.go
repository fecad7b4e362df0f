//go:build unix

package cdp

import (
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func nonblockingPipe(w io.Writer) syscall.RawConn {
	file, ok := w.(*os.File)
	if !ok {
		return nil
	}
	info, err := file.Stat()
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return nil
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return nil
	}
	nonblocking := false
	err = raw.Control(func(fd uintptr) {
		flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
		nonblocking = err == nil && flags&unix.O_NONBLOCK != 0
	})
	if err != nil || !nonblocking {
		return nil
	}
	return raw
}

// atomicWrite is the size up to which any POSIX pipe takes all of a write or none.
const atomicWrite = 512

// writeNow sends a short message if that takes no wait. No Write may be under way.
func (p *pipe) writeNow(message []byte) (sent bool) {
	if p.raw == nil || len(message) >= atomicWrite {
		return false
	}
	// Write meets any failure again, and reports it.
	_ = p.raw.Write(func(fd uintptr) bool {
		_, err := syscall.Write(int(fd), append(message, 0))
		sent = err == nil
		return true
	})
	return sent
}
