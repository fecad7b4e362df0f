package proxy

import "net/http"

// Refuse counts and logs err as if a [HandlerFunc] had returned it, and returns what the
// caller may be told. It is for a route whose protocol has its own shape for errors.
func (s *Server) Refuse(r *http.Request, err error) *Error { return s.refuse(r, err) }
