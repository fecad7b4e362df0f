package pool

import (
	"context"
	"log/slog"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/upstream"
)

// A source is where all of a pool's browsers come from: this host, the upstreams, or nowhere.
type source interface {
	// open returns a link to the Chrome that b stands for, which need not answer yet. It runs on b's own goroutine.
	open(ctx context.Context, b *browser) (link, error)
	protocol(ctx context.Context) ([]byte, error)
	// dir is a folder for sessions' files, which close removes.
	dir() string
	close() error
}

// A link is the pool's hold on one browser.
type link interface {
	transport() cdp.Transport
	pid() int
	// expectPages comes before the first session, after which explain must quote nothing that a page could have said.
	expectPages()
	// explain says why the transport failed, or gives nil if it can't tell. It may block briefly.
	explain() error
	// close frees all that the browser had, whether it answers or not.
	close() error
}

// A host is the machine that runs the browsers, as [chrome.Host] sees it.
type host interface {
	Measure(browsers []int) (map[int]chrome.Usage, error)
	Stopped(pid int) bool
	Wakeups(pid int) int64
	Kill(browser, pid int)
}

func openSource(cfg Config, upstreams []upstream.Address, log *slog.Logger) (source, error) {
	switch {
	case cfg.Capacity == 0:
		return nothing{}, nil
	case len(upstreams) > 0:
		launcher, err := chrome.Open(chrome.Config{DataDir: cfg.DataDir}, log)
		return remote{launcher, upstreams}, err
	default:
		return openLocal(cfg, log)
	}
}

// nothing is the source of a node with no capacity.
type nothing struct{}

func (nothing) open(context.Context, *browser) (link, error) { return nil, ErrNoBrowsers }
func (nothing) protocol(context.Context) ([]byte, error)     { return nil, ErrNoBrowsers }
func (nothing) dir() string                                  { return "" }
func (nothing) close() error                                 { return nil }

// local launches browsers on this host.
type local struct{ launcher *chrome.Launcher }

func openLocal(cfg Config, log *slog.Logger) (source, error) {
	path, err := chrome.Find(cfg.Chrome)
	if err != nil {
		return nil, err
	}
	launcher, err := chrome.Open(chrome.Config{Path: path, Args: cfg.Args, NoSandbox: cfg.NoSandbox, DataDir: cfg.DataDir}, log)
	if err != nil {
		return nil, err
	}
	return local{launcher}, nil
}

func (s local) open(ctx context.Context, b *browser) (link, error) {
	if b.profile != nil {
		return b.profile.open(ctx, s.launcher, b)
	}
	if b.extensions != nil {
		launched, copies, err := b.extensions.launch(b.args)
		b.copies = copies
		return launched, err
	}
	p, err := s.launcher.Launch(b.args)
	if err != nil {
		return nil, err
	}
	return process{p}, nil
}

func (s local) protocol(ctx context.Context) ([]byte, error) { return s.launcher.Protocol(ctx) }
func (s local) dir() string                                  { return s.launcher.Dir() }
func (s local) close() error                                 { return s.launcher.Close() }

type process struct{ *chrome.Process }

func (p process) transport() cdp.Transport { return cdp.NewPipe(p.FromChrome, p.ToChrome) }
func (p process) pid() int                 { return p.PID() }
func (p process) expectPages()             { p.ExpectPages() }
func (p process) close() error             { return p.Close() }

// explain gives Chrome a moment to exit by itself, since the pipe closes first
// and a kill would hide the real exit status.
func (p process) explain() error {
	select {
	case <-p.Exited():
	case <-time.After(time.Second):
		p.Kill()
	}
	return p.Wait()
}
