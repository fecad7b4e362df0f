//go:build unix

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strconv"
	"strings"
)

// ownNodeFlags are for a command that runs a node of its own when it is given none.
type ownNodeFlags struct {
	Chrome        string   `group:"With no node" placeholder:"PATH" help:"Chrome to run. Default: the first found."`
	ChromeArg     []string `group:"With no node" sep:"none" placeholder:"FLAG" help:"Further launch flag for Chrome. Repeatable."`
	NoSandbox     bool     `group:"With no node" help:"Run Chrome without its sandbox."`
	CaptureEgress []string `group:"With no node" placeholder:"any|public|HOST" help:"Where pages may connect, as for serve. Default: any."`
}

// withOwnNode runs a node while use does. It shares nothing with any other: no port, folder, fleet or setting.
func (c *ownNodeFlags) withOwnNode(use func(address, token string) error) error {
	dir, err := os.MkdirTemp("", "browserpool")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	token := rand.Text()
	args := []string{
		"serve", "--listen=127.0.0.1:0", "--token=" + token, "--data-dir=" + dir, "--warm-pages=0",
		"--chrome=" + c.Chrome, "--no-sandbox=" + strconv.FormatBool(c.NoSandbox),
		"--capture-egress=" + cmp.Or(strings.Join(c.CaptureEgress, ","), "any"),
	}
	for _, arg := range c.ChromeArg {
		args = append(args, "--chrome-arg="+arg)
	}
	var cli commands
	if _, err := newParser(&cli).Parse(args); err != nil {
		return err
	}
	return cli.Serve.serve(slog.New(slog.DiscardHandler), func(_ context.Context, n *node) error { return use(n.address.String(), token) })
}
