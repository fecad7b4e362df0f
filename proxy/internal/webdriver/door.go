// Package webdriver is the door for clients of W3C WebDriver and BiDi, as Selenium Grid serves them.
//
// A new session is admitted like any other, and then adopted by its host, which keeps a [visit] for it. Its id is a
// link's secret: it leads any node to that host, and some stock clients send nothing else. So no id is ever logged.
// Commands are carried out by a chromedriver, which starts with the first and has gone before the browser goes.
package webdriver

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/devtools"
	"github.com/browserpool/browserpool/proxy/internal/files"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

var methods = []string{http.MethodGet, http.MethodPost, http.MethodDelete}

type door struct {
	*devtools.Door
	files        *files.Files
	pingInterval time.Duration
	supply       *supply
	browser      fleet.Question[browser]
	visits       visits
	drivers      session.Slot[drivers]
}

// Add opens the door. driver is the setting --chromedriver.
func Add(n *node.Node, cdpDoor *devtools.Door, folders *files.Files, driver string, pingInterval time.Duration) {
	d := &door{Door: cdpDoor, files: folders, pingInterval: pingInterval, supply: newSupply(n, driver)}
	n.Work.Go(func() { d.supply.run(n.Sessions.Closing()) })
	n.Sessions.Add(session.Feature{Enter: d.enter})
	d.browser = fleet.Offer(n.Fleet, "GET /webdriver/browser", d.supply.describe)
	n.Fleet.Handle("POST "+adoptionPath+"{name}", d.serveAdoption)

	// Grid has its routes both at the root and under /wd/hub.
	for _, pattern := range []string{"/session", "/wd/hub/session"} {
		n.Web.HandleOpen(pattern, d.worded(notCreated, only(n.Web.Checked(d.newSession), http.MethodPost)))
	}
	for _, pattern := range []string{"/session/{id}", "/session/{id}/{command...}", "/wd/hub/session/{id}", "/wd/hub/session/{id}/{command...}"} {
		n.Web.HandleOpen(pattern, d.worded(unknownError, only(d.route, methods...)))
		for _, method := range methods {
			n.Fleet.Handle(method+" "+pattern, d.worded(unknownError, d.serveCommand))
		}
	}
	n.Web.HandleOpen("/wd/hub/status", d.worded(unknownError, only(d.serveStatus, http.MethodGet, http.MethodHead)))
	for _, pattern := range []string{"/wd/hub", "/wd/hub/"} {
		n.Web.HandleOpen(pattern, d.worded(unknownError, func(http.ResponseWriter, *http.Request, string) error {
			return fault.NotFound.Errorf("WebDriver has no such route; give this server's address to a client as it is, or with /wd/hub")
		}))
	}
}

// enter keeps a WebDriver client from a node that could not serve it, and a session's browser and folder until its driver has gone.
func (d *door) enter(ctx context.Context, h *session.Hosted, _ *pool.Request) (part session.Part, err error) {
	if h.WebDriver {
		_, err = d.supply.program(ctx)
	}
	return session.Part{Stop: d.drivers.Of(h).await}, err
}

// route takes a command to its session's host. A caller who has no valid access token has no tenant, and goes by the id alone.
func (d *door) route(w http.ResponseWriter, r *http.Request, _ string) error {
	caller, err := d.Web.CheckAny(r)
	if err != nil {
		return err
	}
	r.Header.Set(agentHeader, r.UserAgent())
	host, err := link.Maker(r.Context(), d.Node, r.PathValue("id"), errUnknownSession)
	switch {
	case err != nil:
		return err
	case d.Fleet.IsSelf(host):
		return d.serveCommand(w, r, caller)
	}
	defer d.Sessions.Passing()()
	return d.Fleet.Pass(w, r, host, caller)
}

// serveStatus needs no access token, as health checks have none. A full fleet is ready, since it has a queue.
func (d *door) serveStatus(w http.ResponseWriter, r *http.Request, _ string) error {
	var status struct {
		Ready   bool   `json:"ready"`
		Message string `json:"message"`
	}
	d.supply.awaitSearch(r.Context())
	switch fleetNow, err := d.Fleet.Status(r.Context()); {
	case d.Sessions.Closing().Err() != nil:
		status.Message = session.ErrDraining.Message
	case err != nil || fleetNow.Recovering:
		status.Message = "the queue is not available; see /readyz"
	case !slices.ContainsFunc(fleetNow.Nodes, drives):
		status.Message = session.ErrNoDriver.Message
	case !slices.ContainsFunc(fleetNow.Nodes, func(n limiter.NodeStatus) bool { return drives(n) && !n.Paused }):
		status.Message = "no node that has a chromedriver takes sessions just now; see /readyz on each"
	default:
		status.Ready, status.Message = true, "browserpool takes WebDriver sessions"
	}
	return answer(w, status)
}

func drives(n limiter.NodeStatus) bool { return n.Capacity > 0 && !n.Driverless }

func only(handler web.HandlerFunc, allowed ...string) web.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		if !slices.Contains(allowed, r.Method) {
			return wrongMethod(w, r, allowed...)
		}
		return handler(w, r, tenant)
	}
}
