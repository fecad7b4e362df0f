package fault

// A Death is the failure of work that was in a Chrome when it died. Its code is [Crashed], which
// a crashed page and a lost node have too: those say nothing of what the work does to its neighbours.
type Death struct {
	// Ending is the session's, which names the browser and the likely cause.
	Ending string
}

func (d *Death) Error() string { return d.Unwrap().Error() }

// Unwrap returns what the caller is told.
func (d *Death) Unwrap() error { return Crashed.Errorf("the browser was lost (%s)", d.Ending) }

// Repeated is what the caller is told if the work had been set apart for an earlier death.
func (d *Death) Repeated() *Error {
	return Crashed.Errorf("this request most likely kills Chrome, which died again when it was tried alone (%s); change the page or the options before you send it again", d.Ending)
}
