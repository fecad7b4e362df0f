package cdp

import "time"

// Chrome (156) answers Page.startScreenRecording while the recorder's first tasks are still queued, and dies if
// one of them finds it gone. So whatever may end a recording waits until the session's new ones have settled.

// recorderSettling is far longer than those tasks take, since Chrome gives no sign of their end.
const recorderSettling = 250 * time.Millisecond

// newRecordings are a session's recordings that have yet to settle.
type newRecordings struct {
	count   int
	waiting []func()
}

func startRecording(cmd *command) error {
	// Full Chromium (156) dies of about one in fifteen of these, even once they have settled.
	if audio, err := param[bool](cmd, "audio"); err != nil {
		return err
	} else if audio {
		return errorf(codeInvalidParams, "a recording with audio can crash the browser, which is shared; leave audio out, or connect with ?mode=dedicated")
	}
	m, fresh := cmd.conn.mux, &cmd.conn.session.recordings
	fresh.count++
	cmd.replied = func() {
		time.AfterFunc(recorderSettling, func() {
			// The round trip is for a Chrome that was too busy to use the time.
			m.locked(func() { m.call(m.root, methodPing, nil, func(reply) { fresh.settled() }) })
		})
	}
	return forward(cmd)
}

func (r *newRecordings) settled() {
	for r.count--; r.count == 0 && len(r.waiting) > 0; {
		next := r.waiting[0]
		r.waiting = r.waiting[1:]
		next()
	}
}

// whenSettled runs then once s has no new recording. A nil session has none.
func (s *Session) whenSettled(then func()) {
	if s == nil || s.recordings.count == 0 {
		then()
		return
	}
	s.recordings.waiting = append(s.recordings.waiting, then)
}

// afterRecordings delays a command while its session has a new recording, and then has carryOn see to it.
func (c *command) afterRecordings(carryOn func() error) error {
	s := c.conn.session
	if s.recordings.count == 0 {
		return carryOn()
	}
	d := c.delay()
	s.whenSettled(func() { d.end(carryOn) })
	return nil
}

func stopRecording(cmd *command) error {
	return cmd.afterRecordings(func() error { return forward(cmd) })
}
