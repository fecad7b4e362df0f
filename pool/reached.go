package pool

import "net/url"

// EgressAddress returns the IP address and port at which the session's forward proxy last reached
// u's host and port. It is empty if that has not happened, or was through an upstream proxy.
func (l *Lease) EgressAddress(u *url.URL) string {
	if l.forward == nil {
		return ""
	}
	return l.forward.Reached(u)
}
