package socket

import (
	"time"

	"golang.org/x/sys/windows"
)

func limitRetransmission(fd int, timeout time.Duration) error {
	return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_TCP, windows.TCP_MAXRT, int(max(timeout/time.Second, 1)))
}
