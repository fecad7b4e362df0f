package proxy

type profiles struct{}

func parseProfile(o *Options, value string) error { o.Profile = value; return nil }

func (s *Server) addProfiles() {}
