package cdp

import (
	"context"
	"slices"
	"strings"
	"time"

	proto "github.com/chromedp/cdproto/target"
)

// maxMethodBytes is above the length of any real method.
const maxMethodBytes = 80

// activity is what a session has been doing and using. The Mux's lock guards it.
type activity struct {
	commands  [4]sentCommand // a ring
	sent      int
	page      *target  // the last that a command was sent to
	workedIn  proto.ID // see noteWork; empty stands for the newest page that is no popup
	crashedAt time.Time
	debugged  bool // a client has used a domain that would show it our scripts, or pause in them

	gauges map[*target]*gauge
	stored map[site]int64 // bytes, at the last count
}

type sentCommand struct {
	SentCommand
	command *command // until it is answered
}

// A SentCommand is one of a client's latest commands, without its parameters.
type SentCommand struct {
	Method   string
	At       time.Time
	Answered bool
}

func (a *activity) note(cmd *command) {
	if cmd.conn.porter {
		return
	}
	a.commands[a.sent%len(a.commands)] = sentCommand{SentCommand{Method: cmd.method, At: time.Now()}, cmd}
	a.sent++
	if t := cmd.from.target; t.info.Type == typePage && !t.backstage() && cmd.method != methodIsolate { // a live view's probe is no use of a page
		a.page = t
	}
	a.noteWork(cmd)
	switch domain, _, _ := strings.Cut(cmd.method, "."); domain {
	case "Debugger", "Profiler", "HeapProfiler":
		a.debugged = true
	}
}

// finished notes a command's reply, unless that only says that Chrome has gone.
func (a *activity) finished(cmd *command) {
	for i := range a.commands {
		if sent := &a.commands[i]; sent.command == cmd {
			sent.command, sent.Answered = nil, !cmd.conn.mux.gone
		}
	}
}

// LastCommands returns the last few that the session's clients sent, in no order. It works after the session has ended.
func (s *Session) LastCommands() []SentCommand {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	var last []SentCommand
	for _, sent := range s.activity.commands {
		if sent.Method != "" && len(sent.Method) <= maxMethodBytes && isName(sent.Method) {
			last = append(last, sent.SentCommand)
		}
	}
	return last
}

// CurrentPage returns the URL and title of the page that the session's clients last sent a command to, or else of
// its newest. If Chrome has not answered when ctx ends, they are what it last announced.
func (s *Session) CurrentPage(ctx context.Context) (url, title string) {
	m := s.mux
	var info proto.Info
	_ = m.awaitFor(ctx, s, func(finish func(error)) {
		t := s.currentPage()
		if t != nil {
			info = t.info.Info
		}
		if t == nil || t.isPhantom {
			finish(nil)
			return
		}
		// Chrome doesn't announce every change of title. The table is left alone, or the client would hear of one sooner than it should.
		m.call(m.root, proto.CommandGetTargetInfo, proto.GetTargetInfoParams{TargetID: info.TargetID}, func(r reply) {
			if fresh, err := result[infoEvent](r); err == nil {
				info = fresh.TargetInfo.Info
			}
			finish(nil)
		})
	})
	s.locked(func() { url, title = info.URL, info.Title })
	return url, title
}

// currentPage passes over blank pages, such as the one that a browser starts with, if there is another.
func (s *Session) currentPage() (current *target) {
	newestFirst := slices.Clone(s.targets)
	slices.Reverse(newestFirst)
	for _, t := range append([]*target{s.activity.page}, newestFirst...) {
		if t == nil || !t.shown || t.backstage() || t.info.Type != typePage || t.info.Subtype != "" {
			continue
		}
		if t.info.URL != blankURL || t.info.Title != blankURL && t.info.Title != "" {
			return t
		}
		if current == nil {
			current = t
		}
	}
	return current
}

// LastPageCrash returns when one of the session's targets last lost its renderer, or the zero time.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) LastPageCrash() time.Time {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	return s.activity.crashedAt
}

// Stop ends the session for its clients, with why as its Err. It doesn't block, and Close must still follow.
func (s *Session) Stop(why error) { s.locked(func() { s.stop(why) }) }
