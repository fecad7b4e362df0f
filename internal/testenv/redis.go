// Package testenv starts the real servers that tests run against.
package testenv

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// program is the server that tests run. make test-valkey names another.
var program = cmp.Or(os.Getenv("TEST_REDIS_SERVER"), "redis-server")

// Redis is a private redis-server on loopback that keeps nothing on disk.
type Redis struct {
	// Addr is the server's host and port. It stays the same across restarts.
	Addr string
	// BusPort is where other members of a Cluster reach it, if it was started with --cluster-enabled.
	BusPort string

	t      testing.TB
	args   []string
	tls    *tls.Config // nil unless it speaks TLS
	cmd    *exec.Cmd
	exited chan struct{}
}

// StartRedis starts a server, with any further arguments given, and stops it when the test ends.
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return launch(t, nil, append([]string{"--save", ""}, args...))
}

// StartSentinel starts a Sentinel that watches primary under the given name, and stops it when the test ends.
func StartSentinel(t testing.TB, name string, primary *Redis) *Redis {
	t.Helper()
	return launch(t, nil, sentinelArgs(t, name, primary, ""))
}

func sentinelArgs(t testing.TB, name string, primary *Redis, settings string) []string {
	t.Helper()
	text := fmt.Sprintf("sentinel monitor %s %s 1\n%s", name, strings.Replace(primary.Addr, ":", " ", 1), settings)
	return []string{writeFile(t, "sentinel.conf", []byte(text)), "--sentinel"}
}

func writeFile(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func launch(t testing.TB, client *tls.Config, args []string) *Redis {
	t.Helper()
	r := &Redis{t: t, tls: client}
	dir := t.TempDir()
	t.Cleanup(r.Stop)
	var err error
	for range 5 { // Another process may take a port between our finding it and the server's binding it.
		port := freePort(t)
		r.Addr = "127.0.0.1:" + port
		r.args = append(slices.Clone(args), "--bind", "127.0.0.1", "--dir", dir)
		if client == nil {
			r.args = append(r.args, "--port", port)
		} else {
			r.args = append(r.args, "--port", "0", "--tls-port", port)
		}
		if slices.Contains(args, "--cluster-enabled") {
			// The default bus port, 10000 above the server's, may not exist.
			r.BusPort = freePort(t)
			r.args = append(r.args, "--cluster-port", r.BusPort, "--cluster-announce-ip", "127.0.0.1")
		}
		if err = r.start(); err == nil {
			return r
		}
	}
	t.Fatalf("start %s (deploy/setup.sh installs it): %v", program, err)
	return nil
}

func freePort(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// URL is the address of a server without TLS or a password, in the form that --redis takes.
func (r *Redis) URL() string { return "redis://" + r.Addr }

// Stop kills the server, if it is running, and waits for it to exit.
func (r *Redis) Stop() {
	if r.cmd != nil {
		_ = r.cmd.Process.Kill()
		<-r.exited
		r.cmd = nil
	}
}

// Freeze makes the server fall silent with its connections open, as when its machine dies.
func (r *Redis) Freeze() {
	r.t.Helper()
	if err := r.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		r.t.Fatal(err)
	}
}

// Restart stops the server, if it is running, and starts an empty one on the same address.
func (r *Redis) Restart() {
	r.t.Helper()
	r.Stop()
	if err := r.start(); err != nil {
		r.t.Fatalf("restart %s: %v", program, err)
	}
}

func (r *Redis) start() error {
	var output bytes.Buffer
	cmd := exec.Command(program, r.args...)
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
	if r.tls != nil {
		conn = tls.Client(conn, r.tls) // Each Authority is one test's, so no other's server gets past this.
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
