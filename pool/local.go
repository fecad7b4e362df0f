package pool

// Local makes some ports of a session's localhost lead to another machine.
type Local struct{}
