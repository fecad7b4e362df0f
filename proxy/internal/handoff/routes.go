package handoff

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/query"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const maxRequestBytes = 64 << 10

// request is what an HTTP or CDP client may say when it begins a handoff.
type request struct {
	Timeout json.RawMessage `json:"timeout"` // a duration, or a number of milliseconds
	Note    string          `json:"note"`
}

func (r request) asCall(site string) (call, error) {
	c := call{Begin: true, Note: r.Note, Site: site}
	text := strings.Trim(string(r.Timeout), `"`)
	if text == "" || text == "null" {
		return c, nil
	}
	var err error
	if c.Timeout, err = query.Duration(text); err != nil {
		return c, fault.BadOption.Errorf("the timeout is %.64q; it must be %v", text, err)
	}
	return c, nil
}

func (f *Handoffs) addRoutesAndCommands() {
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		f.Web.Handle(method+" /sessions/{name}/handoff", f.serveHandoff)
	}
	// A client that has only its CDP socket asks again and again: a command that waited would hold up its others.
	session.AddCommand(f.Sessions, "beginHandoff", func(ctx context.Context, h *session.Hosted, _ *cdp.Conn, r request) (any, error) {
		c, err := r.asCall(f.Site(ctx, h.Site))
		if err != nil {
			return nil, err
		}
		return f.carryOut(ctx, h, c)
	})
	for name, c := range map[string]call{"getHandoff": {}, "endHandoff": {End: true}} {
		session.AddCommand(f.Sessions, name, func(ctx context.Context, h *session.Hosted, _ *cdp.Conn, _ struct{}) (any, error) {
			return f.carryOut(ctx, h, c)
		})
	}
}

func (f *Handoffs) serveHandoff(w http.ResponseWriter, r *http.Request, caller string) error {
	c, err := f.readHandoffCall(w, r)
	if err != nil {
		return err
	}
	c.Name = r.PathValue("name")
	if c.Tenant, err = f.Web.Subject(r, caller); err != nil {
		return err
	}
	host, err := f.Locate(r.Context(), session.Key{Tenant: c.Tenant, Name: c.Name})
	if err != nil {
		return err
	}
	now, err := f.callAt(r.Context(), host, c)
	switch {
	case err != nil:
		return err
	case c.Begin:
		web.WriteJSON(w, http.StatusCreated, now)
	default:
		web.WriteJSON(w, http.StatusOK, now)
	}
	return nil
}

func (f *Handoffs) readHandoffCall(w http.ResponseWriter, r *http.Request) (c call, err error) {
	switch text := r.URL.Query().Get("wait"); {
	case r.Method == http.MethodDelete:
		c.End = true
	case r.Method == http.MethodPost:
		var given request
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&given); err != nil && !errors.Is(err, io.EOF) {
			return c, fault.BadOption.Errorf(`the body is not understood (%.200v); send none, or JSON such as {"timeout": "10m", "note": "Please log in"}`, err)
		}
		return given.asCall(f.Web.SiteOf(r))
	case text != "":
		if c.Wait, err = query.Duration(text); err != nil {
			return c, session.BadOption("wait", text, err)
		}
	}
	return c, nil
}
