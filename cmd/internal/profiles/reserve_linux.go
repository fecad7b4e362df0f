package profiles

import "syscall"

// endsWithParent keeps a command from going on in a profile whose reservation has died.
func endsWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} }
