package engine

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chromedp/cdproto/fetch"
	cdpio "github.com/chromedp/cdproto/io"
	"github.com/chromedp/cdproto/network"

	"github.com/browserpool/browserpool/capture/internal/pdf"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// Files says what a page does with a document that Chrome would download, or show in a viewer that has no text.
type Files int

const (
	// CopyFiles leaves them to Chrome, and keeps a copy of a PDF in its [Delivery].
	CopyFiles Files = iota + 1
	// ShowFiles has the main frame show an empty page in the place of a PDF that it keeps.
	ShowFiles
)

const (
	pdfChunkBytes = 1 << 20
	// pdfMarkReach is how far from its ends a PDF's first and last marks may be.
	pdfMarkReach = 1024
)

var (
	// unnamed matches what servers call a PDF when they don't know better.
	unnamed = regexp.MustCompile(`[/-]pdf$|/octet-stream$|download$`)
	pdfPath = regexp.MustCompile(`(?i)^[^?]*\.pdf(\?|$)`)

	errPDFTooLarge = fault.TooLarge.Errorf("the PDF is over %d MiB, or is with the others on its page; fetch it with an HTTP client", pdf.MaxBytes>>20)
)

// interception is what the page has asked of Chrome's Fetch domain, which takes one set of wishes.
type interception struct {
	files          Files // zero until it is set
	requests, auth bool
	paused         map[fetch.RequestID]*attachment // where each request that waits for a listener is
}

// SetFiles applies to the documents that the page loads from now on.
func (p *Page) SetFiles(ctx context.Context, files Files) error {
	return p.intercept(ctx, func(i *interception) { i.files = files })
}

// PauseRequests has each request of the page and its frames wait for a listener's [Page.Answer], and with auth each challenge too.
func (p *Page) PauseRequests(ctx context.Context, auth bool) error {
	return p.intercept(ctx, func(i *interception) { i.requests, i.auth = true, auth })
}

func (p *Page) intercept(ctx context.Context, change func(*interception)) error {
	p.mu.Lock()
	change(&p.interception)
	params := fetch.EnableParams{HandleAuthRequests: new(p.interception.auth)}
	if p.interception.requests {
		params.Patterns = append(params.Patterns, &fetch.RequestPattern{URLPattern: "*"})
	}
	if p.interception.files != 0 {
		params.Patterns = append(params.Patterns, &fetch.RequestPattern{ResourceType: network.ResourceTypeDocument, RequestStage: fetch.RequestStageResponse})
	}
	p.mu.Unlock()
	return p.Everywhere(ctx, fetch.CommandEnable, params)
}

// Answer sends the command that a paused request waits for. It does not block, and a request that has gone needs none.
func (p *Page) Answer(id fetch.RequestID, method string, params any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if host := p.interception.paused[id]; host != nil {
		delete(p.interception.paused, id)
		p.browser.spawn(func() { p.browser.tell(host.id, method, params) })
	}
}

// notePausedLocked reports whether it has taken an event for itself.
func (p *Page) notePausedLocked(host *attachment, event any) (taken bool) {
	switch event := event.(type) {
	case *fetch.EventAuthRequired:
		p.interception.paused[event.RequestID] = host
	case *fetch.EventRequestPaused:
		if event.ResourceType != network.ResourceTypeDocument || event.ResponseStatusCode == 0 && event.ResponseErrorReason == "" {
			p.interception.paused[event.RequestID] = host
			return false
		}
		a := &arrival{Frame: Frame{host, p, event.FrameID}, paused: event, delivery: p.deliveries.of(event.NetworkID), room: pdf.MaxBytes}
		a.show = p.interception.files == ShowFiles && event.FrameID == p.frame
		a.first = p.document.delivery == nil || !slices.Contains(p.document.reached, DOMContentLoaded)
		for _, d := range p.deliveries {
			if d.PDF != nil && event.FrameID != p.frame {
				a.room -= len(d.PDF.Bytes)
			}
		}
		p.Go(a.receive)
		return true
	}
	return false
}

// An arrival is a document whose headers have come, and which waits for our word.
type arrival struct {
	Frame
	paused   *fetch.EventRequestPaused
	delivery *Delivery // under the page's mu
	show     bool
	first    bool // the page has shown nothing from a site yet, or leaves it before it is parsed
	room     int  // for a PDF
}

func (a *arrival) header(name string) string {
	for _, entry := range a.paused.ResponseHeaders {
		if http.CanonicalHeaderKey(entry.Name) == name {
			return entry.Value
		}
	}
	return ""
}

// headersWith returns the site's headers with another type, and without those that are named.
func (a *arrival) headersWith(contentType string, without ...string) []*fetch.HeaderEntry {
	kept := slices.DeleteFunc(slices.Clone(a.paused.ResponseHeaders), func(entry *fetch.HeaderEntry) bool {
		name := http.CanonicalHeaderKey(entry.Name)
		return name == "Content-Type" || slices.Contains(without, name)
	})
	return append(kept, &fetch.HeaderEntry{Name: "Content-Type", Value: contentType})
}

