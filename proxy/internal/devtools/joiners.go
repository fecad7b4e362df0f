package devtools

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/query"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// A listing gives this many bytes of a title or a URL, which may be a whole document.
const maxListedBytes = 2000

func joins(given url.Values) bool {
	join, _ := strconv.ParseBool(given.Get(query.Join))
	return join
}

// optionsOf reads a query for its caller. Only to join may an admin name another tenant.
func (d *Door) optionsOf(r *http.Request, tenant string, given url.Values) (options session.Options, err error) {
	if joins(given) {
		if tenant, err = d.Web.Subject(r, tenant); err != nil {
			return options, err
		}
		given = maps.Clone(given)
		given.Del(web.TenantParameter)
	}
	options, err = d.ParseOptions(given)
	options.Tenant = tenant
	return options, err
}

// ServeJoiner is a joiner's whole way, from a handshake that has passed [held.Check]. attach gives it its hold on the session.
func (d *Door) ServeJoiner(w http.ResponseWriter, r *http.Request, request session.Request, attach func(context.Context, session.Request) (*session.Session, error)) error {
	client := held.Hold(d.Node, w, r, d.holdingOf(request))
	defer client.Close()
	s, err := attach(client.Context(), request)
	if err != nil {
		return err
	}
	defer s.End(fault.EndClientLeft)
	conn, err := s.Connect(client.Context())
	if err != nil {
		return s.Refusal(err)
	}
	defer conn.Close()
	s.End(client.Pump(conn))
	return nil
}

func (d *Door) attach(ctx context.Context, request session.Request) (*session.Session, error) {
	return d.Sessions.Attach(ctx, request, d.Locate)
}

// listTargets is /json/list for a running session: its real targets, the newest first, each with a socket that joins it.
func (d *Door) listTargets(w http.ResponseWriter, r *http.Request, key session.Key, given url.Values) error {
	list, err := d.targets.Ask(r.Context(), key, nil)
	if err != nil {
		return err
	}
	for i := range list {
		list[i].Socket = d.Web.SocketURL(r, "/devtools/page/"+list[i].ID, given)
	}
	web.WriteJSON(w, http.StatusOK, list)
	return nil
}

// targetsOf looks as an onlooker, since chrome://inspect asks every second and has not joined by that.
func (d *Door) targetsOf(ctx context.Context, h *session.Hosted, _ url.Values) ([]pageDescription, error) {
	s, err := d.Attach(ctx, h.Key())
	if err != nil {
		return nil, err
	}
	defer s.Close()
	conn, err := s.Connect(ctx)
	if err != nil {
		return nil, s.Refusal(err)
	}
	var found target.GetTargetsResult
	err = conn.Ask(ctx, func(ctx context.Context, browser cdpclient.Caller) (err error) {
		found, err = cdpclient.Call(ctx, browser, target.GetTargets, target.GetTargetsParams{})
		return err
	})
	if err != nil {
		return nil, s.Refusal(session.NoBrowser(err))
	}
	list := []pageDescription{}
	cut := func(text string) string { return text[:min(len(text), maxListedBytes)] }
	for _, t := range slices.Backward(found.TargetInfos) {
		list = append(list, pageDescription{ID: string(t.TargetID), Title: cut(t.Title), Type: t.Type, URL: cut(t.URL)})
	}
	return list, nil
}
