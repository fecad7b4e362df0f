package proxy

// NeedsToken reports whether callers must present an access token. [Server.SetTenants] can change that.
func (s *Server) NeedsToken() bool { return len(s.access.roster.Load().keys) > 0 }
