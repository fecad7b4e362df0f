// Package cdp shares one Chrome among many clients of the DevTools protocol.
//
// A [Mux] owns the one connection to a Chrome. A [Session] is a private browser
// inside it: a set of browser contexts, one of which its client sees as the
// default. A [Conn] is one client socket onto a session. What the protocol calls
// a session, an attachment to one target, is a target session here.
//
// The invariant: a connection is sent only messages about its own session's
// targets, and no command of its reaches Chrome without passing the table in
// policy.go.
//
// One mutex, the Mux's, guards everything. Exported methods take it; unexported
// ones and reply callbacks run with it held, unless they take a context. Nothing
// blocks under it, or touches a disk or the log, so messages reach each client in
// the order that Chrome sent them and no client can hold up another.
//
// A panic ends the session whose work it was in, with [ErrInternal]. One in work
// that is no one session's ends [Mux.Run], and so that browser: see contain.go.
package cdp
