package webdriver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/chromedriver"
	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	maxCapabilitiesBytes = 1 << 20
	adoptionPath         = "/webdriver/adopt/"
)

// A setup is what a host needs to know of a WebDriver session, besides its terms. Nodes send it to each other.
type setup struct {
	Driver chromedriver.Capabilities `json:"driver"`
	Wanted wanted                    `json:"wanted"`
	// Downloads is the folder that the client names for them, which is "." for the session's own, or empty for none.
	Downloads string `json:"downloads,omitzero"`
	// IdleMillis, unless zero, shortens the idle timeout.
	IdleMillis int64 `json:"idleMillis,omitzero"`
	// Launched says that the capabilities are like those of Playwright's launch.
	Launched bool `json:"launched,omitzero"`
}

// An adoption is a host's answer to a setup.
type adoption struct {
	ID      string  `json:"id"`
	Browser browser `json:"browser"`
	// ServesFiles says that downloads can be had from se/files.
	ServesFiles bool `json:"servesFiles"`
}

// newSession is a client's way from its capabilities to a session that its host holds for it.
func (d *door) newSession(w http.ResponseWriter, r *http.Request, tenant string) error {
	asked, request, err := d.readRequest(w, r, tenant)
	if err != nil {
		return err
	}
	var adopted adoption
	arrived := time.Now()
	s, err := d.Sessions.Open(r.Context(), request, func(s *session.Session) (err error) {
		adopted, err = d.handOver(s, asked.setup)
		return err
	})
	if err == nil {
		defer s.Close()
	}
	if r.Context().Err() != nil {
		if err == nil {
			d.abandon(s, adopted.ID)
		}
		d.CountLeaving(request, "", time.Since(arrived))
		return nil
	}
	if fault.NotFound.Is(err) { // which W3C would take for a wrong route
		return fault.SessionEnded.Errorf("the session ended as it began; ask for another")
	} else if err != nil {
		return err
	}
	sockets := web.SocketAt(request.Site, r.Pattern+"/"+adopted.ID, nil)
	return answer(w, struct {
		ID           string       `json:"sessionId"`
		Capabilities capabilities `json:"capabilities"`
	}{adopted.ID, report(asked, adopted, s, sockets)})
}

func (d *door) readRequest(w http.ResponseWriter, r *http.Request, tenant string) (*order, session.Request, error) {
	request := session.Request{Client: d.Web.Client(r), UserAgent: r.UserAgent(), Site: d.Web.SiteOf(r), WebDriver: true}
	given, err := querystring.Parse(r.URL.RawQuery)
	if err != nil {
		return nil, request, err
	}
	body, err := readBody(w, r, maxCapabilitiesBytes)
	if fault.BodyTooLarge.Is(err) {
		err = fault.BadCapability.Errorf("the capabilities have more than %d MiB; leave out extensions and profiles, which no session can have", maxCapabilitiesBytes>>20)
	}
	if err != nil {
		return nil, request, err
	}
	asked, err := choose(body, func() (browser, error) { return d.fleetBrowser(r.Context()) })
	if err != nil {
		return nil, request, err
	}
	given, request.Wishes = asked.connectionOptions(given)
	if request.Options, err = d.ParseOptions(given); err != nil {
		return nil, request, err
	}
	if request.NoInitialPage {
		return nil, request, fault.BadOption.Errorf(`a WebDriver session begins with a window; leave out option "initialPage"`)
	}
	if chromeflag.NamesLoopback(request.ProxyServer) { // which would be the client's, and WebDriver has no way there
		return nil, request, fault.BadCapability.Errorf("a proxy on loopback must be the same for every scheme, and is the server's own; for one on your machine, launch browserpool-chrome")
	}
	request.Tenant = tenant
	asked.setup.Driver.AcceptInsecureCerts = request.IgnoreCertificateErrors // or BiDi's mapper would undo the option
	return asked, request, nil
}

// fleetBrowser asks the nodes that have a driver, until one answers. With no such node it returns the zero browser.
func (d *door) fleetBrowser(ctx context.Context) (found browser, err error) {
	ctx, cancel := context.WithTimeout(ctx, session.BrowserTimeout)
	defer cancel()
	if found, err = d.browser.Ask(ctx, d.Fleet.Self, nil); err == nil {
		return found, nil
	}
	status, err := d.Fleet.Status(ctx)
	for _, host := range status.Nodes {
		if !drives(host) {
			continue
		}
		if found, err = d.browser.Ask(ctx, fleet.PeerOf(host), nil); err == nil {
			return found, nil
		}
	}
	return browser{}, err
}

// handOver has the host of s adopt it.
func (d *door) handOver(s *session.Session, given setup) (adopted adoption, err error) {
	if s.Hosted() != nil {
		return d.adopt(s.Context(), s.Key(), given)
	}
	body, err := cdpclient.Marshal(given)
	if err != nil {
		return adopted, err
	}
	reply, err := d.Fleet.Call(s.Context(), s.Node(), s.Tenant, http.MethodPost, adoptionPath+s.Name, bytes.NewReader(body))
	if err != nil {
		return adopted, err
	}
	defer reply.Close()
	body, err = io.ReadAll(io.LimitReader(reply, web.MaxHeaderBytes))
	if err = errors.Join(err, cdpclient.Unmarshal(body, &adopted)); err != nil {
		return adopted, fleet.Unreachable("read the answer of %s: %v", s.Node(), err)
	}
	return adopted, nil
}

func (d *door) serveAdoption(w http.ResponseWriter, r *http.Request, tenant string) error {
	body, err := readBody(w, r, 2*maxCapabilitiesBytes)
	if err != nil {
		return err
	}
	given, err := parameters[setup](body, "another node sends")
	if err != nil {
		return err
	}
	adopted, err := d.adopt(r.Context(), session.Key{Tenant: tenant, Name: r.PathValue("name")}, given)
	if err == nil {
		web.WriteJSON(w, http.StatusOK, adopted)
	}
	return err
}

// adopt begins the visit of a session that this node hosts.
func (d *door) adopt(ctx context.Context, key session.Key, given setup) (adoption, error) {
	h := d.Sessions.Running(key)
	if h == nil {
		return adoption{}, session.NotFound(key)
	}
	own, err := d.supply.describe(ctx, nil)
	if err != nil {
		return adoption{}, err
	}
	if mismatch := given.Wanted.mismatch(own); mismatch != "" { // the nodes' Chromes differ
		return adoption{}, noMatch([]string{mismatch})
	}
	s, err := h.Adopt(ctx, time.Duration(given.IdleMillis)*time.Millisecond)
	if err != nil {
		return adoption{}, err
	}
	v := d.newVisit(link.NewSecret(d.Node), s, given)
	d.visits.add(v)
	d.Work.Go(v.run)
	return adoption{v.id, own, v.servesFiles()}, nil
}

// abandon ends a session whose client left just as it was made. If that fails, the idle timeout does.
func (d *door) abandon(s *session.Session, id string) {
	if s.Hosted() != nil {
		if v, _, _ := d.visits.find(id, s.Tenant); v != nil {
			v.session.End(fault.EndClientLeft)
		}
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), fleet.StatusTimeout)
	defer cancel()
	if reply, err := d.Fleet.Call(ctx, s.Node(), s.Tenant, http.MethodDelete, "/session/"+id, nil); err == nil {
		reply.Close()
	}
}
