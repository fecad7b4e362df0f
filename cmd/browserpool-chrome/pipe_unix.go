//go:build unix

package main

import (
	"errors"
	"os"
	"syscall"

	"github.com/browserpool/browserpool/cdp"
)

// The descriptors of --remote-debugging-pipe.
const commandsFD, repliesFD = 3, 4

// openPipe returns the transport to the launcher.
func openPipe(commandLine) (cdp.Transport, error) {
	for _, fd := range []int{commandsFD, repliesFD} {
		// Node passes sockets. If nothing was passed, the number may be one of the Go runtime's own.
		var stat syscall.Stat_t
		err := syscall.Fstat(fd, &stat)
		if kind := stat.Mode & syscall.S_IFMT; err != nil || kind != syscall.S_IFIFO && kind != syscall.S_IFSOCK {
			return nil, errors.New("--remote-debugging-pipe needs pipes on descriptors 3 and 4; start this program from a tool that launches Chrome")
		}
		// Only then does Close interrupt a Read.
		if err := syscall.SetNonblock(fd, true); err != nil {
			return nil, err
		}
	}
	return cdp.NewPipe(os.NewFile(commandsFD, "commands"), os.NewFile(repliesFD, "replies")), nil
}
