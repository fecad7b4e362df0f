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

// Run listens on loopback only, since whoever connects can read this machine's files and use the access token.
func (c *tunnelCommand) Run() error {
	if !strings.Contains(c.Node.URL, "://") {
		c.Node.URL = "http://" + c.Node.URL
	}
	server, err := bridge.NewServer("--url", c.Node.URL, c.Node.Token, func(format string, args ...any) {
		fmt.Fprintf(os.Stderr, "browserpool: "+format+"\n", args...)
	})
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	if _, err := server.Version(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", c.Port))
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	fmt.Printf("ws://%s/\n", listener.Addr())
	return server.Tunnel(ctx, listener)
}
