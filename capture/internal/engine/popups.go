package engine

import (
	"context"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// A minder answers the dialogs of each page from its start until a [Page] has it.
//
// In full Chromium 156, a dialog that opens before any attachment has sent Page.enable can never be
// answered, and it freezes the opener too. So new pages wait until the minder has sent that.
type minder struct {
	// To the browser. At the root, the automatic attachments could not be told from those of Pages.
	*attachment

	mu    sync.Mutex
	pages map[target.ID]*attachment
}

// mind starts a minder, unless this is the headless shell, which dismisses such dialogs itself.
func (b *Browser) mind(ctx context.Context) error {
	version, err := cdpclient.Call(ctx, b, browser.GetVersion, cdp.Empty{})
	if err != nil || !strings.HasPrefix(version.Product, "Chrome/") {
		return err
	}
	attached, err := cdpclient.Call(ctx, b, target.AttachToBrowserTarget, cdp.Empty{})
	if err != nil {
		return err
	}
	m := &minder{attachment: b.newAttachment(), pages: map[target.ID]*attachment{}}
	m.begin("", attached.SessionID, m.observe)
	b.minder = m
	_, err = cdpclient.Call(ctx, m, target.SetAutoAttach, target.SetAutoAttachParams{
		AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: target.Filter{{Type: "page"}},
	})
	return err
}

func (m *minder) observe(event any) {
	attached, ok := event.(*target.EventAttachedToTarget)
	if !ok {
		return
	}
	b, a := m.browser, m.of(attached.TargetInfo.TargetID)
	a.begin(m.id, attached.SessionID, func(event any) {
		if _, ok := event.(*page.EventJavascriptDialogOpening); ok {
			b.spawn(func() {
				b.tell(a.id, page.CommandHandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			})
		}
	})
	b.spawn(func() {
		b.tell(a.id, page.CommandEnable, nil) // a paused page may give no reply
		b.tell(a.id, runtime.CommandRunIfWaitingForDebugger, nil)
		a.detachAtEnd()
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.pages, attached.TargetInfo.TargetID)
	})
}

// leave is for a page whose own attachment now hears its dialogs. The minder may not have heard of it yet.
func (m *minder) leave(id target.ID) { m.of(id).end(nil) }

func (m *minder) of(id target.ID) *attachment {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pages[id] == nil {
		m.pages[id] = m.browser.newAttachment()
	}
	return m.pages[id]
}
