package proxy

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// fleetPath begins the routes that nodes call on each other, and has the version of what they say.
	fleetPath = "/fleet/v1"

	secretHeader = "Browserpool-Secret"
	nodeHeader   = "Browserpool-Node"   // the node that a request is meant for
	tenantHeader = "Browserpool-Tenant" // whose session a forwarded request is about

	forwardTimeout = 30 * time.Second // for the head of a forwarded request's answer
	maxAnswerBytes = 64 << 20
)

// A peerNode is a node of the fleet. Its address is an http or https URL.
type peerNode struct{ name, address string }

func (n peerNode) String() string { return "node " + n.name + " at " + n.address }

// handlePeer adds a route under fleetPath that only the fleet's nodes may call.
func (s *Server) handlePeer(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	s.handleOpen(strings.Replace(pattern, " ", " "+fleetPath, 1), func(w http.ResponseWriter, r *http.Request) error {
		secret := s.limiter.Secret()
		if secret == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get(secretHeader)), []byte(secret)) != 1 {
			return fault.Unauthorized.Errorf("this route is for the nodes of one fleet; give them the same --redis and --redis-prefix")
		}
		if r.Header.Get(nodeHeader) != s.cfg.Node {
			return fault.NotFound.Errorf("this address is now node %s; each node needs an --advertise of its own", s.cfg.Node)
		}
		return handler(w, r)
	})
}

func (s *Server) sign(header http.Header, node peerNode) http.Header {
	header.Set(secretHeader, s.limiter.Secret())
	header.Set(nodeHeader, node.name)
	header.Set("User-Agent", "browserpool")
	return header
}

// newPeerTransport ignores HTTP_PROXY, which must not see the fleet's secret.
func (s *Server) newPeerTransport() *http.Transport {
	return &http.Transport{
		DialContext:           (&net.Dialer{Timeout: s.silence()}).DialContext,
		TLSHandshakeTimeout:   s.silence(),
		ResponseHeaderTimeout: forwardTimeout,
		IdleConnTimeout:       httpIdleTimeout / 2,
	}
}

// dialPeer opens a websocket to another node. ctx bounds only the handshake.
func (s *Server) dialPeer(ctx context.Context, node peerNode, path string) (*websocket.Conn, error) {
	stop := func() bool { return true }
	defer func() { stop() }()
	dialer := websocket.Dialer{
		HandshakeTimeout: s.silence(),
		TLSClientConfig:  peerTLS(node.address, s.limiter.Secret()),
		NetDialContext: func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := s.peers.DialContext(dialing, network, address)
			if err == nil {
				stop = context.AfterFunc(ctx, func() { conn.Close() }) // gorilla heeds only a deadline
			}
			return conn, err
		},
	}
	ws, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(node.address, "http")+path, s.sign(http.Header{}, node))
	if response != nil {
		defer response.Body.Close()
		if err != nil {
			return nil, peerRefusal(node, response)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w", node, err)
	}
	return ws, nil
}

// askPeer decodes another node's answer to a GET under fleetPath.
func (s *Server) askPeer(ctx context.Context, node peerNode, path string, answer any) error {
	return s.requestPeer(ctx, node, http.MethodGet, path, answer)
}

// forTenant narrows a peer's route to one tenant.
func forTenant(path, tenant string) string {
	return path + "?" + url.Values{tenantParameter: {tenant}}.Encode()
}

func (s *Server) requestPeer(ctx context.Context, node peerNode, method, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, node.address+fleetPath+path, nil)
	if err != nil {
		return fmt.Errorf("reach %s: %w", node, err)
	}
	s.sign(request.Header, node)
	response, err := s.peers.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("reach %s: %w", node, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return peerRefusal(node, response)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(answer); err != nil {
		return fmt.Errorf("read the answer of %s: %w", node, err)
	}
	return nil
}

func peerRefusal(node peerNode, response *http.Response) error {
	var body struct{ Error Error }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxHeaderBytes)).Decode(&body) // if it is not a node, the status has to do
	return fmt.Errorf("%s answered %d %s", node, response.StatusCode, body.Error.Message)
}

// handleAtSession adds a route whose pattern has a session's {name}. Whichever
// node checks the request, handler runs on the one that has the session, and is
// given the session's tenant. Bodies are streamed both ways.
func (s *Server) handleAtSession(pattern string, handler HandlerFunc) {
	s.handlePeer(pattern, func(w http.ResponseWriter, r *http.Request) error {
		return handler(w, r, r.Header.Get(tenantHeader))
	})
	s.Handle(pattern, func(w http.ResponseWriter, r *http.Request, caller string) error {
		tenant, err := s.subject(r, caller)
		if err != nil {
			return err
		}
		node, err := s.locate(r.Context(), sessionKey{tenant, r.PathValue("name")})
		switch {
		case err != nil:
			return err
		case node.name == s.cfg.Node:
			return handler(w, r, tenant)
		default:
			return s.forward(w, r, node, tenant)
		}
	})
}

// locate returns the node that hosts a session, or else the one on which it waits.
func (s *Server) locate(ctx context.Context, key sessionKey) (peerNode, error) {
	here := peerNode{name: s.cfg.Node}
	if h := s.sessions.find(key); h != nil && h.ctx.Err() == nil {
		return here, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	held, found, err := s.limiter.Locate(ctx, key.tenant, key.name)
	if found {
		return peerNode{held.Node, held.Address}, nil
	}
	for _, waiter := range s.sessions.waiters() {
		if waiter.options.key() == key {
			return here, nil
		}
	}
	if err != nil {
		return peerNode{}, fleetUnknown(err)
	}
	return s.locateWaiter(ctx, key)
}

func (s *Server) locateWaiter(ctx context.Context, key sessionKey) (peerNode, error) {
	waiters, err := s.limiter.Waiters(ctx)
	if err != nil {
		return peerNode{}, fleetUnknown(err)
	}
	for _, waiter := range waiters {
		if (sessionKey{waiter.Tenant, waiter.Name}) != key {
			continue
		}
		fleet, err := s.limiter.Status(ctx)
		if err != nil {
			return peerNode{}, fleetUnknown(err)
		}
		for _, node := range fleet.Nodes {
			if node.Name == waiter.Node {
				return peerNode{node.Name, node.Address}, nil
			}
		}
	}
	return peerNode{}, noSession(key)
}

func fleetUnknown(err error) *Error {
	return fault.NotReady.Errorf("the fleet's state is not available (%v); check Redis", err)
}

// forward passes r to node, with the fleet's secret in place of the caller's credentials.
func (s *Server) forward(w http.ResponseWriter, r *http.Request, node peerNode, tenant string) (failure error) {
	target, err := url.Parse(node.address + fleetPath)
	if err != nil {
		return asRefusal(err)
	}
	(&httputil.ReverseProxy{
		Transport: s.peers,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			query := r.Out.URL.Query()
			query.Del(optionToken)
			r.Out.URL.RawQuery = query.Encode()
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Cookie")
			s.sign(r.Out.Header, node).Set(tenantHeader, tenant)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = asRefusal(fmt.Errorf("reach %s: %w", node, err))
		},
	}).ServeHTTP(w, r)
	return failure
}
