package egress

import (
	"crypto/rand"
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// listeners holds the netip.AddrPort of every forward proxy in the process, with its *Server, and of every Inlet.
var listeners sync.Map

// listen picks an address that is hard to guess. Chrome can't be given a password
// for a proxy, so the address is all that keeps one session off another's.
func listen() (net.Listener, netip.AddrPort, error) {
	addr := localhost
	if runtime.GOOS == "linux" { // where all of 127.0.0.0/8 is loopback
		var random [3]byte
		rand.Read(random[:])
		addr = netip.AddrFrom4([4]byte{127, 1 + random[0]%254, random[1], random[2]})
	}
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 0)))
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	return listener, netip.AddrPortFrom(addr, listener.Addr().(*net.TCPAddr).AddrPort().Port()), nil
}

func isListener(address netip.AddrPort) bool {
	_, found := listeners.Load(address)
	return found
}

// NamesListener reports whether a proxy setting for Chrome names a forward proxy of ours.
func NamesListener(setting string) (found bool) {
	for key := range listeners.Range {
		address := key.(netip.AddrPort)
		text := address.Addr().String() + ":"
		if address.Addr() == localhost { // which has too many names to list
			text = ":"
		}
		if strings.Contains(setting, text+strconv.Itoa(int(address.Port()))) {
			return true
		}
	}
	return false
}
