package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// A launcher starts the baselines' Chromes. As a handler it is the leanest server that launches one for each connection.
type launcher struct {
	path, dir string
	flags     []string
	serving   sync.WaitGroup

	mu     sync.Mutex
	served map[int]bool // by pid
}

type chrome struct {
	pid  int
	url  *url.URL
	stop func()
}

// newLauncher copies the binary and flags of a running Chrome, the pool's, so that the sides cannot drift apart.
func newLauncher(pid int, dir string) (*launcher, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, fmt.Errorf("this benchmark needs Linux's /proc: %w", err)
	}
	l := &launcher{dir: dir, flags: []string{"--remote-debugging-port=0"}, served: map[int]bool{}}
	if l.path, err = process.Executable(); err != nil {
		return nil, err
	}
	line, err := process.CmdLine()
	if err != nil {
		return nil, err
	}
	// Chrome rewrites its command line as one string.
	for _, flag := range strings.Split(strings.Join(line, " "), " --")[1:] {
		if !strings.HasPrefix(flag, "remote-debugging-") && !strings.HasPrefix(flag, "user-data-dir=") {
			l.flags = append(l.flags, "--"+strings.TrimSpace(flag))
		}
	}
	return l, nil
}

func (l *launcher) launch(ctx context.Context) (*chrome, error) {
	profile, err := os.MkdirTemp(l.dir, "chrome")
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(l.path, append(slices.Clip(l.flags), "--user-data-dir="+profile)...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TMPDIR="+profile), &syscall.SysProcAttr{Setpgid: true}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("launch Chrome: %w", err)
	}
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var draining sync.WaitGroup
	c := &chrome{pid: cmd.Process.Pid, stop: func() {
		kill()
		_ = cmd.Wait()
		draining.Wait()
		_ = os.RemoveAll(profile)
	}}
	defer time.AfterFunc(patience, kill).Stop()
	defer context.AfterFunc(ctx, kill)()
	var last string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		last = lines.Text()
		if address, ok := strings.CutPrefix(last, "DevTools listening on "); ok {
			if c.url, err = url.Parse(address); err == nil {
				draining.Go(func() { _, _ = io.Copy(io.Discard, stderr) })
				return c, nil
			}
		}
	}
	c.stop()
	return nil, fmt.Errorf("launch Chrome: it never listened, and said last: %s", last)
}

func (l *launcher) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.serving.Add(1)
	defer l.serving.Done()
	c, err := l.launch(r.Context())
	if err != nil {
		log.Print(err)
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	l.mu.Lock()
	l.served[c.pid] = true
	l.mu.Unlock()
	relay := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL, r.Out.Host = &url.URL{Scheme: "http", Host: c.url.Host, Path: c.url.Path}, ""
	}}
	relay.ServeHTTP(w, r)
	l.mu.Lock()
	delete(l.served, c.pid)
	l.mu.Unlock()
	c.stop()
}

func (l *launcher) pids() []int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.served))
}
