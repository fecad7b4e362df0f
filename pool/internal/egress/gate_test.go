package egress

import (
	"errors"
	"net"
	"net/url"
	"testing"
)

func TestGateAllowsOnlyWhatEverySessionMay(t *testing.T) {
	var addresses [2]string
	for i := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		addresses[i] = listener.Addr().String()
	}
	allowed, private := addresses[0], addresses[1]
	d := Dialer{Gate: new(Gate), Resolver: net.DefaultResolver}
	dial := func(address string, want error) net.Conn {
		t.Helper()
		conn, err := d.DialContext(t.Context(), "tcp", address)
		if !errors.Is(err, want) {
			t.Fatalf("%s: got %v, want %v", address, err, want)
		}
		if err == nil {
			t.Cleanup(func() { _ = conn.Close() })
		}
		return conn
	}
	join := func(rules Rules) (leave func()) {
		policy, err := Parse(rules)
		if err == nil {
			leave, err = d.Gate.Join(policy, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		return leave
	}

	dial(allowed, ErrRefused)
	leaveLoose := join(Rules{})
	kept, cut := dial(allowed, nil), dial(private, nil)
	leaveStrict := join(Rules{PublicOnly: true, Allow: []string{allowed}})
	join(Rules{Deny: LinkLocal()})()
	if _, err := cut.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a connection that is now forbidden gave %v", err)
	}
	if _, err := kept.Write([]byte("x")); err != nil {
		t.Errorf("a connection that is still allowed gave %v", err)
	}
	dial(private, ErrRefused)
	dial(allowed, nil)
	leaveStrict()
	dial(private, nil)

	upstream := &url.URL{Scheme: "http", Host: private}
	if _, err := d.Gate.Join(Policy{}, upstream); !errors.Is(err, ErrOtherUpstream) {
		t.Errorf("a second route gave %v", err)
	}
	leaveLoose()
	if _, err := d.Gate.Join(Policy{}, upstream); err != nil {
		t.Fatal(err)
	}
	if _, err := kept.Write([]byte("x")); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a connection that goes round the new upstream gave %v", err)
	}
}
