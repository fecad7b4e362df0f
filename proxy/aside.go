package proxy

import (
	"context"
	"time"
)

const asidePoll = time.Second

// standAside has no sessions placed on this node for as long as its Chrome will
// not start and another node can host. Such a node always has room, so it would
// otherwise be given the whole queue, and fail it.
func (s *Server) standAside(ctx context.Context) {
	failure := s.pool.Ready()
	if failure == nil || !s.othersCanHost(ctx) || !s.aside.CompareAndSwap(false, true) {
		return
	}
	s.log.Warn("Chrome will not start; other nodes take the sessions until it does")
	resume := s.limiter.Pause(failure.Error())
	go func() {
		defer s.aside.Store(false)
		defer resume()
		for closing := s.sessions.closing; s.pool.Ready() != nil && s.othersCanHost(closing); {
			select {
			case <-closing.Done():
				return
			case <-time.After(asidePoll):
			}
		}
	}()
}

func (s *Server) othersCanHost(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return s.limiter.OthersCanHost(ctx)
}
