package cdp

// cookieWatch notes the cookies that a session's clients write by command.
type cookieWatch struct{}

// see is given each command of a client's, before the policy is applied to it.
func (w *cookieWatch) see(*command) {}
