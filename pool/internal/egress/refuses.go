package egress

import (
	"context"
	"errors"
	"net/netip"
)

// Allows looks the name up, and reports whether a connection to address would be tried.
func (d Dialer) Allows(ctx context.Context, address string) bool {
	_, err := d.resolve(ctx, address)
	return err == nil
}

// Refuses returns the refusal that a connection to address would meet, if that shows without asking a resolver.
func (d Dialer) Refuses(address string) error {
	host, port, err := splitHostPort(address)
	if err != nil {
		return err
	}
	if _, notLiteral := netip.ParseAddr(host); notLiteral != nil && !isLocalName(host) {
		return d.Policy.check(host, netip.Addr{}, port)
	}
	if _, err := d.resolve(context.Background(), address); errors.Is(err, ErrRefused) {
		return err
	}
	return nil
}
