package proxy

import "context"

type jars struct{}

type sessionJar struct{}

func parseJar(o *Options, value string) error { o.Cookies = value; return nil }

func (s *Server) addJars() {}

func (s *Server) checkJar(Options) error { return nil }

func (h *hosted) joinJar(context.Context) error { return nil }

func (h *hosted) leaveJar() {}
