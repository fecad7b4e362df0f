package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"slices"
)

const (
	poolSide   = "browserpool"
	cachedSide = "with-cache" // browserpool with the shared cache, for the real applications
	bareSide   = "bare-chrome"
	freshSide  = "new-chrome"

	pageTitle = "bench"
)

var modelName = regexp.MustCompile(`model name\s*: (.+)`)

// A side is a server under comparison.
type side struct {
	name, url string
	roots     func() []int // the top of each of its process trees; nil if unknown
}

// shared reports whether each client has to make a context of its own.
func (s side) shared() bool { return s.name == bareSide }

// without returns a copy that compares fewer sides. Rows that are added to it are lost.
func (b *bench) without(names ...string) *bench {
	fewer := *b
	fewer.servers = slices.DeleteFunc(slices.Clone(b.servers), func(s side) bool { return slices.Contains(names, s.name) })
	return &fewer
}

func (b *bench) trivial() page { return page{b.page, "p"} }

// startSides starts the site and the servers. Call stop even after an error.
func (b *bench) startSides(ctx context.Context) (stop func(), err error) {
	var stops []func()
	stop = func() {
		for _, stop := range slices.Backward(stops) {
			stop()
		}
	}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return stop, err
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><title>%s</title><link rel="icon" href="data:,"><p>A small page.`, pageTitle)
	}))
	b.page = site.URL
	stops = append(stops, func() { _ = os.RemoveAll(b.dir) }, site.Close)

	if b.node, err = b.startNode(ctx); err != nil {
		return stop, err
	}
	stops = append(stops, b.node.stop)
	b.servers = []side{b.node.side}
	launcher, err := newLauncher(b.node.chromePID, b.dir)
	if err != nil {
		return stop, err
	}
	b.launcher = launcher
	if slices.Contains(b.sides, bareSide) {
		bare, err := launcher.launch(ctx)
		if err != nil {
			return stop, err
		}
		stops = append(stops, bare.stop)
		b.servers = append(b.servers, side{bareSide, bare.url.String(), func() []int { return []int{bare.pid} }})
	}
	if slices.Contains(b.sides, freshSide) {
		server := httptest.NewServer(launcher)
		stops = append(stops, launcher.serving.Wait, server.Close)
		b.servers = append(b.servers, side{freshSide, "ws://" + server.Listener.Addr().String() + "/chrome", launcher.pids})
	}
	b.servers = append(b.servers, b.further...)

	b.report = report{Version: reportVersion, Chrome: b.node.chromeVersion, NodeFlags: b.nodeFlags, Cores: runtime.NumCPU()}
	for _, s := range b.servers {
		b.Endpoints = append(b.Endpoints, s.name)
	}
	cpus, err := os.ReadFile("/proc/cpuinfo")
	if match := modelName.FindSubmatch(cpus); match != nil {
		b.CPU = string(match[1])
	}
	return stop, err
}
