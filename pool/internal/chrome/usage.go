package chrome

import (
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process tree takes. It is zero on macOS.
type Usage struct {
	Memory    int64         // bytes, with each shared page divided among those who share it (PSS)
	CPU       time.Duration // since the launch, with that of the processes that have ended
	Processes []ProcessUsage
}

// A Role is what a process does for its Chrome.
type Role string

// The roles that matter to the pool. Any other process has none.
const (
	Main     Role = "main"
	Renderer Role = "renderer"
	GPU      Role = "GPU"
	Network  Role = "network"
)

// ProcessUsage is what one process takes.
type ProcessUsage struct {
	PID     int
	Role    Role
	Memory  int64
	CPU     time.Duration
	Faults  int64 // pages of memory that it has begun to use, since its start
	Stopped bool
}

// Kill ends one process of a browser's tree, unless its id has passed to a stranger.
func (*Host) Kill(browser, pid int) {
	if group, err := unix.Getpgid(pid); err == nil && group == browser {
		_ = unix.Kill(pid, unix.SIGKILL) // it may have just gone
	}
}
