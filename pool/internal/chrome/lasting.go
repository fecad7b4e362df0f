package chrome

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// CheckFree returns nil if no Chrome on this host has a user-data-dir, and then
// removes the locks that a dead one left in it. Full Chrome would refuse to start
// on a lock that names another host, as a container's earlier life does.
func CheckFree(data string) error {
	table, err := listProcesses()
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	for _, e := range table {
		// The headless shell takes no lock, so its command line is the only sign of it.
		if line := e.commandLine + " "; !e.zombie && (strings.Contains(line, " "+profileFlag+data+" ") || strings.Contains(line, " "+profileFlag+data+"/ ")) {
			return fmt.Errorf("process %d (%s) has it open", e.pid, e.name)
		}
	}
	if socket, err := os.Readlink(filepath.Join(data, "SingletonSocket")); err == nil {
		if conn, err := net.DialTimeout("unix", socket, time.Second); err == nil {
			_ = conn.Close()
			return errors.New("a Chrome has it open")
		}
	}
	for _, name := range []string{"SingletonLock", "SingletonSocket", "SingletonCookie"} {
		if err := os.Remove(filepath.Join(data, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
