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
	on := new(listeners)
	var err error
	if on.public, err = listenOn("--listen", public); err == nil && c.AdminListen != "" {
		on.admin, err = c.listenForAdmins()
	}
	if err == nil && c.ACMEHTTPListen != "" {
		on.challenges, err = c.listenForChallenges()
	}
	if err != nil {
		on.close()
		return nil, err
	}
	return on, nil
}

func (c *serveCommand) listenForAdmins() (net.Listener, error) {
	address, err := c.adminAddress()
	if err != nil {
		return nil, err
	}
	return listenOn("--admin-listen", address)
}

func (c *serveCommand) adminAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", c.AdminListen)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--admin-listen is not usable (%w); give a host and a port, such as 127.0.0.1:9223", err)
	case !c.hasTokens() && !c.NoAuth && !address.IP.IsLoopback():
		return nil, fmt.Errorf("--admin-listen %s lets other machines watch and take over sessions; set --token, or --no-auth if the network is trusted", c.AdminListen)
	}
	return address, nil
}

func (c *serveCommand) listenForChallenges() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", c.ACMEHTTPListen)
	if err != nil {
		return nil, fmt.Errorf("--acme-http-listen is not usable (%w); give a host and a port, or :80", err)
	}
	return listenOn("--acme-http-listen", address)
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
