//go:build unix

package main

import (
	"fmt"
	"net"
)

type adminFlags struct {
	AdminListen string `placeholder:"HOST:PORT" help:"Serve metrics, status, health, the dashboard and pprof here, and not on --listen. Any but loopback needs --token or --no-auth."`
}

// listeners are a node's sockets. All but the public one may be nil.
type listeners struct{ public, admin, challenges net.Listener }

func (c *serveCommand) listen(public *net.TCPAddr) (*listeners, error) {
	admin, challenges, err := c.sideAddresses()
	if err != nil {
		return nil, err
	}
	on := new(listeners)
	if on.public, err = listenOn("--listen", public); err == nil && admin != nil {
		on.admin, err = listenOn("--admin-listen", admin)
	}
	if err == nil && challenges != nil {
		on.challenges, err = listenOn("--acme-http-listen", challenges)
	}
	if err != nil {
		on.close()
		return nil, err
	}
	return on, nil
}

// sideAddresses returns nil for one that is not set.
func (c *serveCommand) sideAddresses() (admin, challenges *net.TCPAddr, err error) {
	if c.AdminListen != "" {
		if admin, err = net.ResolveTCPAddr("tcp", c.AdminListen); err != nil {
			return nil, nil, fmt.Errorf("--admin-listen is not usable (%w); give a host and a port, such as 127.0.0.1:9223", err)
		}
		if !c.hasTokens() && !c.NoAuth && !admin.IP.IsLoopback() {
			return nil, nil, fmt.Errorf("--admin-listen %s lets other machines watch and take over sessions; set --token, or --no-auth if the network is trusted", c.AdminListen)
		}
	}
	if c.ACMEHTTPListen != "" {
		if challenges, err = net.ResolveTCPAddr("tcp", c.ACMEHTTPListen); err != nil {
			return nil, nil, fmt.Errorf("--acme-http-listen is not usable (%w); give a host and a port, or :80", err)
		}
	}
	return admin, challenges, nil
}

func listenOn(flag string, address *net.TCPAddr) (net.Listener, error) {
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; stop what is using the address or choose another with %s (a port below 1024 needs CAP_NET_BIND_SERVICE)", err, flag)
	}
	return listener, nil
}

func (on *listeners) close() {
	for _, listener := range []net.Listener{on.public, on.admin, on.challenges} {
		if listener != nil {
			listener.Close()
		}
	}
}

// describe returns log attributes that say where the node can be reached.
func (on *listeners) describe(servesTLS bool) []any {
	url, admin := "ws://", "http://"
	if servesTLS {
		url = "wss://"
	}
	attributes := []any{"url", url + on.public.Addr().String() + "/"}
	if on.admin != nil {
		if servesTLS && !on.admin.Addr().(*net.TCPAddr).IP.IsLoopback() {
			admin = "https://"
		}
		attributes = append(attributes, "admin", admin+on.admin.Addr().String()+"/")
	}
	if on.challenges != nil {
		attributes = append(attributes, "challenges", "http://"+on.challenges.Addr().String()+"/")
	}
	return attributes
}
