package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
)

// version is that of this node's Chrome. A gateway has none, so it asks a node
// that has, and falls back on the last answer: clients may queue while no node hosts.
func (s *Server) version(ctx context.Context) (cdp.Version, error) {
	version, err := s.pool.Version(ctx)
	if !errors.Is(err, pool.ErrNoBrowsers) {
		return version, err
	}
	last := s.fleetVersion.Load()
	if last != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeGrace)
		defer cancel()
	}
	switch err = s.askHost(ctx, "/version", &version); {
	case err == nil:
		s.fleetVersion.Store(&version)
	case last != nil:
		return *last, nil
	}
	return version, err
}

func (s *Server) protocol(ctx context.Context) ([]byte, error) {
	protocol, err := s.pool.Protocol(ctx)
	if errors.Is(err, pool.ErrNoBrowsers) {
		err = s.askHost(ctx, "/protocol", (*json.RawMessage)(&protocol))
	}
	return protocol, err
}

// askHost asks the nodes that host sessions, until one answers.
func (s *Server) askHost(ctx context.Context, path string, answer any) error {
	fleet, err := s.limiter.Status(ctx) // with an error, it has the nodes last seen
	if err == nil {
		err = errors.New("no node of the fleet has a --capacity above 0")
	}
	for _, node := range fleet.Nodes {
		if node.Capacity == 0 {
			continue
		}
		if err = s.askPeer(ctx, peerNode{node.Name, node.Address}, path, answer); err == nil {
			break
		}
	}
	return err
}

func (s *Server) serveLocalVersion(w http.ResponseWriter, r *http.Request) error {
	version, err := s.pool.Version(r.Context())
	if err != nil {
		return browserUnavailable(err)
	}
	writeJSON(w, http.StatusOK, version)
	return nil
}

func (s *Server) serveLocalProtocol(w http.ResponseWriter, r *http.Request) error {
	protocol, err := s.pool.Protocol(r.Context())
	if err != nil {
		return browserUnavailable(err)
	}
	writeJSON(w, http.StatusOK, json.RawMessage(protocol))
	return nil
}
