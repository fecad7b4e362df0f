package proxy

type sessionHandoff struct{}

func (s *Server) addHandoffs() {}

func (*sessionHandoff) active() bool { return false }
