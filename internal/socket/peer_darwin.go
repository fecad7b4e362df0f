package socket

import (
	"time"

	"golang.org/x/sys/unix"
)

func limitRetransmission(fd int, timeout time.Duration) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(max(timeout/time.Second, 1)))
}
