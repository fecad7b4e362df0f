package chrome

// A Host measures nothing on macOS, which tells a process's use only through its C library.
type Host struct{}

// Measure gives no usage.
func (*Host) Measure([]int) (map[int]Usage, error) { return nil, nil }

// Stopped is never true.
func (*Host) Stopped(int) bool { return false }

// Wakeups counts none.
func (*Host) Wakeups(int) int64 { return 0 }
