package proxy_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

// A program can be a node itself. It then serves CDP clients on its listener, and takes
// browsers for its own use from the same queue. Chrome must be installed.
func Example() {
	if err := runNode(context.Background(), printCookies); err != nil {
		fmt.Println(err)
	}
	// Output:
	// session: example
	// reply: {"id":1,"result":{"cookies":[]}}
}

// runNode runs a node for as long as work takes.
func runNode(ctx context.Context, work func(context.Context, *proxy.Server) error) error {
	dir, err := os.MkdirTemp("", "browserpool")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log, metrics := slog.New(slog.DiscardHandler), prometheus.NewRegistry()

	// With a Redis client in place of nil, the queue is a fleet's.
	queue, err := limiter.New(limiter.Config{Capacity: 2, MaxQueue: 10}, nil, log, metrics)
	if err != nil {
		return err
	}
	if err := queue.Join(ctx); err != nil {
		return err
	}
	// Leave out NoSandbox wherever Chrome's sandbox works.
	browsers, err := pool.New(pool.Config{DataDir: dir, Capacity: 2, NoSandbox: true}, log, metrics)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := proxy.New(proxy.Config{Node: queue.Node()}, queue, browsers, log, metrics)

	// The limiter and the pool must outlive the server, which gives its sessions back to them.
	group, ctx := errgroup.WithContext(ctx)
	serving, stopServing := context.WithCancel(ctx)
	backing, stopBacking := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return queue.Run(backing) })
	group.Go(func() error { return browsers.Run(backing) })
	group.Go(func() error { defer stopBacking(); return server.Run(serving, listener) })
	group.Go(func() error { defer stopServing(); return work(ctx, server) })
	return group.Wait()
}

// printCookies sends one command to a private browser.
func printCookies(ctx context.Context, server *proxy.Server) error {
	session, err := server.Open(ctx, proxy.Options{Name: "example"})
	if err != nil {
		return err
	}
	defer session.Close()
	fmt.Println("session:", session.Name())

	conn, err := session.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Send(ctx, []byte(`{"id":1,"method":"Storage.getCookies"}`)); err != nil {
		return err
	}
	messages, err := conn.Receive(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("reply: %s\n", messages[0])
	return nil
}
