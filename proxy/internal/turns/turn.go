package turns

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/chromedp/cdproto"

	"github.com/browserpool/browserpool/internal/cdpclient"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// A Turn is one caller's use of a session, during which the other callers wait.
type Turn struct {
	session *session.Session
	conn    *session.Conn
	keep    bool
}

// Take opens a session, or waits for a turn at the one of that name. The caller must Close the turn.
func (t *Turns) Take(ctx context.Context, request session.Request) (*Turn, error) {
	request.InTurn = true
	turn := &Turn{keep: request.Name != "" && t.mayKeep}
	var err error
	turn.session, err = t.Sessions.Open(ctx, request, func(s *session.Session) (err error) {
		turn.conn, err = s.Connect(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return turn, nil
}

// Name returns the session's name.
func (t *Turn) Name() string { return t.session.Name }

// RecordURL returns the address of the session's record, or "" if none is kept.
func (t *Turn) RecordURL() string { return session.RecordURL(t.session.Site, t.session.RecordID) }

// MarkFailed says in the session's record that the turn's work failed, if the session can still be reached.
func (t *Turn) MarkFailed(ctx context.Context, message string) {
	if !t.session.HostHasRecord {
		return
	}
	conn, err := t.session.Connect(ctx) // the turn's own may still be busy with that work
	if err != nil {
		return
	}
	defer conn.Close()
	_ = (&Turn{session: t.session, conn: conn}).command(ctx, "Browserpool.markFailed", struct {
		Message string `json:"message"`
	}{message}, nil)
}

// Kept reports whether the session outlasts the turn.
func (t *Turn) Kept() bool { return t.keep }

type residentCall struct {
	Keep    bool `json:"keep"`
	Request any  `json:"request"`
}

// Call passes request to the session's Resident and decodes its reply. After an
// error, which is a refusal or ctx's, the turn is of no further use.
func (t *Turn) Call(ctx context.Context, request, reply any) error {
	return t.command(ctx, "Browserpool.callResident", residentCall{t.keep, request}, reply)
}

// End ends the session itself, kept or not, and waits for that.
func (t *Turn) End(ctx context.Context) {
	_ = t.command(ctx, "Browser.close", struct{}{}, new(struct{})) // the ending may overtake the reply
	select {
	case <-t.session.Context().Done():
	case <-ctx.Done():
	}
}

// command relies on the connection having no subscriptions: the next message is the reply.
func (t *Turn) command(ctx context.Context, method string, params, result any) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	var messages [][]byte
	if err = t.conn.Send(ctx, cdpclient.Message{ID: new(int64(1)), Method: method, Params: encoded}.Bytes()); err == nil {
		messages, err = t.conn.Receive(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		t.session.End(session.EndingOf(err))
		return t.session.Refusal(err)
	}
	reply, err := cdpclient.Parse(messages[0])
	if refusal, refused := errors.AsType[*cdproto.Error](reply.Into(nil)); refused {
		return fault.SessionEnded.Errorf("%s", refusal.Message)
	}
	if err == nil && result != nil {
		err = json.Unmarshal(reply.Result, result)
	}
	if err != nil {
		return fault.Internal.Errorf("the session's node gave an answer that cannot be read (%v); run one version on every node", err)
	}
	return nil
}

// Close gives the session to the next in turn. A second call is harmless.
func (t *Turn) Close() {
	t.conn.Close()
	t.session.Close()
}
