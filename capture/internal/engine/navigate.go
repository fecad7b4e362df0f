package engine

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// Until is a stage in the loading of a page.
type Until string

// The stages.
const (
	Commit               Until = "commit"
	DOMContentLoaded     Until = "domcontentloaded"
	Load                 Until = "load"
	NetworkIdle0         Until = "networkidle0"
	NetworkIdle2         Until = "networkidle2"
	FirstContentfulPaint Until = "firstcontentfulpaint"
	Quiet                Until = "quiet" // see [Page.WaitQuiet]
)

var lifecycleStages = map[string]Until{
	"DOMContentLoaded": DOMContentLoaded, "load": Load, "networkIdle": NetworkIdle0, "networkAlmostIdle": NetworkIdle2,
	"firstContentfulPaint": FirstContentfulPaint,
}

// A Response is the site's answer for a page's document, after any redirects.
type Response struct {
	URL        string
	Status     int // zero if the document came from no site
	StatusText string
	IP         string // only from [Page.Source], and only if it is known
	Port       int
}

// A document is what the main frame shows, and what it is about to.
type document struct {
	serial   int // counts the documents that the frame has had
	reached  []Until
	url      string
	response *network.Response
	delivery *Delivery // nil if it came from no site
	clock    clock
	failure  string // Chrome's error, if this is its page for one

	next        cdp.LoaderID // of a navigation that has not yet committed
	nextAnswer  *network.Response
	nextURL     string
	nextFailure string
}

func (d *document) observe(event any, main cdp.FrameID) (changed bool) {
	d.clock.observe(event, main)
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if event.FrameID == main && event.Type == network.ResourceTypeDocument {
			d.next, d.nextURL, d.nextAnswer, d.nextFailure = event.LoaderID, event.Request.URL, nil, ""
		}
	case *network.EventResponseReceived:
		if string(event.RequestID) == string(d.next) {
			d.nextAnswer = event.Response
		}
	case *network.EventLoadingFailed:
		if string(event.RequestID) == string(d.next) {
			if d.nextFailure = event.ErrorText; event.Canceled {
				d.next = ""
			}
			return true
		}
	case *page.EventFrameNavigated:
		if event.Frame.ID == main {
			d.url, d.response, d.failure = cmp.Or(event.Frame.UnreachableURL, event.Frame.URL), nil, ""
			if event.Frame.LoaderID == d.next {
				d.response, d.failure = d.nextAnswer, d.nextFailure
			}
			d.next = ""
			d.begin()
			if event.Type == page.NavigationTypeBackForwardCacheRestore {
				d.reached = append(d.reached, DOMContentLoaded, Load, NetworkIdle0, NetworkIdle2)
			}
			return true
		}
	case *page.EventDocumentOpened:
		if event.Frame.ID == main {
			d.begin()
			return true
		}
	case *page.EventLifecycleEvent:
		if stage, ok := lifecycleStages[event.Name]; ok && event.FrameID == main {
			d.reached = append(d.reached, stage)
			return true
		}
	case *page.EventFrameStoppedLoading:
		// A page that calls window.stop, or starts a download, never fires load.
		if event.FrameID == main {
			d.reached = append(d.reached, DOMContentLoaded, Load)
			return true
		}
	}
	return false
}

func (d *document) begin() {
	d.serial++
	d.reached = nil
}

func (d *document) has(stage Until) bool {
	return stage == Commit || d.next == "" && slices.Contains(d.reached, stage)
}

// Navigate opens a URL and waits for the stages, through any redirects by the page's own script.
// A site's error status is not an error. referrer may be empty.
func (p *Page) Navigate(ctx context.Context, address, referrer string, until ...Until) error {
	return p.NavigateWith(ctx, page.NavigateParams{URL: address, Referrer: referrer}, until...)
}

// NavigateWith is Navigate with all of Chrome's parameters.
func (p *Page) NavigateWith(ctx context.Context, params page.NavigateParams, until ...Until) error {
	if err := p.prepare(ctx, until, false); err != nil {
		return err
	}
	before := p.snapshot().serial
	result, err := cdpclient.Call(ctx, p, page.Navigate, params)
	switch {
	case err != nil:
		return err
	case result.IsDownload:
		return fault.PageError.Errorf("the URL leads to a download, not a page; fetch it with an HTTP client")
	case result.ErrorText == errAborted:
		return fault.PageError.Errorf("the URL gave no page to show (%s), as after a 204 answer; check the URL", errAborted)
	case result.LoaderID == "" && result.ErrorText == "": // within the document
		return p.WaitUntil(ctx, until...)
	}
	return p.waitAfter(ctx, before, until)
}

// Reload loads the page again and waits for the stages.
func (p *Page) Reload(ctx context.Context, until ...Until) error {
	before := p.snapshot().serial
	if err := p.Call(ctx, page.CommandReload, nil, nil); err != nil {
		return err
	}
	return p.waitAfter(ctx, before, until)
}

// SetContent replaces the page's document and waits for the stages.
func (p *Page) SetContent(ctx context.Context, html string, until ...Until) error {
	if err := p.prepare(ctx, until, true); err != nil {
		return err
	}
	if strings.Contains(strings.ToLower(html), shadowAttribute) {
		p.trip()
	}
	before := p.snapshot().serial
	if _, err := cdpclient.Call(ctx, p, page.SetDocumentContent, page.SetDocumentContentParams{FrameID: cdp.FrameID(p.ID()), HTML: html}); err != nil {
		return err
	}
	return p.waitAfter(ctx, before, until)
}

