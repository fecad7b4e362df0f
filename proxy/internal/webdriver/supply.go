package webdriver

import (
	"context"
	"errors"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/chromedriver"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// searchInterval is how often a node looks whether it has a driver that suits its Chrome. Either may be upgraded under it.
const searchInterval = 30 * time.Second

var errOff = errors.New("it runs with --chromedriver=off")

// A supply is this node's chromedriver, and tells the fleet when there is none.
type supply struct {
	*node.Node
	name     string
	searched chan struct{} // closed after the first search

	mu    sync.Mutex
	found chromedriver.Program
	lack  error // why that can't be used
}

// A browser is what a node's sessions run in.
type browser struct {
	Version  string `json:"version"`
	Platform string `json:"platform"`
	Driver   string `json:"driver"` // its version
}

func newSupply(n *node.Node, name string) *supply {
	return &supply{Node: n, name: name, searched: make(chan struct{})}
}

func (s *supply) run(ctx context.Context) {
	s.search(ctx, "")
	close(s.searched)
	for s.name != chromedriver.Off {
		version, err := s.Pool.Version(ctx)
		if _, unfit := s.fit(version.Product); unfit != nil && err == nil {
			s.search(ctx, version.Product)
		}
		if wait.Sleep(ctx, searchInterval) != nil {
			return
		}
	}
}

// search looks for a driver, which must suit that version of Chrome unless it is empty.
func (s *supply) search(ctx context.Context, chrome string) {
	found, lack := chromedriver.Program{}, errOff
	if s.name != chromedriver.Off {
		found, lack = chromedriver.Choose(ctx, s.name)
	}
	if lack == nil && chrome != "" {
		lack = found.Suits(chrome)
	}
	s.mu.Lock()
	known := s.lack != nil
	s.found, s.lack = found, lack
	s.Limiter.SetDriverless(lack != nil)
	s.mu.Unlock()
	switch {
	case lack == nil || known || ctx.Err() != nil:
	case errors.Is(lack, errOff), errors.Is(lack, chromedriver.ErrNotFound):
		s.Log.Debug("this node hosts no WebDriver sessions", "reason", lack)
	default:
		s.Log.Warn("this node hosts no WebDriver sessions", "reason", lack)
	}
}

func (s *supply) awaitSearch(ctx context.Context) {
	select {
	case <-s.searched:
	case <-ctx.Done():
	}
}

// fit returns the driver last found, and why it won't do for that version of Chrome, or for any if that is empty.
func (s *supply) fit(chrome string) (chromedriver.Program, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lack != nil || chrome == "" {
		return s.found, s.lack
	}
	return s.found, s.found.Suits(chrome)
}

// program returns the driver that was last found. An error is a refusal, or ctx's.
func (s *supply) program(ctx context.Context) (chromedriver.Program, error) {
	if s.awaitSearch(ctx); ctx.Err() != nil {
		return chromedriver.Program{}, ctx.Err()
	}
	found, lack := s.fit("")
	if lack != nil {
		return found, fault.NoDriver.Errorf("node %s cannot host a WebDriver session: %v", s.Name, lack)
	}
	return found, nil
}

// describe returns what a session would get here, once the driver is known to suit it.
func (s *supply) describe(ctx context.Context, _ url.Values) (browser, error) {
	if _, err := s.program(ctx); err != nil {
		return browser{}, err
	}
	version, err := s.Pool.Version(ctx)
	if err != nil {
		return browser{}, session.NoBrowser(err)
	}
	if _, unfit := s.fit(version.Product); unfit != nil {
		s.search(context.WithoutCancel(ctx), version.Product) // a caller's leaving says nothing of the driver
	}
	found, err := s.program(ctx)
	_, number, _ := strings.Cut(version.Product, "/")
	return browser{number, strings.Replace(runtime.GOOS, "darwin", "mac", 1), found.Version}, err
}
