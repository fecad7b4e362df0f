package egress

import (
	"net"
	"net/url"
	"sync"
)

const maxReached = 1024

// reached remembers the address that each host and port was last found at.
type reached struct {
	mu sync.Mutex
	at map[string]string
}

func (r *reached) note(address string, remote net.Addr) {
	host, port, _ := net.SplitHostPort(address)
	address = net.JoinHostPort(canonical(host), port)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.at == nil || len(r.at) == maxReached {
		r.at = map[string]string{}
	}
	r.at[address] = remote.String()
}

// Reached returns the IP address and port of the latest direct connection to u's host and port, or "".
func (s *Server) Reached(u *url.URL) string {
	r := s.dialer.reached
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.at[addressOf(u)]
}
