package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const defaultCapacity = 20

// A reverse proxy on the same machine is always trusted.
var loopback = []string{"127.0.0.0/8", "::1"}

type serveCommand struct {
	Config  string `placeholder:"FILE" help:"YAML file of settings."`
	DataDir string `placeholder:"DIR" help:"Folder for the browsers' files. Default: the user's state folder."`

	Listen       string   `group:"Access" default:"127.0.0.1:9222" help:"Address to listen on. Any but loopback needs --token or --no-auth."`
	Token        string   `group:"Access" help:"Access token that callers must present."`
	NoAuth       bool     `group:"Access" help:"Listen beyond loopback with no access token."`
	AllowOrigin  []string `group:"Access" placeholder:"ORIGIN" help:"Web origin whose pages may call the server."`
	AllowHost    []string `group:"Access" placeholder:"NAME" help:"Host name to answer to when there is no access token."`
	ExternalURL  string   `group:"Access" placeholder:"URL" help:"Address at which clients reach the server, for discovery."`
	TrustedProxy []string `group:"Access" placeholder:"CIDR" help:"Address or network of a reverse proxy, besides loopback, whose forwarded headers are believed."`

	Capacity       int           `group:"Admission" help:"Sessions that this node hosts. Default: --max-sessions if given, else 20."`
	MaxSessions    int           `group:"Admission" help:"Sessions across the fleet. Default: the sum of the nodes' capacities."`
	MaxPages       int           `group:"Admission" help:"Pages across the fleet. Default: four for each session."`
	MaxQueue       int           `group:"Admission" default:"1000" help:"Waiters across the fleet; 0 for no queue."`
	QueueTimeout   time.Duration `group:"Admission" default:"5m" help:"Longest wait in the queue; 0 for no limit."`
	EarlyAccept    time.Duration `group:"Admission" default:"8s" help:"Upgrade a waiter that may be chromedp after this long; 0 for never."`
	NewPageTimeout time.Duration `group:"Admission" default:"20s" help:"Longest wait for a further page; 0 for no limit."`

	IdleTimeout    time.Duration `group:"Sessions" default:"5m" help:"End a session that has sent no command and awaited no reply for this long; 0 for never."`
	SessionTimeout time.Duration `group:"Sessions" default:"0" help:"End any session after this long; 0 for never."`
	PingInterval   time.Duration `group:"Sessions" default:"20s" help:"Write to a socket that has been silent this long, for load balancers; 0 for never."`
	DrainTimeout   time.Duration `group:"Sessions" default:"1m" help:"How long sessions may go on after SIGTERM."`
	AllowHostFiles bool          `group:"Sessions" help:"Allow file: URLs, and host paths for uploads and downloads."`

	Chrome          string        `group:"Browsers" placeholder:"PATH" help:"Chrome to run. Default: the first found, the headless shell preferred."`
	ChromeArg       []string      `group:"Browsers" sep:"none" placeholder:"FLAG" help:"Further launch flag, as in --chrome-arg=--lang=de. Repeatable."`
	NoSandbox       bool          `group:"Browsers" help:"Turn Chrome's sandbox off."`
	MaxBrowsers     int           `group:"Browsers" default:"4" help:"Shared Chromes on this node."`
	PagesPerBrowser int           `group:"Browsers" help:"Pages at which a Chrome gets no new session. Default: derived from the limits."`
	WarmPages       int           `group:"Browsers" default:"2" help:"Blank pages kept running for the next sessions; 0 for none."`
	IdleBrowserTTL  time.Duration `group:"Browsers" default:"1m" help:"Close a Chrome that has had no session for this long, unless it is the last; 0 for never."`
	IdlePoolTTL     time.Duration `group:"Browsers" default:"10m" help:"Close the last Chrome after this long with no session; 0 for never."`

	Redis       string        `group:"Fleet" placeholder:"URL" help:"Redis that the fleet shares: a single server, Sentinel or Cluster. Default: none, in memory."`
	RedisPrefix string        `group:"Fleet" default:"browserpool" help:"Name of the fleet, with which its Redis keys begin."`
	Lease       time.Duration `group:"Fleet" default:"10s" help:"How long a dead node's tokens last."`

	LogLevel     slog.Level `group:"Logs" default:"info" help:"debug, info, warn or error."`
	TraceSession string     `group:"Logs" placeholder:"NAME" help:"Log an outline of each CDP message of the session with this name. Implies --log-level=debug."`
}

