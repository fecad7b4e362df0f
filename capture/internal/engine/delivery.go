package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"

	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/cdpclient"
)

// A Delivery says how a frame's document came from its site. It is empty for one that came from none.
type Delivery struct {
	URL       string
	Status    int
	MediaType string // as the site gave it, which is not always how Chrome shows it
	Charset   string // empty if the site gave none
	Pending   bool   // it has not all come yet
	Failure   string // Chrome's word for why it did not come, or not all of it
	Rejected  bool   // that was by our own rule
	Abandoned bool   // it became a download, or the page thought better of it
	PDF       *pdf.Document
	Unkept    error // why there is no PDF, though the document is one

	request network.RequestID
	refresh *time.Duration // after which a Refresh header leads elsewhere
	ended   time.Time
}

// deliveries has that of each frame's latest navigation.
type deliveries map[cdp.FrameID]*Delivery

func (all deliveries) observe(event any, main cdp.FrameID) {
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if event.Type == network.ResourceTypeDocument {
			all[event.FrameID] = &Delivery{URL: event.Request.URL, Pending: true, request: event.RequestID}
		}
	case *network.EventResponseReceived:
		if d := all[event.FrameID]; d != nil && d.request == event.RequestID {
			d.Status, d.MediaType, d.Charset = int(event.Response.Status), cmp.Or(d.MediaType, event.Response.MimeType), event.Response.Charset
			d.refresh = refreshOf(event.Response.Headers)
		}
	case *network.EventLoadingFinished:
		d := all.of(event.RequestID)
		d.Pending, d.ended = false, time.Now()
	case *network.EventLoadingFailed:
		d := all.of(event.RequestID)
		d.Pending, d.Failure, d.Abandoned, d.Rejected = false, event.ErrorText, event.Canceled, isBlocked(event.ErrorText)
	case *page.EventFrameNavigated:
		if event.Frame.ID == main {
			maps.DeleteFunc(all, func(id cdp.FrameID, _ *Delivery) bool { return id != main })
		}
		if d := all[event.Frame.ID]; d != nil && string(d.request) != string(event.Frame.LoaderID) && !d.Pending {
			delete(all, event.Frame.ID)
		}
	case *page.EventFrameDetached:
		if event.Reason != page.FrameDetachedReasonSwap {
			delete(all, event.FrameID)
		}
	}
}

// Header returns the value of a request's or a response's, whatever its name's case.
func Header(headers network.Headers, name string) string {
	for given, value := range headers {
		if strings.EqualFold(given, name) {
			return fmt.Sprint(value)
		}
	}
	return ""
}

var leadsElsewhere = regexp.MustCompile(`^\s*(\d{1,5})[\d.]*\s*[;,]\s*\S`)

func refreshOf(headers network.Headers) *time.Duration {
	found := leadsElsewhere.FindStringSubmatch(Header(headers, "Refresh"))
	if found == nil {
		return nil
	}
	seconds, _ := strconv.Atoi(found[1])
	return new(time.Duration(seconds) * time.Second)
}

// of returns one that belongs to no frame if the request is not for a document.
func (all deliveries) of(request network.RequestID) *Delivery {
	for _, d := range all {
		if d.request == request {
			return d
		}
	}
	return new(Delivery)
}

// Delivery describes what the main frame shows, or another frame's latest navigation.
func (f Frame) Delivery() Delivery {
	p := f.page
	p.mu.Lock()
	defer p.mu.Unlock()
	if f.id == p.frame {
		return *cmp.Or(p.document.delivery, new(Delivery))
	}
	return *cmp.Or(p.deliveries[f.id], new(Delivery))
}

// Latest describes the page's latest navigation, which may have become a download.
func (p *Page) Latest() Delivery {
	p.mu.Lock()
	defer p.mu.Unlock()
	return *cmp.Or(p.deliveries[p.frame], new(Delivery))
}

// Body returns the frame's document as its site sent it. Chrome decodes it by the charset that it declares, and
// plain text that declares none as windows-1252. It fails if the document is over [MaxBodyBytes], or came from no site.
func (f Frame) Body(ctx context.Context) (string, error) {
	got, err := cdpclient.Call(ctx, f, network.GetResponseBody, network.GetResponseBodyParams{RequestID: f.Delivery().request})
	return string(got.Body), err
}
