package browserbase

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// releasePatience is how long a release waits for the browser to go, within the time that one node gives another.
const releasePatience = fleet.AnswerTimeout / 2

// errUnknownSession is the same for another tenant's session and for one that never was.
var errUnknownSession = fault.NotFound.Errorf("there is no such session; it ended a while ago, the node that created it has stopped, or it is another tenant's")

// An answer is what a booking's node says of it. It has no tickets once the session has ended.
type answer struct {
	fleet.Receipt
	Session description      `json:"session"`
	Tickets map[right]string `json:"tickets"`
}

func (d *dialect) addSessions() {
	d.calls = fleet.Offer(d.Fleet, "POST /browserbase/session", d.answerCall)
	d.lists = fleet.Offer(d.Fleet, "GET /browserbase/sessions", d.listOwn)
	d.handle("POST /v1/sessions", d.create)
	d.handle("GET /v1/sessions", d.list)
	d.handle("GET /v1/sessions/{id}", d.retrieve)
	d.handle("POST /v1/sessions/{id}", d.release)
	d.handle("GET /v1/sessions/{id}/debug", d.debug)
}

func (d *dialect) create(w http.ResponseWriter, r *http.Request, tenant string) error {
	var o order
	if err := readBody(w, r, &o); err != nil {
		return err
	}
	contextID := o.Settings.Context.ID
	if isJar(contextID) {
		if _, err := d.findContext(r.Context(), tenant, contextID); err != nil {
			return err
		}
	}
	options, terms, err := d.termsOf(r.Context(), &o, session.Options{Tenant: tenant, Name: newID(d.Name)})
	if err != nil {
		return err
	}
	if d.Sessions.Closing().Err() != nil {
		return session.ErrDraining
	}
	_, token := d.Web.Identify(r)
	b := d.newBooking(options, terms, d.Web.SiteOf(r), token, description{
		KeepAlive: o.KeepAlive, ProjectID: cmp.Or(o.ProjectID, tenant), ContextID: contextID, UserMetadata: o.UserMetadata,
	})
	if err := d.bookings.add(b); err != nil {
		return err
	}
	d.Work.Go(contain.Guard{Log: d.Log}.Func(b.run))
	d.Log.Debug("session created", "session", options.Name, "tenant", tenant, "client", d.Web.Client(r))
	told := b.describe()
	told.ConnectURL = d.socketURL(r, b.ticket(toHold, 0))
	web.WriteJSON(w, http.StatusCreated, told)
	return nil
}

// call asks the node that has the session in r's path.
func (d *dialect) call(r *http.Request, tenant string, asked url.Values) (answer, error) {
	id := r.PathValue("id")
	maker, err := link.Maker(r.Context(), d.Node, compact(id), errUnknownSession)
	if err != nil {
		return answer{}, err
	}
	asked.Set(web.TenantParameter, tenant)
	asked.Set("id", id)
	got, err := d.calls.Ask(r.Context(), maker, asked)
	return got, cmp.Or(err, got.Err())
}

func (d *dialect) answerCall(ctx context.Context, asked url.Values) (answer, error) {
	b := d.bookings.find(asked.Get("id"))
	if b == nil || b.options.Tenant != asked.Get(web.TenantParameter) {
		return answer{Receipt: d.Fleet.ReceiptOf(errUnknownSession)}, nil
	}
	if asked.Has("release") {
		b.cancel(fault.ByTenant(endReleased, b.options.Tenant))
	}
	if b.ctx.Err() != nil {
		b.awaitEnd(ctx)
		return answer{Session: b.describe()}, nil
	}
	var expiry int64
	if ttl, err := time.ParseDuration(asked.Get("ttl")); err == nil {
		expiry = time.Now().Add(ttl).UnixMilli()
	}
	return answer{Session: b.describe(), Tickets: map[right]string{
		toHold: b.ticket(toHold, 0), toJoin: b.ticket(toJoin, expiry), toView: b.ticket(toView, expiry),
	}}, nil
}

// awaitEnd is for a booking that has its ending.
func (b *booking) awaitEnd(ctx context.Context) {
	select {
	case <-b.over:
	case <-ctx.Done():
	case <-time.After(releasePatience):
	}
}

func (d *dialect) retrieve(w http.ResponseWriter, r *http.Request, tenant string) error {
	got, err := d.call(r, tenant, url.Values{})
	if err != nil {
		return err
	}
	if got.Tickets != nil {
		got.Session.ConnectURL = d.socketURL(r, got.Tickets[toHold])
	}
	web.WriteJSON(w, http.StatusOK, got.Session)
	return nil
}

func (d *dialect) release(w http.ResponseWriter, r *http.Request, tenant string) error {
	var update struct {
		Status    string `json:"status"`
		ProjectID string `json:"projectId"`
	}
	if err := readBody(w, r, &update); err != nil {
		return err
	}
	if update.Status != "REQUEST_RELEASE" {
		return badField("status", "REQUEST_RELEASE")
	}
	got, err := d.call(r, tenant, url.Values{"release": {"true"}})
	if err == nil {
		web.WriteJSON(w, http.StatusOK, got.Session)
	}
	return err
}

