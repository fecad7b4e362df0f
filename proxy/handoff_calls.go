package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// handoffRound is the longest wait that one node asks of another, well within forwardTimeout.
	handoffRound        = forwardTimeout / 2
	maxHandoffCallBytes = 64 << 10
)

// A Handoff is a session on loan to a person. It ends by itself at its timeout, or with the session.
type Handoff struct {
	// URL shows the session, and gives control of it, to anyone who opens it. Keep it out of logs.
	URL string
	// Expires is when the handoff ends at the latest.
	Expires time.Time
	// Open is whether the person still had the session when this value was returned.
	Open bool

	session *Session
	node    peerNode
}

// BeginHandoff makes a link to the session's live view, with a note that tells the person what to do.
// A zero timeout means five minutes. The session is not idle until the handoff ends. A refusal is an [*Error].
func (s *Session) BeginHandoff(ctx context.Context, timeout time.Duration, note string) (*Handoff, error) {
	return s.handoff(ctx, handoffCall{Begin: true, Timeout: timeout, Note: note, Site: s.server.site(ctx, s.options.Options)})
}

// Handoff returns the session's latest handoff, whoever began it. If there has been none, the [*Error] is not_found.
func (s *Session) Handoff(ctx context.Context) (*Handoff, error) {
	return s.handoff(ctx, handoffCall{})
}

func (s *Session) handoff(ctx context.Context, call handoffCall) (*Handoff, error) {
	o := &Handoff{session: s, node: peerNode{name: s.server.cfg.Node}}
	if r, relayed := s.place.(*remote); relayed {
		o.node = r.node
	}
	status, err := o.call(ctx, call)
	if err != nil {
		return nil, err
	}
	o.URL, o.Expires, o.Open = status.URL, status.ExpiresAt, status.State == handoffOpen
	return o, nil
}

// Wait blocks until the handoff ends, and returns nil if the person handed the session back. Otherwise
// it returns an [*Error], such as handoff_timeout, or the error of ctx, which leaves the handoff open.
func (o *Handoff) Wait(ctx context.Context) error {
	status, err := o.call(ctx, handoffCall{Wait: 2 * maxHandoffTimeout})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case status.State == handoffHandedBack:
		return nil
	case status.State == handoffTimedOut:
		return fault.HandoffTimeout.Errorf("nobody handed the session back in time; give the handoff a longer timeout")
	case status.State == handoffWithdrawn:
		return fault.HandoffEnded.Errorf("the handoff was ended before the person handed the session back")
	case err != nil && o.session.ctx.Err() == nil:
		return err
	default:
		return fault.SessionEnded.Errorf("the session ended before the person handed it back")
	}
}

// End takes the session back, and the link stops working. It does nothing to a handoff that has ended.
func (o *Handoff) End(ctx context.Context) error {
	_, err := o.call(ctx, handoffCall{End: true})
	if refusal, ok := errors.AsType[*Error](err); ok && (refusal.Code == fault.HandoffEnded.Name || refusal.Code == fault.NotFound.Name) {
		return nil
	}
	return err
}

func (o *Handoff) call(ctx context.Context, call handoffCall) (handoffStatus, error) {
	call.Tenant, call.Name = o.session.options.Tenant, o.session.Name()
	if o.URL != "" {
		call.Tag = tagOf(o.URL)
	}
	return o.session.server.callHandoff(ctx, o.node, call)
}

// callHandoff carries out a call on the node that hosts the session.
func (s *Server) callHandoff(ctx context.Context, node peerNode, call handoffCall) (handoffStatus, error) {
	if node.name == s.cfg.Node {
		key := sessionKey{call.Tenant, call.Name}
		if h := s.sessions.find(key); h != nil {
			return h.callHandoff(ctx, call)
		}
		return handoffStatus{}, fault.NotFound.Errorf("the tenant %.64q has no running session named %.128q; GET /sessions lists those that there are", key.tenant, key.name)
	}
	if err := call.check(); err != nil {
		return handoffStatus{}, err
	}
	for until := time.Now().Add(call.Wait); ; {
		call.Wait = min(time.Until(until), handoffRound)
		status, err := s.relayHandoffCall(ctx, node, call)
		if err != nil {
			return status, cmp.Or(ctx.Err(), error(asRefusal(err)))
		}
		if status.State != handoffOpen || !time.Now().Before(until) {
			return status, nil
		}
		call.Tag = tagOf(status.URL)
	}
}

// handoffAnswer is one node's answer to another's call.
type handoffAnswer struct {
	receipt
	Handoff handoffStatus `json:"handoff"`
}

