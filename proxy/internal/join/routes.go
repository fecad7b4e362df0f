package join

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/query"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// maxTTL is the most that a client may ask for.
const maxTTL = time.Hour

// request is what an HTTP or CDP client may say when it asks for a link.
type request struct {
	TTL json.RawMessage `json:"ttl"` // a duration, or a number of milliseconds
}

func (r request) ttl() (time.Duration, error) {
	text := strings.Trim(string(r.TTL), `"`)
	if text == "" || text == "null" {
		return DefaultTTL, nil
	}
	ttl, err := query.Duration(text)
	if err == nil && (ttl == 0 || ttl > maxTTL) {
		err = errors.New("above zero, and an hour at most")
	}
	if err != nil {
		return 0, session.BadOption("ttl", text, err)
	}
	return ttl, nil
}

type answer struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (k Link) answer(site string) answer {
	return answer{k.URL(site), k.Expires.UTC().Truncate(time.Millisecond)}
}

func (l *Links) addRouteAndCommand() {
	l.node.Web.Handle("POST /sessions/{name}/join", l.serveRequest)
	session.AddCommand(l.node.Sessions, "createJoinLink", func(ctx context.Context, h *session.Hosted, from *cdp.Conn, r request) (any, error) {
		ttl, err := r.ttl()
		if err != nil {
			return nil, err
		}
		made, err := l.MakeHere(h, ttl)
		return made.answer(l.node.Site(ctx, h.SiteOf(from))), err
	})
}

func (l *Links) serveRequest(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := l.node.Web.Subject(r, caller)
	if err != nil {
		return err
	}
	var given request
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, web.MaxHeaderBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil && !errors.Is(err, io.EOF) {
		return fault.BadOption.Errorf(`the body is not understood (%.200v); send none, or JSON such as {"ttl": "10m"}`, err)
	}
	ttl, err := given.ttl()
	if err != nil {
		return err
	}
	made, err := l.Make(r.Context(), session.Key{Tenant: tenant, Name: r.PathValue("name")}, ttl)
	if err == nil {
		web.WriteJSON(w, http.StatusCreated, made.answer(l.node.Web.SiteOf(r)))
	}
	return err
}
