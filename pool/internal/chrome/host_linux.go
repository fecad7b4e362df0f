package chrome

import (
	"os"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// growPipe lets a screenshot cross in a few writes instead of hundreds. 1 MiB is
// the most that Linux gives by default; if it refuses, the pipe is only slower.
func growPipe(end *os.File) {
	_, _ = unix.FcntlInt(end.Fd(), unix.F_SETPIPE_SZ, 1<<20)
}

// hostFlags keeps Chrome out of a small /dev/shm, such as a container's 64 MB.
// Renderers crash when it fills.
func hostFlags() []string {
	var shm unix.Statfs_t
	if err := unix.Statfs("/dev/shm", &shm); err != nil || shm.Bavail*uint64(shm.Bsize) < 2<<30 {
		return []string{"--disable-dev-shm-usage"}
	}
	return nil
}

func listProcesses() ([]processEntry, error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	table := make([]processEntry, 0, len(all))
	for _, proc := range all {
		stat, err := proc.Stat()
		if err != nil {
			continue // it has just gone
		}
		args, _ := proc.CmdLine()
		table = append(table, processEntry{
			pid: stat.PID, parent: stat.PPID, group: stat.PGRP,
			zombie: stat.State == "Z", name: stat.Comm, commandLine: strings.Join(args, " "),
		})
	}
	return table, nil
}
