package fleet

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// prefix begins the routes that nodes call on each other, and has the version of what they say.
	prefix = "/fleet/v1"

	secretHeader = "Browserpool-Secret"
	nodeHeader   = "Browserpool-Node"   // the node that a request is meant for
	tenantHeader = "Browserpool-Tenant" // on whose behalf
	callerHeader = "Browserpool-Caller" // whose access token a forwarded request had
)

// Handle adds a route that only the fleet's nodes may call. Its handler is given the tenant that the caller names.
func (f *Fleet) Handle(pattern string, handler web.HandlerFunc) {
	f.routes.HandleOpen(strings.Replace(pattern, " ", " "+prefix, 1), func(w http.ResponseWriter, r *http.Request, _ string) error {
		secret := f.limiter.Secret()
		if secret == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get(secretHeader)), []byte(secret)) != 1 {
			return fault.Unauthorized.Errorf("this route is for the nodes of one fleet; give them the same --redis and --redis-prefix")
		}
		if r.Header.Get(nodeHeader) != f.Self.Name {
			return fault.NotFound.Errorf("this address is now node %s; each node needs an --advertise of its own", f.Self.Name)
		}
		return handler(w, r, r.Header.Get(tenantHeader))
	})
}

func (f *Fleet) sign(header http.Header, to Peer, tenant string) http.Header {
	header.Set(secretHeader, f.limiter.Secret())
	header.Set(nodeHeader, to.Name)
	header.Set(tenantHeader, tenant)
	header.Set("User-Agent", "browserpool")
	return header
}

// A Locator finds the node that owns what a request is about, and the tenant whose that is.
type Locator func(r *http.Request, caller string) (owner Peer, tenant string, err error)

// At adds a route by mount, such as [web.Router.Handle]. Whichever node checks a request,
// handler runs on the one that where finds, and is given that tenant. Bodies are streamed both ways.
func (f *Fleet) At(mount func(string, web.HandlerFunc), pattern string, where Locator, handler web.HandlerFunc) {
	f.Handle(pattern, handler)
	mount(pattern, func(w http.ResponseWriter, r *http.Request, caller string) error {
		r.Header.Set(callerHeader, caller)
		switch owner, tenant, err := where(r, caller); {
		case err != nil:
			return err
		case f.IsSelf(owner):
			return handler(w, r, tenant)
		default:
			return f.forward(f.transport, w, r, owner, tenant)
		}
	})
}

// Caller returns, to a handler of [Fleet.At], the tenant that sent the request. It is empty if a node of the first release forwarded it.
func Caller(r *http.Request) string { return r.Header.Get(callerHeader) }

// Pass sends r on to a route that another node has from Handle, and waits for as long as that node stays in the fleet.
// It returns an error, which is [Unreachable] or that of r's context, only if it has not answered.
func (f *Fleet) Pass(w http.ResponseWriter, r *http.Request, to Peer, tenant string) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel(nil)
	watching.Go(contain.Guard{Log: f.log}.Func(func() {
		for wait.Sleep(ctx, f.Silence) == nil {
			if status, err := f.Status(ctx); err == nil && !status.Recovering && !slices.ContainsFunc(status.Nodes, Named(to.Name)) {
				cancel(errors.New("it has left the fleet"))
			}
		}
	}))
	if err := f.forward(f.patient, w, r.WithContext(ctx), to, tenant); err != nil {
		return cmp.Or(r.Context().Err(), err)
	}
	return nil
}

// forward passes r on, with the fleet's secret in place of the caller's credentials.
func (f *Fleet) forward(by *http.Transport, w http.ResponseWriter, r *http.Request, to Peer, tenant string) (failure error) {
	target, err := url.Parse(to.Address + prefix)
	if err != nil {
		return Unreachable("reach %s: %v", to, err)
	}
	(&httputil.ReverseProxy{
		Transport: by,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			query := r.Out.URL.Query()
			query.Del(web.TokenParameter)
			r.Out.URL.RawQuery = query.Encode()
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Cookie")
			f.sign(r.Out.Header, to, tenant)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = Unreachable("reach %s: %v", to, err)
		},
	}).ServeHTTP(w, r)
	return failure
}

// Call makes a request of a route that another node has from Handle or At, and returns the body
// of its answer for the caller to close. An error is that node's refusal, or else [Unreachable].
func (f *Fleet) Call(ctx context.Context, to Peer, tenant, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.Address+prefix+path, body)
	if err != nil {
		return nil, Unreachable("reach %s: %v", to, err)
	}
	f.sign(request.Header, to, tenant)
	response, err := f.transport.RoundTrip(request)
	if err != nil {
		return nil, Unreachable("reach %s: %v", to, err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	return nil, refusalIn(response, to)
}

// Dial opens a websocket to such a route, and returns the head of the answer too.
// ctx bounds only the handshake. An error is [Unreachable].
func (f *Fleet) Dial(ctx context.Context, to Peer, path string) (*websocket.Conn, http.Header, error) {
	stop := func() bool { return true }
	defer func() { stop() }()
	dialer := websocket.Dialer{
		HandshakeTimeout: f.Silence,
		TLSClientConfig:  peerTLS(to.Address, f.limiter.Secret()),
		NetDialContext: func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := f.transport.DialContext(dialing, network, address)
			if err == nil {
				stop = context.AfterFunc(ctx, func() { conn.Close() }) // gorilla heeds only a deadline
			}
			return conn, err
		},
	}
	ws, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(to.Address, "http")+prefix+path, f.sign(http.Header{}, to, ""))
	if response == nil {
		return nil, nil, Unreachable("reach %s: %v", to, err)
	}
	defer response.Body.Close()
	if err != nil {
		return nil, nil, unanswered(refusalIn(response, to), to)
	}
	return ws, response.Header, nil
}

func refusalIn(response *http.Response, from Peer) error {
	var body web.Refusal
	if json.NewDecoder(io.LimitReader(response.Body, web.MaxHeaderBytes)).Decode(&body) != nil || body.Error == nil {
		return Unreachable("%s answered %d", from, response.StatusCode) // it is not a node
	}
	return Receipt{response.StatusCode, body.Error}.Err()
}

// unanswered is for where another node's refusal is about this one's request, and so would mislead the caller.
func unanswered(err error, from Peer) error {
	if refusal, ok := errors.AsType[*fault.Error](err); ok && !errors.As(err, new(unreachable)) {
		return Unreachable("%s answered %d %s", from, refusal.Status, refusal.Message)
	}
	return err
}

// A Receipt carries a refusal that is meant for the caller, inside an answer.
type Receipt struct {
	Status  int          `json:"status,omitempty"`
	Refusal *fault.Error `json:"refusal,omitempty"`
}

// ReceiptOf takes nil or a refusal. Any other error is logged here, and goes as an internal one.
func (f *Fleet) ReceiptOf(err error) Receipt {
	if err == nil {
		return Receipt{}
	}
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok {
		f.log.Error("another node's request failed", "error", err)
		refusal = fault.Internal.Errorf("node %s failed; its log has the cause", f.Self.Name)
	}
	return Receipt{refusal.Status, refusal}
}

// Err returns the refusal, or nil.
func (r Receipt) Err() error {
	if r.Refusal == nil {
		return nil
	}
	r.Refusal.Status = r.Status
	return r.Refusal
}