func (s *Server) relayHandoffCall(ctx context.Context, node peerNode, call handoffCall) (handoffStatus, error) {
	var answer handoffAnswer
	encoded, err := json.Marshal(call)
	if err == nil {
		err = s.requestPeer(ctx, node, http.MethodPost, "/handoff?call="+url.QueryEscape(string(encoded)), &answer)
	}
	if answer.Refusal != nil {
		answer.Refusal.Status, err = answer.Status, answer.Refusal
	}
	return answer.Handoff, err
}

func (s *Server) serveHandoffCall(w http.ResponseWriter, r *http.Request) error {
	var call handoffCall
	if err := json.Unmarshal([]byte(r.URL.Query().Get("call")), &call); err != nil {
		return fmt.Errorf("read another node's call on a handoff: %w", err)
	}
	status, err := s.callHandoff(r.Context(), peerNode{name: s.cfg.Node}, call)
	answer := handoffAnswer{Handoff: status}
	if err != nil {
		answer.Refusal = asRefusal(err)
		answer.Status = answer.Refusal.Status
	}
	writeJSON(w, http.StatusOK, answer)
	return nil
}

// handoffRequest is what an HTTP or CDP client may say when it begins a handoff.
type handoffRequest struct {
	Timeout json.RawMessage `json:"timeout"` // a duration, or a number of milliseconds
	Note    string          `json:"note"`
}

func (r handoffRequest) call(site string) (handoffCall, error) {
	call := handoffCall{Begin: true, Note: r.Note, Site: site}
	text := strings.Trim(string(r.Timeout), `"`)
	if text == "" || text == "null" {
		return call, nil
	}
	var err error
	if call.Timeout, err = parseDuration(text); err != nil {
		return call, fault.BadOption.Errorf("the timeout is %.64q; it must be %v", text, err)
	}
	return call, nil
}

func (s *Server) addHandoffs() {
	s.addHandoffLinks(s.newLiveViews())
	s.handlePeer("POST /handoff", s.serveHandoffCall)
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		s.Handle(method+" /sessions/{name}/handoff", s.serveHandoff)
	}
}

func (s *Server) serveHandoff(w http.ResponseWriter, r *http.Request, caller string) error {
	call, err := s.readHandoffCall(w, r)
	if err != nil {
		return err
	}
	call.Name = r.PathValue("name")
	if call.Tenant, err = s.subject(r, caller); err != nil {
		return err
	}
	node, err := s.locate(r.Context(), sessionKey{call.Tenant, call.Name})
	if err != nil {
		return err
	}
	status, err := s.callHandoff(r.Context(), node, call)
	switch {
	case err != nil:
		return err
	case call.Begin:
		writeJSON(w, http.StatusCreated, status)
	default:
		writeJSON(w, http.StatusOK, status)
	}
	return nil
}

func (s *Server) readHandoffCall(w http.ResponseWriter, r *http.Request) (call handoffCall, err error) {
	switch wait := r.URL.Query().Get("wait"); {
	case r.Method == http.MethodDelete:
		call.End = true
	case r.Method == http.MethodPost:
		var request handoffRequest
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxHandoffCallBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil && !errors.Is(err, io.EOF) {
			return call, fault.BadOption.Errorf(`the body is not understood (%.200v); send none, or JSON such as {"timeout": "10m", "note": "Please log in"}`, err)
		}
		return request.call(s.siteOf(r))
	case wait != "":
		if call.Wait, err = parseDuration(wait); err != nil {
			return call, fault.BadOption.Errorf(`option "wait" is %.64q; it must be %v`, wait, err)
		}
	}
	return call, nil
}

// A client that has only its CDP socket asks again and again: a command that waited would hold up its others.
func init() {
	addOwnCommand("beginHandoff", func(ctx context.Context, h *hosted, _ *cdp.Conn, request handoffRequest) (any, error) {
		call, err := request.call(h.server.site(ctx, h.options.Options))
		if err != nil {
			return nil, err
		}
		return h.callHandoff(ctx, call)
	})
	addOwnCommand("getHandoff", func(ctx context.Context, h *hosted, _ *cdp.Conn, _ struct{}) (any, error) {
		return h.callHandoff(ctx, handoffCall{})
	})
	addOwnCommand("endHandoff", func(ctx context.Context, h *hosted, _ *cdp.Conn, _ struct{}) (any, error) {
		return h.callHandoff(ctx, handoffCall{End: true})
	})
}
