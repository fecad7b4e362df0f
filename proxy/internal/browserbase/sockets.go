package browserbase

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// socketPath has the part by which chromedp knows a websocket from a server to ask for one.
const socketPath = "/v1/connect/devtools/browser"

func (d *dialect) addSockets() {
	link.HandlePatiently(d.Node, "GET "+socketPath, errDeadLink, d.serveSocket)
}

func (d *dialect) socketURL(r *http.Request, ticket string) string {
	return d.Web.SocketURL(r, socketPath+"/", url.Values{web.TokenParameter: {ticket}})
}

// serveSocket is a CDP client's whole way. The first is the session's client, and those beside it are joiners.
func (d *dialect) serveSocket(w http.ResponseWriter, r *http.Request, visitor link.Visitor) error {
	b, right, err := d.bookings.admit(visitor, toHold, toJoin)
	if err != nil {
		return err
	}
	if err := link.CheckHandshake(r); err != nil {
		return err
	}
	r.Header.Set("User-Agent", visitor.UserAgent) // another node may have put its own
	request := b.requestOf(visitor)
	client, arrived := d.Hold(w, r, request), time.Now()
	defer client.Close()

	v, err := b.enter(client.Context(), request, right == toHold)
	if err == nil {
		err = d.pump(client, v, request)
	} else if client.Context().Err() != nil {
		d.CountLeaving(request, visitor.UserAgent, time.Since(arrived))
	}
	if err == nil || client.Context().Err() != nil {
		return nil
	}
	return client.Refuse(err, cdp.ErrorReply)
}

// pump connects a client to its session, and leaves the visit when either is done.
func (d *dialect) pump(client *held.Client, v *visit, request session.Request) (err error) {
	why := fault.EndClientLeft
	defer func() { v.leave(why) }()
	s := v.session
	if !v.holds {
		request.Join = true
		if s, err = d.Sessions.Attach(client.Context(), request, d.Locate); err != nil {
			return err
		}
		defer s.Close()
	}
	conn, err := s.Connect(s.Context())
	if err != nil {
		why = cmp.Or(s.Ending(), fault.EndNodeLost)
		return s.Refusal(err)
	}
	defer conn.Close()
	why = client.Pump(conn)
	return nil
}

// requestOf names the session, and says who has come for it.
func (b *booking) requestOf(visitor link.Visitor) session.Request {
	return session.Request{
		Options: session.Options{Tenant: b.options.Tenant, Name: b.options.Name},
		Client:  visitor.Client, UserAgent: visitor.UserAgent, Site: b.site,
	}
}
