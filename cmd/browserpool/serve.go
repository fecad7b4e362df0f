//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/capture"
	"github.com/browserpool/browserpool/cmd/internal/redisurl"
	"github.com/browserpool/browserpool/cmd/internal/settings"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const joinTimeout = 10 * time.Second

// A node is a server and what stands on it.
type node struct {
	config  proxy.Config
	server  *proxy.Server
	limiter *limiter.Limiter
	address net.Addr // of the public listener
	log     *slog.Logger
	metrics *prometheus.Registry
	capture *capture.Service

	// workers run for as long as the server does. draining is closed when they should take no more work.
	workers  []func(context.Context) error
	draining chan struct{}
}

func (c *serveCommand) Run(command *kong.Context) error {
	log := c.logger()
	c.lasting = true
	for _, name := range settings.UnknownVariables(command, os.Environ()) {
		log.Warn("a variable names no setting; browserpool serve --help lists them", "variable", name)
	}
	c.warnOfEmptyKey(log)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	return c.serve(log, func(ctx context.Context, n *node) error {
		defer signal.Stop(signals)
		c.drainOnSignal(ctx, signals, n)
		return nil
	})
}

// serve runs a node for as long as during does. That one's ctx ends if the node fails.
func (c *serveCommand) serve(log *slog.Logger, during func(context.Context, *node) error) error {
	name := nodeName()
	address, err := c.listenAddress()
	if err != nil {
		return err
	}
	proxyConfig, err := c.proxyConfig(name)
	if err != nil {
		return err
	}
	poolConfig, err := c.poolConfig()
	if err != nil {
		return err
	}
	poolConfig.DataDir = proxyConfig.DataDir // a node with no browsers still has jars and jobs there
	poolConfig.EncryptionKeys = proxyConfig.EncryptionKeys
	c.warnOfUnenforcedLimits(proxyConfig, log)
	if poolConfig.Extensions, err = c.hostedExtensions(poolConfig, log); err != nil {
		return err
	}
	defer func() { _ = poolConfig.Extensions.Close() }() // what is left goes with the next start
	var store redis.UniversalClient
	if c.Redis != "" {
		if store, err = redisurl.Open(c.Redis); err != nil {
			return fmt.Errorf("--redis: %w", err)
		}
		defer store.Close()
		redis.SetLogger(redisLogger{log})
	}

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	on, err := c.listen(address)
	if err != nil {
		return err
	}
	defer on.close()
	proxyConfig.Admin, proxyConfig.Redis = on.admin, store
	advertised, err := c.peerAddress(on.public)
	if err != nil {
		return err
	}
	certificates, err := c.certificates(on, store, log)
	if err != nil {
		return err
	}
	if certificates != nil {
		proxyConfig.TLS = certificates.TLSConfig()
		metrics.MustRegister(expiryGauge(certificates))
	}
	limits := c.limiterConfig(name, advertised)
	limits.Extensions = poolConfig.Extensions.Names()
	lim, err := limiter.New(limits, store, log, metrics)
	if err != nil {
		return err
	}
	joining, cancel := context.WithTimeout(context.Background(), joinTimeout)
	defer cancel()
	if err := lim.Join(joining); err != nil {
		return err
	}
	poolConfig.Pause = lim.Pause
	browsers, err := pool.New(poolConfig, log, metrics)
	if err != nil {
		// A limiter leaves the fleet when it stops.
		cancel()
		return errors.Join(err, lim.Run(joining))
	}
	server := proxy.New(proxyConfig, lim, browsers, log, metrics)
	n := &node{config: proxyConfig, server: server, limiter: lim, address: on.public.Addr(), log: log, metrics: metrics, draining: make(chan struct{})}
	for _, add := range []func(*node) error{c.addCapture, c.addScripts, c.addJobs} {
		if err := add(n); err != nil {
			cancel()
			return errors.Join(err, browsers.Run(joining), lim.Run(joining))
		}
	}

	reload := c.reloadOnHangup(n)
	log.With(on.describe(c.servesTLS())...).Info("listening", "chrome", poolConfig.Chrome, "node", name, "advertise", advertised, "version", version())

	// The server stops first, since its sessions give back browsers and tokens as they end.
	group, failed := errgroup.WithContext(context.Background())
	serving, stopServing := context.WithCancel(failed)
	backing, stopBacking := context.WithCancel(context.Background())
	group.Go(func() error { return reload(serving) })
	if certificates != nil {
		group.Go(func() error { return certificates.Run(serving) })
	}
	group.Go(func() error { return lim.Run(backing) })
	group.Go(func() error { return browsers.Run(backing) })
	group.Go(func() error {
		defer stopBacking()
		return server.Run(serving, on.public)
	})
	for _, work := range n.workers {
		group.Go(func() error { return work(serving) })
	}
	err = during(failed, n)
	stopServing()
	return errors.Join(group.Wait(), err)
}

// drainOnSignal returns when it is time to stop: after a signal and a drain, at a second signal, or when ctx ends.
func (c *serveCommand) drainOnSignal(ctx context.Context, signals <-chan os.Signal, n *node) {
	select {
	case <-signals:
	case <-ctx.Done():
		return
	}
	close(n.draining)
	n.log.Info("draining; a second signal stops at once", "timeout", c.DrainTimeout.String())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.DrainTimeout == 0 {
		cancel()
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		n.server.Drain(ctx)
	}()
	select {
	case <-signals:
		cancel()
		<-drained
	case <-drained:
	}
	n.log.Info("stopping")
}
