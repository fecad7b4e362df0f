// Package testenv starts the real servers that tests run against.
package testenv

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Redis is a private redis-server on loopback that keeps nothing on disk.
type Redis struct {
	// Addr is the server's host and port. It stays the same across restarts.
	Addr string

	t      testing.TB
	args   []string
	cmd    *exec.Cmd
	exited chan struct{}
}

// StartRedis starts a server, with any further arguments given, and stops it when the test ends.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return launch(t, append([]string{"--save", ""}, args...))
}

// StartSentinel starts a Sentinel that watches primary under the given name, and stops it when the test ends.
func StartSentinel(t testing.TB, name string, primary *Redis) *Redis {
	t.Helper()
	config := filepath.Join(t.TempDir(), "sentinel.conf")
	text := fmt.Sprintf("sentinel monitor %s %s 1\n", name, strings.Replace(primary.Addr, ":", " ", 1))
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return launch(t, []string{config, "--sentinel"})
}

func launch(t testing.TB, args []string) *Redis {
	t.Helper()
	r := &Redis{t: t, args: append(args, "--bind", "127.0.0.1", "--dir", t.TempDir())}
	t.Cleanup(r.Stop)
	var err error
	for range 5 { // Another process may take the port between our finding it and the server's binding it.
		var l net.Listener
		if l, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			break
		}
		r.Addr = l.Addr().String()
		_ = l.Close()
		if err = r.start(); err == nil {
			return r
		}
	}
	t.Fatalf("start redis-server (deploy/setup.sh installs it): %v", err)
	return nil
}

// URL is the server's address in the form that --redis takes.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Stop kills the server, if it is running, and waits for it to exit.
func (r *Redis) Stop() {
	if r.cmd != nil {
		_ = r.cmd.Process.Kill()
		<-r.exited
		r.cmd = nil
	}
}

// Restart stops the server, if it is running, and starts an empty one on the same address.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Stop()
	if err := r.start(); err != nil {
		r.t.Fatalf("restart redis-server: %v", err)
	}
}

func (r *Redis) start() error {
	_, port, _ := net.SplitHostPort(r.Addr)
	var output bytes.Buffer
	cmd := exec.Command("redis-server", append(slices.Clone(r.args), "--port", port)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	r.cmd, r.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	deadline := time.After(30 * time.Second)
	for !r.answers() {
		select {
		case <-exited:
			return fmt.Errorf("it exited: %s", &output)
		case <-deadline:
			r.Stop()
			return fmt.Errorf("it did not answer: %s", &output)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// answers reports whether the server on Addr is ready, and is ours rather than another test's.
func (r *Redis) answers() bool {
	conn, err := net.DialTimeout("tcp", r.Addr, time.Second)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("INFO server\r\n"))
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "-NOAUTH") {
			return true
		}
		if pid, ok := strings.CutPrefix(lines.Text(), "process_id:"); ok {
			return pid == strconv.Itoa(r.cmd.Process.Pid)
		}
	}
	return false
}
