package relay

import (
	"bytes"
	"encoding/json"
	"net/url"
	"reflect"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// strictHeader is in the answer to a link's handshake if that node refuses a transfer with a field that it doesn't know.
// Nodes of the first release lack it, and would drop the field in silence.
const strictHeader = "Browserpool-Strict"

// A transfer asks a node for a session. It is the first message on a link. A field that is
// added here, or to laterOptions, must be left out while it is zero, or earlier nodes refuse every session.
type transfer struct {
	// Grant is the grant to claim. With none, the node is asked for a session that it has.
	Grant   string        `json:"grant,omitempty"`
	Waited  time.Duration `json:"waited"`
	Options struct {
		firstOptions
		laterOptions
	} `json:"options"`
	Proxy    string `json:"proxy,omitempty"`
	Client   string `json:"client"`
	Site     string `json:"site,omitempty"`
	Page     string `json:"page,omitempty"`
	PageURL  string `json:"pageURL,omitempty"`
	Watching bool   `json:"watching,omitempty"`
	Via      string `json:"via"`
	remarks
}

// remarks are only for the session's record, so they are not sent to a node of the first release, which keeps none.
type remarks struct {
	Labels    []string `json:"labels,omitempty"`
	UserAgent string   `json:"userAgent,omitempty"`
}

// firstOptions are those that every release knows. They never change.
type firstOptions struct {
	Tenant                  string        `json:"Tenant"`
	Name                    string        `json:"Name"`
	KeepAlive               time.Duration `json:"KeepAlive"`
	InTurn                  bool          `json:"InTurn"`
	Pages                   int           `json:"Pages"`
	NoInitialPage           bool          `json:"NoInitialPage"`
	Timeout                 time.Duration `json:"Timeout"`
	Mode                    cdp.Mode      `json:"Mode"`
	ChromeArgs              []string      `json:"ChromeArgs"`
	Persona                 persona       `json:"Persona"`
	WindowWidth             int           `json:"WindowWidth"`
	WindowHeight            int           `json:"WindowHeight"`
	IgnoreCertificateErrors bool          `json:"IgnoreCertificateErrors"`
	LaunchFlags             []string      `json:"LaunchFlags"`
	Proxy                   *struct{}     `json:"Proxy"` // always null, since a URL's JSON leaves out its login
	Egress                  egress        `json:"Egress"`
	Profile                 string        `json:"Profile"`
	Cookies                 string        `json:"Cookies"`
	Localhost               string        `json:"Localhost"`
}

type persona struct {
	UserAgent string `json:"UserAgent"`
	Timezone  string `json:"Timezone"`
	Locale    string `json:"Locale"`
}

type egress struct {
	PublicOnly bool     `json:"publicOnly"`
	Allow      []string `json:"allow"`
	Deny       []string `json:"deny"`
}

// laterOptions go only to a node that is strict.
type laterOptions struct {
	Alone                bool          `json:"Alone,omitzero"`
	CookiesInAllContexts bool          `json:"CookiesInAllContexts,omitzero"`
	Record               string        `json:"Record,omitzero"`
	Join                 bool          `json:"Join,omitzero"`
	Target               string        `json:"Target,omitzero"`
	WebDriver            bool          `json:"WebDriver,omitzero"`
	StrictFlags          bool          `json:"StrictFlags,omitzero"`
	Languages            string        `json:"Languages,omitzero"`
	Wishes               []string      `json:"Wishes,omitzero"`
	ProxyServer          string        `json:"ProxyServer,omitzero"`
	IdleTimeout          time.Duration `json:"IdleTimeout,omitzero"`
	Park                 time.Duration `json:"Park,omitzero"`
	From                 string        `json:"From,omitzero"`
	Extensions           []string      `json:"Extensions,omitzero"`
	Cache                string        `json:"Cache,omitzero"`
}

func newTransfer(t session.Transfer) transfer {
	w := transfer{Grant: t.Grant, Waited: t.Waited, Client: t.Client, Site: t.Site, Page: t.Page, PageURL: t.PageURL, Watching: t.Watching, Via: t.Via}
	w.Options.firstOptions = firstOptions{
		t.Tenant, t.Name, t.KeepAlive, t.InTurn, t.Pages, t.NoInitialPage, t.Timeout, t.Mode, t.ChromeArgs, persona(t.Persona),
		t.WindowWidth, t.WindowHeight, t.IgnoreCertificateErrors, t.LaunchFlags, nil, egress(t.Egress), t.Profile, t.Cookies, t.Localhost,
	}
	w.Options.Alone = t.Alone && t.Grant != "" // It can change nothing in a session that runs already.
	w.Options.CookiesInAllContexts, w.Options.Record = t.CookiesInAllContexts, t.Record
	w.Options.Join, w.Options.Target, w.Options.WebDriver = t.Join, t.Target, t.WebDriver
	w.Options.StrictFlags, w.Options.Wishes, w.Options.Languages = t.StrictFlags, t.Wishes, t.Languages
	w.Options.ProxyServer, w.Options.IdleTimeout, w.Options.Extensions = t.ProxyServer, t.IdleTimeout, t.Extensions
	w.Options.Park, w.Options.From, w.Options.Cache = t.Park, t.From, t.Cache
	w.remarks = remarks{t.Labels, t.UserAgent}
	if t.Proxy != nil {
		w.Proxy = t.Proxy.String()
	}
	return w
}

// needsStrictNode reports whether a node of the first release would not do all that w asks.
func (w transfer) needsStrictNode() bool {
	return !reflect.ValueOf(w.Options.laterOptions).IsZero() || w.Grant != "" && w.Options.Mode == cdp.Exclusive
}

// readTransfer refuses what it cannot take whole, in a way that sends the session back to the queue.
func readTransfer(message []byte) (t session.Transfer, err error) {
	var w transfer
	decoder := json.NewDecoder(bytes.NewReader(message))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&w); err != nil {
		return t, fault.NotReady.Errorf("the hosting node does not know all that the session asks for (%v); upgrade it", err)
	}
	o := w.Options
	t.Grant, t.Waited = w.Grant, w.Waited
	t.Request = session.Request{Client: w.Client, Site: w.Site, Page: w.Page, PageURL: w.PageURL, Watching: w.Watching, Via: w.Via, UserAgent: w.UserAgent, Target: o.Target, WebDriver: o.WebDriver}
	t.Options = session.Options{
		Tenant: o.Tenant, Name: o.Name, KeepAlive: o.KeepAlive, InTurn: o.InTurn, Pages: o.Pages, NoInitialPage: o.NoInitialPage,
		Timeout: o.Timeout, Mode: o.Mode, Alone: o.Alone, ChromeArgs: o.ChromeArgs, Persona: session.Persona(o.Persona),
		WindowWidth: o.WindowWidth, WindowHeight: o.WindowHeight, IgnoreCertificateErrors: o.IgnoreCertificateErrors,
		LaunchFlags: o.LaunchFlags, Egress: pool.Egress(o.Egress), Profile: o.Profile, Cookies: o.Cookies, Localhost: o.Localhost,
		CookiesInAllContexts: o.CookiesInAllContexts, Labels: w.Labels, Record: o.Record, Join: o.Join,
	}
	t.StrictFlags, t.Wishes, t.Languages, t.ProxyServer = o.StrictFlags, o.Wishes, o.Languages, o.ProxyServer
	t.IdleTimeout, t.Park, t.From, t.Extensions, t.Cache = o.IdleTimeout, o.Park, o.From, o.Extensions, o.Cache
	if w.Proxy != "" {
		if t.Proxy, err = url.Parse(w.Proxy); err != nil {
			return t, fault.BadOption.Errorf(`option "proxy" is not a URL`)
		}
	}
	return t, nil
}

// A receipt answers a transfer: with the id by which to ask for connections, or with a refusal.
type receipt struct {
	ID     string `json:"id,omitempty"`
	Record string `json:"record,omitempty"`
	fleet.Receipt
}
