package profiles

import "syscall"

// endsWithParent is nothing: macOS has no parent-death signal.
func endsWithParent() *syscall.SysProcAttr { return nil }
