package proxy

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/browserpool/browserpool/proxy/internal/calls"
	"github.com/browserpool/browserpool/proxy/internal/handoff"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/turns"
)

// A Turn is one caller's use of a session, during which the other callers of [Server.TakeTurn] wait.
type Turn = turns.Turn

// A Resident answers the calls of every turn at one session. It runs on the node
// that has the browser, so what it remembers lasts exactly as long as the session.
// It is given one call at a time, with its caller's hold on the session, and its reply is encoded as JSON.
//
// Deprecated: only browserpool's own packages have a use for it.
type Resident func(ctx context.Context, caller *Session, request json.RawMessage) (reply any, err error)

// SetResident says how to make the Resident of a session, as from [Server.Attach].
// Both ctx and session end with it, and need no closing. Call it before [Server.Run].
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) SetResident(start func(ctx context.Context, session *Session) Resident) {
	s.turns.NewResident = func(ctx context.Context, hold *session.Session) turns.Resident {
		resident := start(ctx, &Session{s, hold})
		return func(ctx context.Context, caller *session.Session, request json.RawMessage) (any, error) {
			return resident(ctx, &Session{s, caller}, request)
		}
	}
}

// TakeTurn is [Server.Open] for callers who share a session by its name. They are served
// one at a time, in the order that they reach its node, and each waits for [Config.QueueTimeout]
// at most. A named session is kept for a minute after each turn, unless one of them has
// given [Options.KeepAlive]. The caller must Close the turn; ctx bounds only the wait.
func (s *Server) TakeTurn(ctx context.Context, options Options) (*Turn, error) {
	return s.turns.Take(ctx, s.request(ctx, options))
}

// AddCalls lets work be cancelled through any node that has called it too. Call it once, before [Server.Run].
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) AddCalls() *calls.Calls { return calls.Add(s.node) }

// A Handoff is a session on loan to a person. It ends by itself at its timeout, or with the session.
type Handoff = handoff.Handoff

// BeginHandoff makes a link to the session's live view, with a note that tells the person what to do.
// A zero timeout means five minutes. The session is not idle until the handoff ends. A refusal is an [*Error].
func (s *Session) BeginHandoff(ctx context.Context, timeout time.Duration, note string) (*Handoff, error) {
	return s.server.handoffs.Begin(ctx, s.core, timeout, note)
}

// Handoff returns the session's latest handoff, whoever began it. If there has been none, the [*Error] is not_found.
func (s *Session) Handoff(ctx context.Context) (*Handoff, error) {
	return s.server.handoffs.Latest(ctx, s.core)
}

// PutFile stores a file in the session's folder, on whichever node has it. The name is
// a relative path, and names the file in DOM.setFileInputFiles too. A refusal is an [*Error].
func (s *Session) PutFile(ctx context.Context, name string, content io.Reader) error {
	return s.server.files.Put(ctx, s.core, name, content)
}

// OpenFile reads a file in the session's folder, such as a finished download. The caller must
// close it. A relative downloadPath, such as ".", is in that folder. A refusal is an [*Error].
func (s *Session) OpenFile(ctx context.Context, name string) (io.ReadCloser, error) {
	return s.server.files.Open(ctx, s.core, name)
}
