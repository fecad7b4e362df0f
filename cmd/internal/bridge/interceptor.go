package bridge

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
)

const (
	// attachTimeout is how long a navigation to a file waits for its page to be intercepted.
	attachTimeout = 30 * time.Second
	// maxPendingRequests for files may wait to be answered. With more, the session ends.
	maxPendingRequests = 10_000
	// maxFileReads files are in memory at once. Others wait.
	maxFileReads = 4

	// blockedByChrome begins what it logs of a file: URL in a page, for which it makes no request.
	blockedByChrome = "Not allowed to load local resource"
)

// An interceptor pauses the requests for files of each of the session's pages, on attachments that no client has.
// It does nothing until a local client has asked for a file.
type interceptor struct {
	start func() error // blocks; only its first call does anything
	reads chan struct{}

	mu      sync.Mutex
	browser target.SessionID
	pages   map[target.SessionID]*interceptedPage
	changed chan struct{} // closed and replaced whenever a page becomes ready
	pending int
}

type interceptedPage struct {
	session target.SessionID
	target  target.ID
	ready   bool // under the interceptor's mu
}

func (s *Session) initInterceptor() {
	i := &s.interceptor
	i.reads, i.pages, i.changed = make(chan struct{}, maxFileReads), map[target.SessionID]*interceptedPage{}, make(chan struct{})
	i.start = sync.OnceValue(func() error {
		var browser target.AttachToBrowserTargetResult
		err := s.call(target.CommandAttachToBrowserTarget, nil, &browser)
		if err == nil {
			i.mu.Lock()
			i.browser = browser.SessionID
			i.mu.Unlock()
			params := target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: target.Filter{{Type: "page"}}}
			err = plainly(s.conn.On(browser.SessionID).Call(s.ctx, target.CommandSetAutoAttach, params, nil))
		}
		if err != nil {
			return fmt.Errorf("prepare to serve this machine's files: %w", err)
		}
		return nil
	})
}

// intercept takes the events of the interceptor's attachments, and never waits.
func (s *Session) intercept(event message) (taken bool, err error) {
	i := &s.interceptor
	i.mu.Lock()
	defer i.mu.Unlock()
	from := i.pages[event.SessionID]
	if from == nil && (i.browser == "" || event.SessionID != i.browser) {
		return false, nil
	}
	switch event.Method {
	case "Target.attachedToTarget":
		var attached struct {
			SessionID  target.SessionID `json:"sessionId"`
			TargetInfo struct {
				TargetID target.ID `json:"targetId"`
			} `json:"targetInfo"`
		}
		if err = event.ParamsInto(&attached); err == nil {
			p := &interceptedPage{session: attached.SessionID, target: attached.TargetInfo.TargetID}
			i.pages[p.session] = p
			s.work.Go(func() { s.preparePage(p) })
		}
	case "Target.detachedFromTarget":
		var detached target.EventDetachedFromTarget
		err = event.ParamsInto(&detached)
		delete(i.pages, detached.SessionID)
	case "Log.entryAdded", "Fetch.requestPaused":
		if from == nil || event.Method == "Log.entryAdded" && !bytes.Contains(event.Params, []byte(blockedByChrome)) {
			break
		}
		if i.pending++; i.pending > maxPendingRequests {
			return true, fmt.Errorf("pages have asked for more than %d files at once", maxPendingRequests)
		}
		s.work.Go(func() {
			if event.Method == "Log.entryAdded" {
				s.reportBlocked(event)
			} else {
				s.answerRequest(from, event)
			}
			i.mu.Lock()
			defer i.mu.Unlock()
			i.pending--
		})
	}
	return true, err
}

func (s *Session) reportBlocked(event message) {
	var logged struct {
		Entry struct {
			Text string `json:"text"`
		} `json:"entry"`
	}
	_ = event.ParamsInto(&logged) // the advice stands without it
	s.reportFile("Chrome says %.500q; use a relative URL, in a page that is a file", logged.Entry.Text)
}

// preparePage waits for no reply, since the page may be frozen. Chrome takes later commands after these.
func (s *Session) preparePage(p *interceptedPage) {
	i, on := &s.interceptor, s.conn.On(p.session)
	_ = on.Send(s.ctx, fetch.CommandEnable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: s.files.origin + "/*"}}}, nil) // these fail only once the session has ended
	_ = on.Send(s.ctx, "Log.enable", nil, nil)
	_ = on.Send(s.ctx, runtime.CommandRunIfWaitingForDebugger, nil, nil)
	i.mu.Lock()
	defer i.mu.Unlock()
	p.ready = true
	close(i.changed)
	i.changed = make(chan struct{})
}

// await returns the attachment to a page, once that is intercepted.
func (i *interceptor) await(ctx context.Context, id target.ID) (target.SessionID, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, attachTimeout, errors.New("the page could not be prepared for this machine's files"))
	defer cancel()
	for {
		var found target.SessionID
		i.mu.Lock()
		for _, p := range i.pages {
			if p.target == id && p.ready {
				found = p.session
			}
		}
		changed := i.changed
		i.mu.Unlock()
		if found != "" {
			return found, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// interceptOn returns once a page can load files: the one with that id, or else that of a client's target session.
func (s *Session) interceptOn(ctx context.Context, session target.SessionID, id target.ID) error {
	var own target.GetTargetInfoResult
	if err := cmp.Or(s.interceptor.start(), plainly(s.conn.On(session).Call(ctx, target.CommandGetTargetInfo, target.GetTargetInfoParams{TargetID: id}, &own))); err != nil {
		return err
	}
	if own.TargetInfo == nil || own.TargetInfo.Type != "page" {
		return errors.New("a file: URL can be opened only in a page, or in a frame of a file's page")
	}
	_, err := s.interceptor.await(ctx, own.TargetInfo.TargetID)
	return err
}

// navigateNewPage takes the reply to Target.createTarget, and never waits.
func (s *Session) navigateNewPage(reply message, address string) {
	var made target.CreateTargetResult
	if reply.Into(&made) != nil {
		return
	}
	s.work.Go(func() {
		session, err := s.interceptor.await(s.ctx, made.TargetID)
		if err == nil {
			err = s.conn.On(session).Send(s.ctx, page.CommandNavigate, page.NavigateParams{URL: address}, nil)
		}
		if err != nil && s.ctx.Err() == nil {
			s.server.report("a new page stays blank: %v", err)
		}
	})
}
