//go:build unix

package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/proxy"
)

// A reverse proxy on the same machine is always trusted.
var loopback = []string{"127.0.0.0/8", "::1"}

type accessFlags struct {
	Listen       string   `default:"127.0.0.1:9222" help:"Address to listen on. Any but loopback needs --token or --no-auth."`
	Token        string   `help:"Access token of an admin. Further tenants go in the --config file."`
	NoAuth       bool     `help:"Listen beyond loopback with no access token."`
	AllowOrigin  []string `placeholder:"ORIGIN" help:"Web origin whose pages may call the server."`
	AllowHost    []string `placeholder:"NAME" help:"Host name to answer to when there is no access token."`
	ExternalURL  string   `placeholder:"URL" help:"Address at which clients reach the server, for discovery."`
	TrustedProxy []string `placeholder:"CIDR" help:"Address or network of a reverse proxy, besides loopback, whose forwarded headers are believed."`
}

func (c *serveCommand) listenAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen is not usable (%w); give a host and a port, such as 127.0.0.1:9222", err)
	}
	switch {
	case c.hasTokens() && c.NoAuth:
		return nil, errors.New("--no-auth contradicts --token and tenants; remove one or the other")
	case !c.hasTokens() && !c.NoAuth && !address.IP.IsLoopback():
		return nil, fmt.Errorf("--listen %s lets other machines drive a browser here; set --token, or --no-auth if the network is trusted", c.Listen)
	}
	return address, nil
}

func (c *accessFlags) configure(cfg *proxy.Config) error {
	cfg.AllowedOrigins, cfg.AllowedHosts = c.AllowOrigin, c.AllowHost
	for _, origin := range c.AllowOrigin {
		if u, err := url.Parse(origin); err != nil || u.Scheme == "" || u.Host == "" || strings.Trim(u.Path, "/") != "" {
			return fmt.Errorf("--allow-origin %q is not an origin; give a scheme and a host, such as https://app.example.com", origin)
		}
	}
	for _, host := range c.AllowHost {
		if strings.ContainsAny(host, "/* ") {
			return fmt.Errorf("--allow-host %q is not a host name; give one name, such as browserpool.internal", host)
		}
	}
	for _, text := range slices.Concat(loopback, c.TrustedProxy) {
		network, err := parseNetwork(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("--trusted-proxy %q is not an address or a network; write it like 10.0.0.7 or 10.0.0.0/8", text)
		}
		cfg.TrustedProxies = append(cfg.TrustedProxies, network)
	}
	if c.ExternalURL != "" {
		u, err := url.Parse(c.ExternalURL)
		if err != nil || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) || u.Host == "" || u.User != nil || u.RawQuery != "" {
			return errors.New("--external-url must be a scheme, a host and perhaps a path, such as https://example.com/chrome")
		}
		cfg.ExternalURL = u
	}
	return nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}
