package socket

import (
	"errors"
	"net"
	"time"
)

// WatchPeer has the kernel fail conn with ETIMEDOUT once its peer has acknowledged
// nothing for timeout. The peer's program sees none of this, so it is safe for every client.
// Keep-alive alone would not do: it is suspended while written data is unacknowledged.
func WatchPeer(conn *net.TCPConn, timeout time.Duration) error {
	third := max(timeout/3, time.Second)
	if err := conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: third, Interval: third, Count: 2}); err != nil {
		return err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var refused error
	err = raw.Control(func(fd uintptr) { refused = limitRetransmission(int(fd), timeout) })
	return errors.Join(err, refused)
}
