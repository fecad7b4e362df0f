package chrome

import (
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// macOS has no parent-death signal. A healthy Chrome exits when its pipe closes,
// and a wedged one is left to the next node's sweep.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// growPipe does nothing: macOS sizes pipes by itself.
func growPipe(*os.File) {}

func hostFlags() []string { return nil }

func listProcesses() ([]processEntry, error) {
	const stateZombie = 5 // SZOMB in sys/proc.h
	all, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	if err != nil {
		return nil, err
	}
	table := make([]processEntry, 0, len(all))
	for _, info := range all {
		pid := int(info.Proc.P_pid)
		args, _ := unix.SysctlRaw("kern.procargs2", pid)
		table = append(table, processEntry{
			pid: pid, parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid),
			zombie:      info.Proc.P_stat == stateZombie,
			name:        unix.ByteSliceToString(info.Proc.P_comm[:]),
			commandLine: strings.ReplaceAll(string(args), "\x00", " "),
		})
	}
	return table, nil
}