// liveURLs are both the same view, which has no DevTools round it.
type liveURLs struct {
	DebuggerURL           string `json:"debuggerUrl"`
	DebuggerFullscreenURL string `json:"debuggerFullscreenUrl"`
}

type livePage struct {
	liveURLs
	ID         string `json:"id"`
	URL        string `json:"url"`
	Title      string `json:"title"`
	FaviconURL string `json:"faviconUrl"`
}

func (d *dialect) debug(w http.ResponseWriter, r *http.Request, tenant string) error {
	asked := url.Values{}
	if text := r.URL.Query().Get("expiresIn"); text != "" {
		if seconds, err := strconv.ParseInt(text, 10, 32); err != nil || seconds < 1 {
			return badField("expiresIn", "a whole number of seconds, above zero")
		}
		asked.Set("ttl", text+"s")
	}
	got, err := d.call(r, tenant, asked)
	if err != nil {
		return err
	}
	if got.Tickets == nil {
		return fault.SessionEnded.Errorf("the session has ended, so it has no live view; GET /records?name=%s has what it left", got.Session.ID)
	}
	view, pages := d.Web.SiteOf(r)+livePath+"#"+got.Tickets[toView], []livePage{}
	if got.Session.Status == running {
		open, err := d.Pages(r.Context(), session.Key{Tenant: tenant, Name: got.Session.ID})
		if err != nil {
			return err
		}
		for _, page := range open {
			own := view + "&page=" + url.QueryEscape(page.ID)
			pages = append(pages, livePage{liveURLs: liveURLs{own, own}, ID: page.ID, URL: page.URL, Title: page.Title})
		}
	}
	web.WriteJSON(w, http.StatusOK, struct {
		liveURLs
		Pages []livePage `json:"pages"`
		WSURL string     `json:"wsUrl"`
	}{liveURLs{view, view}, pages, d.socketURL(r, got.Tickets[toJoin])})
	return nil
}

// list fails if a node does not answer, since its shape has no way to say that it lacks some.
func (d *dialect) list(w http.ResponseWriter, r *http.Request, tenant string) error {
	given, asked := r.URL.Query(), fleet.ForTenant(tenant)
	if _, err := filterOf(given); err != nil {
		return err
	}
	asked["status"], asked["q"] = given["status"], given["q"]
	nodes, err := d.makers(r.Context())
	if err != nil {
		return err
	}
	parts, failures := d.lists.AskAll(r.Context(), nodes, asked)
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	list := append([]description{}, slices.Concat(parts...)...)
	slices.SortFunc(list, func(a, b description) int { return b.CreatedAt.Compare(a.CreatedAt) })
	web.WriteJSON(w, http.StatusOK, list)
	return nil
}

// makers returns the nodes that may have bookings. With an error, it may lack some.
func (d *dialect) makers(ctx context.Context) ([]limiter.NodeStatus, error) {
	all, err := d.Fleet.Status(ctx)
	return d.Fleet.WithSelf(slices.DeleteFunc(slices.Clone(all.Nodes), func(n limiter.NodeStatus) bool { return n.Earlier })), err
}

func (d *dialect) listOwn(_ context.Context, asked url.Values) (list []description, err error) {
	matches, err := filterOf(asked)
	if err != nil {
		return nil, err
	}
	for _, b := range d.bookings.of(asked.Get(web.TenantParameter)) {
		if told := b.describe(); matches(told) {
			list = append(list, told)
		}
	}
	return list, nil
}

var metadataQuery = regexp.MustCompile(`^user_metadata\['(.+?)'\]:'(.*)'$`)

// filterOf reads the parameters of a listing.
func filterOf(given url.Values) (func(description) bool, error) {
	status, q := given.Get("status"), given.Get("q")
	if !slices.Contains([]string{"", pending, running, completed, timedOut, failed}, status) {
		return nil, badField("status", "PENDING, RUNNING, COMPLETED, TIMED_OUT or ERROR")
	}
	parts := metadataQuery.FindStringSubmatch(q)
	if q != "" && (parts == nil || strings.Contains(parts[2], "user_metadata[")) {
		return nil, badField("q", "one condition, such as user_metadata['run']['id']:'7'")
	}
	return func(told description) bool {
		return (status == "" || told.Status == status) && (q == "" || hasAt(told.UserMetadata, strings.Split(parts[1], "']['"), parts[2]))
	}, nil
}

func hasAt(object map[string]json.RawMessage, path []string, want string) bool {
	value, found := object[path[0]]
	if len(path) == 1 {
		return found && scalar(value) == want
	}
	var inner map[string]json.RawMessage
	return json.Unmarshal(value, &inner) == nil && hasAt(inner, path[1:], want)
}
