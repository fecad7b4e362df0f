package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/browserpool/browserpool/cmd/internal/bridge"
	"github.com/browserpool/browserpool/internal/whole"
)

// openPort listens, and announces that in the two ways that launchers look for. It returns the port's number.
func openPort(line commandLine, session *bridge.Session) (*bridge.Port, int, error) {
	if _, err := strconv.ParseUint(line.port, 10, 16); err != nil {
		return nil, 0, fmt.Errorf("--remote-debugging-port is %q; it must be a port, or 0 for any", line.port)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+line.port)
	if err != nil {
		return nil, 0, fmt.Errorf("--remote-debugging-port: %w; choose another, or 0 for any", err)
	}
	port, number := session.NewPort(listener, line.allowedOrigins), listener.Addr().(*net.TCPAddr).Port
	if line.dataDir != "" {
		if err := writeActivePort(line.dataDir, fmt.Sprintf("%d\n%s", number, port.Path)); err != nil {
			report("cannot write DevToolsActivePort in --user-data-dir: %v", err)
		}
	}
	fmt.Fprintf(os.Stderr, "\nDevTools listening on ws://%s%s\n", listener.Addr(), port.Path)
	return port, number, nil
}

// writeActivePort renames the file into place, since launchers read it as soon as it is there.
func writeActivePort(dir, content string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return whole.File{Path: filepath.Join(dir, "DevToolsActivePort")}.Write(strings.NewReader(content))
}
