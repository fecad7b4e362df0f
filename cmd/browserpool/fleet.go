//go:build unix

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/proxy"
)

type fleetFlags struct {
	Redis       string        `placeholder:"URL" help:"Redis that the fleet shares: a single server, Sentinel or Cluster. Default: none, in memory."`
	RedisPrefix string        `default:"browserpool" help:"Name of the fleet, with which its Redis keys begin."`
	Lease       time.Duration `positive:"" default:"10s" help:"How long a dead node's tokens last."`
	Advertise   string        `placeholder:"HOST:PORT" help:"Address at which other nodes reach this one. Default: that of --listen, or the one by which this machine reaches Redis."`
}

func (c *fleetFlags) configure(cfg *proxy.Config) error {
	cfg.Lease, cfg.RedisPrefix = c.Lease, c.RedisPrefix
	if c.Advertise == "" {
		return nil
	}
	_, err := parseAdvertise(c.Advertise, 1)
	return err
}

// advertised returns the URL at which other nodes reach a listener.
func (c *fleetFlags) advertised(listener *net.TCPAddr) (string, error) {
	switch {
	case c.Advertise != "":
		return parseAdvertise(c.Advertise, listener.Port)
	case listener.IP.IsUnspecified() && c.Redis != "":
		return "http://" + net.JoinHostPort(addressTowards(c.Redis).String(), strconv.Itoa(listener.Port)), nil
	default:
		return "http://" + listener.String(), nil
	}
}

// parseAdvertise takes a host, with or without a port and a scheme.
func parseAdvertise(text string, port int) (string, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		text = net.JoinHostPort(ip.String(), strconv.Itoa(port))
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme) || u.Hostname() == "" ||
		net.ParseIP(u.Hostname()).IsUnspecified() || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return "", errors.New("--advertise must be a host at which other nodes reach this one, and perhaps a port, such as 10.0.0.7:9222")
	}
	return strings.Replace(u.Scheme, "ws", "http", 1) + "://" + net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strconv.Itoa(port))), nil
}

// addressTowards returns this machine's address on the way to Redis, which all nodes share a network with.
// If Redis is on this machine, it returns the first address that another could use.
func addressTowards(redisURL string) net.IP {
	if u, err := url.Parse(redisURL); err == nil {
		// Connecting a UDP socket picks a route and sends nothing.
		if conn, err := net.DialTimeout("udp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")), joinTimeout); err == nil {
			defer conn.Close()
			if local, ok := conn.LocalAddr().(*net.UDPAddr); ok && local.IP.IsGlobalUnicast() {
				return local.IP
			}
		}
	}
	addresses, _ := net.InterfaceAddrs() // with none, loopback still serves nodes on one machine
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			return network.IP
		}
	}
	return net.IPv4(127, 0, 0, 1)
}

// nodeName differs for each start, so that a restarted node is not taken to hold its old tokens.
func nodeName() string {
	host, err := os.Hostname()
	if err != nil {
		host = "node"
	}
	return host + "-" + strings.ToLower(rand.Text()[:6])
}

// redisLogger keeps go-redis's remarks at debug level. The limiter reports what matters.
type redisLogger struct{ log *slog.Logger }

func (l redisLogger) Printf(ctx context.Context, format string, args ...any) {
	l.log.DebugContext(ctx, "redis client", "detail", fmt.Sprintf(format, args...))
}
