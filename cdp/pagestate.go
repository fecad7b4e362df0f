package cdp

// heard sees each event on a target session before it is routed.
func (ts *targetSession) heard(envelope) {}
