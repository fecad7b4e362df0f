package main

import (
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/browserpool/browserpool/cmd/internal/bridge"
)

type tunnelCommand struct {
	Node nodeFlags `embed:""` // named, since the bridge reads the address in a way of its own
	Port uint16    `default:"9223" help:"Port of 127.0.0.1 on which to take clients; 0 for any."`
}

func (c *tunnelCommand) Run() error {
	server, err := c.Node.bridge()
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	if _, err := server.Version(ctx); err != nil {
		return err
	}
	listener, err := listenLocally(c.Port)
	if err != nil {
		return err
	}
	fmt.Printf("ws://%s/\n", listener.Addr())
	return server.Tunnel(ctx, listener)
}

func (c nodeFlags) bridge() (*bridge.Server, error) {
	if !strings.Contains(c.URL, "://") {
		c.URL = "http://" + c.URL
	}
	return bridge.NewServer("--url", c.URL, c.Token, tellUser)
}

func tellUser(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "browserpool: "+format+"\n", args...)
}

// listenLocally listens on loopback only, since whoever connects has the use of the access token, and through a tunnel of this machine's files.
func listenLocally(port uint16) (net.Listener, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port", err)
	}
	return listener, nil
}
