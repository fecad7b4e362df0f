// Package chrome finds, launches and ends Chrome processes. It doesn't speak CDP.
//
// All that a browser leaves on the host is reachable from its node's scratch
// folder, which the node keeps locked for as long as it lives. So whatever a
// killed node leaves behind, the next one to start can find and remove.
package chrome

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/internal/disk"
)

const (
	// nodePrefix begins the name of a node's folder, and is the version of its layout.
	nodePrefix = "v1-"
	lockName   = "lock"
)

// Config is what all of a node's browsers have in common.
type Config struct {
	Path      string   // as Find returns it
	Args      []string // further flags, which pass CheckArgs
	NoSandbox bool     // implied as root, where Chrome refuses to run otherwise
	DataDir   string   // may be shared with other nodes
	Visible   bool     // browsers have windows, for a person
}

// A Launcher starts browsers in one node's scratch folder. It is safe for concurrent use.
type Launcher struct {
	path    string
	args    []string
	dir     string
	lock    *os.File
	visible bool
	files   fileServer
}

// Open claims a scratch folder under the data folder, after removing the
// folders and processes of dead nodes.
func Open(cfg Config, log *slog.Logger) (*Launcher, error) {
	l := &Launcher{path: unwrap(cfg.Path), args: append(hostFlags(), cfg.Args...), visible: cfg.Visible}
	if cfg.NoSandbox || os.Geteuid() == 0 {
		l.args = append(l.args, "--no-sandbox")
	}
	if err := l.claim(filepath.Join(cfg.DataDir, "scratch"), log); disk.IsFull(err) {
		return nil, fmt.Errorf("cannot keep browsers' files in %s: %w", cfg.DataDir, disk.Explain(err))
	} else if err != nil {
		return nil, fmt.Errorf("cannot keep browsers' files in %s (%w); set --data-dir to a folder that this user can write", cfg.DataDir, err)
	}
	return l, nil
}

func (l *Launcher) claim(root string, log *slog.Logger) error {
	root, err := filepath.Abs(root)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	// Processes are recognised by this path, so every node must spell it alike.
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return err
	}
	// Nodes take turns, or one could sweep a folder that another has made but not yet locked.
	turn, err := lockFolder(root, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock(turn)
	if err := sweep(root, log); err != nil {
		return err
	}
	l.dir = filepath.Join(root, nodePrefix+randomName())
	if err := os.Mkdir(l.dir, 0o700); err != nil {
		return err
	}
	l.lock, err = lockFolder(l.dir, unix.LOCK_EX|unix.LOCK_NB)
	return err
}

// Dir is the node's scratch folder. Callers may keep files in it: they go with
// Close, or with the next sweep if the node dies.
func (l *Launcher) Dir() string { return l.dir }

// Close removes the scratch folder. Close every Process first.
func (l *Launcher) Close() error {
	defer unlock(l.lock)
	l.files.stop(true)
	return removeNode(l.dir)
}

// sweep removes each node's folder whose lock is free. The kernel frees a lock
// when its holder dies, which holds across containers where a pid would not.
func sweep(root string, log *slog.Logger) error {
	entries, err := os.ReadDir(root)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), nodePrefix) {
			continue
		}
		dir := filepath.Join(root, entry.Name())
		lock, err := lockFolder(dir, unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, os.ErrNotExist) {
			continue
		}
		if err == nil {
			err = removeNode(dir)
			unlock(lock)
		}
		if err != nil {
			log.Warn("cannot remove what a dead node left", "dir", dir, "error", err)
		} else {
			log.Info("removed what a dead node left", "dir", dir)
		}
	}
	return nil
}

func removeNode(dir string) error {
	if err := endProcesses(dir, 0); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeScratch(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func lockFolder(dir string, how int) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, lockName), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return file, nil
}

// unlock doesn't rely on Close alone: a child between fork and exec shares the lock.
func unlock(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}

func randomName() string { return strings.ToLower(rand.Text()[:10]) }
