package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A node is a running "browserpool serve".
type node struct {
	side
	pid, chromePID         int
	address, chromeVersion string
	stop                   func()
}

// startNode returns when the node has a Chrome. Its log goes to a file, as it would in service.
func (b *bench) startNode(ctx context.Context, flags ...string) (*node, error) {
	free, err := freeAddress()
	if err != nil {
		return nil, err
	}
	address := free.String()
	logFile, err := os.CreateTemp(b.dir, "log")
	if err != nil {
		return nil, err
	}
	defer logFile.Close()

	running, interrupt := context.WithCancel(ctx)
	cmd := exec.CommandContext(running, b.binary, slices.Concat([]string{"serve", "--listen=" + address, "--data-dir=" + b.dir}, b.nodeFlags, flags)...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = environment(), logFile, patience
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	if err := cmd.Start(); err != nil {
		interrupt()
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		interrupt()
		close(exited)
	}()
	n := &node{pid: cmd.Process.Pid, address: address, stop: func() { interrupt(); <-exited }}
	if err := poll(running, 20*time.Millisecond, func() error { return n.describe(address) }); err != nil {
		n.stop()
		output, _ := os.ReadFile(logFile.Name())
		return nil, fmt.Errorf("start browserpool: %w\n%s", err, output)
	}
	return n, nil
}

// describe takes the address that discovery gives, so that chromedp connects in one step, as on the other sides.
func (n *node) describe(address string) error {
	var version struct{ Browser, WebSocketDebuggerURL string }
	var status struct{ Browsers []struct{ PID int } }
	if err := errors.Join(getJSON(address, "/json/version", &version), getJSON(address, "/status", &status)); err != nil {
		return err
	}
	if len(status.Browsers) == 0 || status.Browsers[0].PID == 0 {
		return errors.New("it has launched no Chrome")
	}
	n.side = side{poolSide, version.WebSocketDebuggerURL, func() []int { return []int{n.pid} }}
	n.chromePID, n.chromeVersion = status.Browsers[0].PID, version.Browser
	return nil
}

func getJSON(address, path string, into any) error {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + address + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", path, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(into)
}

// environment leaves out the developer's own settings.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "BROWSERPOOL_") })
}
