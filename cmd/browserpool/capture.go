//go:build unix

package main

import (
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/capture"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

type captureFlags struct {
	CaptureEgress  []string      `placeholder:"any|public|HOST" help:"Where rendered pages and scripts may connect: any address, public ones, or public ones and these hosts or networks. Default: public, or any for local use."`
	CaptureTimeout time.Duration `positive:"" default:"2m" help:"Longest that a render or a script may run."`
}

func (c *serveCommand) addCapture(n *node) error {
	egress, err := c.captureEgress()
	if err != nil {
		return err
	}
	address, ok := n.address.(*net.TCPAddr)
	n.capture = capture.New(capture.Config{
		Egress:   egress,
		Loopback: ok && address.IP.IsLoopback() && n.config.ExternalURL == nil,
		Timeout:  c.CaptureTimeout,
		Version:  version(),
	}, n.server, n.log)
	return nil
}

// configure only checks, so that doctor and config find what serve would.
func (c *captureFlags) configure(*proxy.Config) error {
	_, err := c.captureEgress()
	return err
}

// captureEgress returns nil if the operator has not chosen.
func (c *captureFlags) captureEgress() (*pool.Egress, error) {
	return parseCaptureEgress("--capture-egress", c.CaptureEgress)
}

func parseCaptureEgress(setting string, entries []string) (*pool.Egress, error) {
	switch {
	case len(entries) == 0:
		return nil, nil
	case !slices.ContainsFunc(entries, func(entry string) bool { return word(entry) == "any" }):
		hosts := slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return word(entry) == "public" })
		policy := &pool.Egress{PublicOnly: true, Allow: hosts}
		if err := policy.Check(); err != nil {
			return nil, errors.New(strings.Replace(err.Error(), "egress-allow", setting, 1))
		}
		return policy, nil
	case len(entries) > 1:
		return nil, errors.New(setting + ": any allows every host; give it alone, or list only the hosts")
	default:
		return &pool.Egress{}, nil
	}
}

func (c *serveCommand) addScripts(n *node) error {
	n.capture.AddScripts()
	return nil
}
