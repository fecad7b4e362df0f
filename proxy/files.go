package proxy

// FileConfig holds the limits on sessions' folders.
type FileConfig struct{}

type sessionFiles struct{}

func (s *Server) addFiles() {}