// Help is shown by serve --help.
func (*serveCommand) Help() string {
	return "Each flag is also an environment variable (--max-queue is BROWSERPOOL_MAX_QUEUE) and a key in the --config file (max-queue). " +
		"A flag beats the environment, which beats the file."
}

func (c *serveCommand) capacity() int { return cmp.Or(c.Capacity, c.MaxSessions, defaultCapacity) }

func (c *serveCommand) listenAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen is not usable (%w); give a host and a port, such as 127.0.0.1:9222", err)
	}
	switch {
	case c.Token != "" && c.NoAuth:
		return nil, errors.New("--token and --no-auth contradict each other; remove one")
	case c.Token == "" && !c.NoAuth && !address.IP.IsLoopback():
		return nil, fmt.Errorf("--listen %s lets other machines drive a browser here; set --token, or --no-auth if the network is trusted", c.Listen)
	}
	return address, nil
}

func (c *serveCommand) limiterConfig(node string) limiter.Config {
	return limiter.Config{
		Node:        node,
		Capacity:    c.capacity(),
		MaxSessions: c.MaxSessions,
		MaxPages:    c.MaxPages,
		MaxQueue:    c.MaxQueue,
		Lease:       c.Lease,
		Prefix:      c.RedisPrefix,
	}
}

func (c *serveCommand) poolConfig() (pool.Config, error) {
	chrome, err := pool.FindChrome(c.Chrome)
	if err != nil {
		return pool.Config{}, err
	}
	dataDir, err := c.dataDir()
	return pool.Config{
		Chrome:          chrome,
		Args:            c.ChromeArg,
		NoSandbox:       c.NoSandbox,
		DataDir:         dataDir,
		Capacity:        c.capacity(),
		MaxPages:        c.MaxPages,
		MaxBrowsers:     c.MaxBrowsers,
		PagesPerBrowser: c.PagesPerBrowser,
		IdleBrowserTTL:  c.IdleBrowserTTL,
		IdlePoolTTL:     c.IdlePoolTTL,
		WarmPages:       c.WarmPages,
	}, err
}

func (c *serveCommand) dataDir() (string, error) {
	if c.DataDir != "" {
		return c.DataDir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "browserpool"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no state folder (%w); set --data-dir", err)
	}
	return filepath.Join(home, ".local", "state", "browserpool"), nil
}

func (c *serveCommand) proxyConfig(node string) (proxy.Config, error) {
	cfg := proxy.Config{
		Node:           node,
		AllowedOrigins: c.AllowOrigin,
		AllowedHosts:   c.AllowHost,
		QueueTimeout:   c.QueueTimeout,
		EarlyAccept:    c.EarlyAccept,
		NewPageTimeout: c.NewPageTimeout,
		IdleTimeout:    c.IdleTimeout,
		SessionTimeout: c.SessionTimeout,
		PingInterval:   c.PingInterval,
		HostFiles:      c.AllowHostFiles,
		TraceSession:   c.TraceSession,
	}
	if c.Token != "" {
		token := strings.TrimSpace(c.Token)
		if token == "" || strings.ContainsFunc(token, unicode.IsSpace) {
			return cfg, errors.New("--token has a space in it; choose one without, such as the output of openssl rand -hex 24")
		}
		cfg.Tenants = []proxy.Tenant{{Name: proxy.DefaultTenant, Token: token}}
	}
	for _, origin := range c.AllowOrigin {
		if u, err := url.Parse(origin); err != nil || u.Scheme == "" || u.Host == "" || strings.Trim(u.Path, "/") != "" {
			return cfg, fmt.Errorf("--allow-origin %q is not an origin; give a scheme and a host, such as https://app.example.com", origin)
		}
	}
	for _, host := range c.AllowHost {
		if strings.ContainsAny(host, "/* ") {
			return cfg, fmt.Errorf("--allow-host %q is not a host name; give one name, such as browserpool.internal", host)
		}
	}
	for _, text := range slices.Concat(loopback, c.TrustedProxy) {
		network, err := parseNetwork(strings.TrimSpace(text))
		if err != nil {
			return cfg, fmt.Errorf("--trusted-proxy %q is not an address or a network; write it like 10.0.0.7 or 10.0.0.0/8", text)
		}
		cfg.TrustedProxies = append(cfg.TrustedProxies, network)
	}
	if c.ExternalURL != "" {
		u, err := url.Parse(c.ExternalURL)
		if err != nil || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) || u.Host == "" || u.User != nil || u.RawQuery != "" {
			return cfg, errors.New("--external-url must be a scheme, a host and perhaps a path, such as https://example.com/chrome")
		}
		cfg.ExternalURL = u
	}
	return cfg, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(text)
}
