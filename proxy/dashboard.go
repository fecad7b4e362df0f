package proxy

func (s *Server) addDashboard() {
	s.addNodeRoutes()
}
