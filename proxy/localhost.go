package proxy

import "github.com/browserpool/browserpool/pool"

type localhost struct{}

func parseLocalhost(*Options, string) error { return nil }

func (s *Server) checkLocalhost(Options) error { return nil }

func (*localhost) route(*hosted) pool.Local { return pool.Local{} }
