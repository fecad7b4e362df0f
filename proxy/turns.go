package proxy

type residents struct{}

type turns struct{}

func (*Session) inTurn() bool { return false }

func (*hosted) awaitTurn(*Session) error { return nil }