func (p *Page) waitAfter(ctx context.Context, serial int, until []Until) error {
	if err := p.await(ctx, func() (bool, time.Duration) { return p.document.serial > serial, 0 }); err != nil {
		return err
	}
	if err := p.Failure(ctx); err != nil {
		return err
	}
	if err := p.WaitUntil(ctx, until...); err != nil {
		return err
	}
	return p.Failure(ctx)
}

// WaitUntil waits for the page's document to have reached all the stages.
func (p *Page) WaitUntil(ctx context.Context, until ...Until) error {
	for _, stage := range until {
		var err error
		if stage == Quiet {
			err = p.WaitQuiet(ctx)
		} else {
			err = p.await(ctx, func() (bool, time.Duration) { return p.document.has(stage), 0 })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// await calls done, with mu held, after each change, and after the time that it asks for if that is not zero.
func (p *Page) await(ctx context.Context, done func() (bool, time.Duration)) error {
	for {
		p.mu.Lock()
		ok, again := done()
		changed := p.changed
		p.mu.Unlock()
		if ok {
			return nil
		}
		var due <-chan time.Time
		if again > 0 {
			due = time.After(again)
		}
		select {
		case <-changed:
		case <-due:
		case <-p.life.Done():
			return context.Cause(p.life)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (p *Page) snapshot() document {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.document
}

// Response describes the document that the page has loaded since it was opened or attached to. Its URL is empty if there is none.
func (p *Page) Response() Response {
	d := p.snapshot()
	switch {
	case d.response == nil && d.failure == errNoLogin:
		return Response{URL: d.url, Status: http.StatusUnauthorized, StatusText: http.StatusText(http.StatusUnauthorized)}
	case d.response == nil:
		return Response{URL: d.url}
	}
	status := int(d.response.Status)
	return Response{URL: d.response.URL, Status: status, StatusText: cmp.Or(d.response.StatusText, http.StatusText(status))}
}

// HasDocument reports whether the page has loaded anything, or begun to show it, since it was opened or attached to.
func (p *Page) HasDocument() bool { return p.snapshot().serial > 0 }

// Source is Response with the site's address. Chrome knows only that of the session's forward proxy.
func (p *Page) Source(ctx context.Context) (Response, error) {
	response := p.Response()
	if !strings.HasPrefix(response.URL, "http") {
		return response, nil
	}
	c, err := p.connection(ctx, response.URL)
	if address, wrong := netip.ParseAddrPort(c.Address); wrong == nil {
		response.IP, response.Port = address.Addr().String(), int(address.Port())
	}
	return response, err
}

// originText matches a URL up to the end of its host. Go's parser is stricter than Chrome's about what follows.
var originText = regexp.MustCompile(`^(?i)https?://[^/?#\\]*`)

// Origin returns the scheme and host of an http or https URL. Both are empty for anything else.
func Origin(address string) *url.URL {
	u, err := url.Parse(originText.FindString(address))
	if err != nil || u.Hostname() == "" {
		return new(url.URL)
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return new(url.URL)
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}
}

// A connection is what the session's forward proxy knows of its latest one to a host.
type connection struct {
	Message string `json:"message"`
	Refused bool   `json:"refused"`
	Address string `json:"address"`
}

func (p *Page) connection(ctx context.Context, address string) (c connection, err error) {
	err = p.browser.Call(ctx, "Browserpool.getConnectionError", struct {
		URL string `json:"url"`
	}{Origin(address).String()}, &c)
	return c, err
}

// Failure returns an error if what the page shows is not from its site, but Chrome's or the forward proxy's word
// that it failed. So it does for a part of the site's answer, for which [CutShort] is true.
func (p *Page) Failure(ctx context.Context) error {
	d, delivery := p.snapshot(), p.Main().Delivery()
	if delivery.Unkept != nil && (fault.Unreachable.Is(delivery.Unkept) || d.failure != "") {
		return delivery.Unkept
	}
	if d.failure == "" && delivery.Failure != "" && !delivery.Abandoned {
		return cutShort{errCutShort(d.url, delivery.Failure)}
	}
	if d.failure == errEmptyStatus || d.failure == errNoLogin {
		d.failure = ""
	}
	suspect := d.response != nil && (d.response.Status == http.StatusForbidden || d.response.Status == http.StatusBadGateway)
	if d.failure == "" && !suspect {
		return nil
	}
	host := cmp.Or(Origin(d.url).Host, "the site")
	switch c, err := p.connection(ctx, d.url); {
	case err != nil:
		return err
	case c.Refused:
		return fault.Refused.Errorf("%s; the operator can allow a private address with --capture-egress or the tenant's capture-egress, but never a link-local one", c.Message)
	case c.Message != "" && (d.failure != "" || d.response.Status == http.StatusBadGateway):
		return fault.Unreachable.Errorf("%.300s cannot be reached (%s); check the URL", host, c.Message)
	case d.failure == "":
		return nil
	case d.failure == errUnsafePort:
		return fault.Refused.Errorf("Chrome does not connect to the port of %.300s (%s); serve the page on another", host, d.failure)
	case isBlocked(d.failure):
		return fault.BadRequest.Errorf("the page itself matches what the request rejects; narrow rejectRequestPattern or rejectResourceTypes")
	default:
		return fault.Unreachable.Errorf("%.300s cannot be reached (%s); check the URL", host, d.failure)
	}
}
