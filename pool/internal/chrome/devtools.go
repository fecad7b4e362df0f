package chrome

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"
)

// fileServerIdle is how long the Chrome that serves DevTools outlasts the last request.
const fileServerIdle = 10 * time.Second

// A fileServer is a Chrome that runs only to serve the files of DevTools, which the pipe doesn't.
type fileServer struct {
	mu      sync.Mutex  // held for a whole request
	process *portChrome // nil while there is none
	idle    *time.Timer
	closed  bool
}

// DevToolsFile returns what Chrome serves under /devtools/. Calls take turns, and share one Chrome.
func (l *Launcher) DevToolsFile(ctx context.Context, name string) (content []byte, err error) {
	s := &l.files
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.closed:
		return nil, errors.New("the node is stopping")
	case s.process == nil:
		if s.process, err = l.launchWithPort(ctx); err != nil {
			return nil, err
		}
		s.idle = time.AfterFunc(fileServerIdle, func() { s.stop(false) })
	}
	content, err = s.process.port.DevToolsFile(ctx, name)
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, fs.ErrNotExist) {
		s.stopLocked()
		return nil, err
	}
	s.idle.Reset(fileServerIdle)
	return content, err
}

func (s *fileServer) stop(forGood bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = s.closed || forGood
	s.stopLocked()
}

func (s *fileServer) stopLocked() {
	if s.process != nil {
		s.idle.Stop()
		_ = s.process.Close() // what it leaves goes with the node's scratch folder
		s.process = nil
	}
}
