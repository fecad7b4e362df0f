package pool

// Refuses says ahead of time that DialContext would not connect to address. It looks up no name, so it may miss a refusal.
func (e Egress) Refuses(address string) error {
	dialer, err := e.dialer(nil)
	if err != nil {
		return err
	}
	return dialer.Refuses(address)
}