func (a *arrival) note(change func(*Delivery)) {
	a.page.mu.Lock()
	defer a.page.mu.Unlock()
	change(a.delivery)
}

func (a *arrival) tell(method string, params any) { a.browser.tell(a.attachment.id, method, params) }

func (a *arrival) letPass() {
	a.tell(fetch.CommandContinueRequest, fetch.ContinueRequestParams{RequestID: a.paused.RequestID})
}

// firstWord returns a header's value without its parameters, and once if it is repeated.
func firstWord(value string) string {
	word, _, _ := strings.Cut(strings.ReplaceAll(value, ",", ";"), ";")
	return strings.ToLower(strings.TrimSpace(word))
}

func (a *arrival) receive(ctx context.Context) {
	media, disposition := firstWord(a.header("Content-Type")), firstWord(a.header("Content-Disposition"))
	if media == "" && pdfPath.MatchString(a.paused.Request.URL) {
		media = pdf.MediaType
	}
	// A download that a page starts leaves that page where it is.
	asked, inline := a.show && a.first, disposition != "attachment"
	whole := a.paused.ResponseStatusCode >= http.StatusOK && a.paused.ResponseStatusCode < http.StatusNoContent
	a.note(func(d *Delivery) { d.MediaType = media })
	if whole && (media == pdf.MediaType && inline || asked && unnamed.MatchString(media)) {
		a.keepPDF(ctx, media)
	} else {
		a.letPass()
	}
}

// keepPDF takes the body from Chrome, and so has to give it one.
func (a *arrival) keepPDF(ctx context.Context, media string) {
	promised, _ := strconv.Atoi(a.header("Content-Length"))
	if promised > a.room && !a.show {
		a.note(func(d *Delivery) { d.Unkept = errPDFTooLarge })
		a.letPass()
		return
	}
	body, err := a.takeBody(ctx)
	framing := []string{"Content-Length", "Content-Encoding", "Transfer-Encoding"}
	answer := fetch.FulfillRequestParams{
		RequestID: a.paused.RequestID, ResponseCode: a.paused.ResponseStatusCode, ResponsePhrase: cmp.Or(a.paused.ResponseStatusText, "OK"),
		ResponseHeaders: a.headersWith(media, framing...), Body: body,
	}
	if err == nil && media != pdf.MediaType && !beginsAsPDF(body) {
		a.tell(fetch.CommandFulfillRequest, answer) // it is a download after all
		return
	}
	// Chrome ends the stream in the same way when the connection drops.
	counted := promised > 0 && a.header("Content-Encoding") == ""
	if err == nil && (counted && len(body) < promised || !counted && beginsAsPDF(body) && !endsAsPDF(body)) {
		err = errCutShort(a.paused.Request.URL, "the PDF has no end")
	}
	a.note(func(d *Delivery) {
		if d.MediaType, d.Unkept = pdf.MediaType, err; err == nil {
			d.PDF = &pdf.Document{Bytes: body}
		}
	})
	if a.show {
		answer.ResponseHeaders = a.headersWith("text/html; charset=utf-8", append(framing, "Content-Disposition", "Content-Security-Policy")...)
		answer.Body = []byte("<!doctype html><meta charset=utf-8>")
	} else if err != nil {
		a.tell(fetch.CommandFailRequest, fetch.FailRequestParams{RequestID: a.paused.RequestID, ErrorReason: network.ErrorReasonConnectionClosed})
		return
	}
	a.tell(fetch.CommandFulfillRequest, answer)
}

// takeBody stops early at one that is no PDF.
func (a *arrival) takeBody(ctx context.Context) (body []byte, err error) {
	taken, err := cdpclient.Call(ctx, a, fetch.TakeResponseBodyAsStream, fetch.TakeResponseBodyAsStreamParams{RequestID: a.paused.RequestID})
	if err != nil {
		return nil, err
	}
	defer a.tell(cdpio.CommandClose, cdpio.CloseParams{Handle: taken.Stream})
	for {
		chunk, err := cdpclient.Call(ctx, a, cdpio.Read, cdpio.ReadParams{Handle: taken.Stream, Size: pdfChunkBytes})
		switch body = append(body, chunk.Data...); {
		case len(body) > a.room:
			return nil, errPDFTooLarge
		case err != nil, chunk.EOF, a.show && len(body) > pdfMarkReach && !beginsAsPDF(body):
			return body, err
		}
	}
}

func beginsAsPDF(body []byte) bool {
	return bytes.Contains(body[:min(len(body), pdfMarkReach)], []byte("%PDF-"))
}

func endsAsPDF(body []byte) bool {
	body = bytes.TrimRight(body, "\x00 \r\n")
	return bytes.Contains(body[max(len(body)-pdfMarkReach, 0):], []byte("%%EOF"))
}
