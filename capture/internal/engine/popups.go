package engine

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/browserpool/browserpool/proxy"
)

// A minder answers the dialogs of each page from its start until a [Page] has it.
//
// In full Chromium 156, a dialog that opens before any attachment has sent Page.enable can never be
// answered, and it freezes the opener too. So new pages wait until the minder has sent that. It has a
// connection of its own, since chromedp waits for each reply and a paused page may give none.
type minder struct {
	conn *proxy.Conn

	mu     sync.Mutex
	lastID int64
	minded map[target.SessionID]target.ID
	taken  map[target.ID]bool
}

// mind starts a minder, unless this is the headless shell, which dismisses such dialogs itself.
func (b *Browser) mind(ctx context.Context) error {
	version, err := cdp.Call(ctx, b, browser.GetVersion, cdp.Empty{})
	if err != nil || !strings.HasPrefix(version.Product, "Chrome/") {
		return err
	}
	conn, err := b.session.Connect(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	m := &minder{conn: conn, minded: map[target.SessionID]target.ID{}, taken: map[target.ID]bool{}}
	b.minder = m
	m.mu.Lock()
	m.sendLocked(ctx, "", target.SetAutoAttach.Method, target.SetAutoAttachParams{
		AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: target.Filter{{Type: "page"}},
	})
	m.mu.Unlock()
	for begun := false; !begun; {
		if begun, err = m.receive(ctx); err != nil {
			return explain(ctx, b.life, ended(err))
		}
	}
	b.spawn(func() {
		for { // until the session ends or the Browser is closed
			if _, err := m.receive(b.life); err != nil {
				return
			}
		}
	})
	return nil
}

// receive acts on the messages that are ready, and reports whether the reply to the first command was one.
func (m *minder) receive(ctx context.Context) (begun bool, err error) {
	messages, err := m.conn.Receive(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, data := range messages {
		var message struct {
			ID        int64              `json:"id"`
			Method    cdproto.MethodType `json:"method"`
			SessionID target.SessionID   `json:"sessionId"`
			Params    struct {
				SessionID  target.SessionID `json:"sessionId"`
				TargetInfo struct {
					TargetID target.ID `json:"targetId"`
				} `json:"targetInfo"`
			} `json:"params"`
		}
		if jsonv2.Unmarshal(data, &message, chromedp.DefaultUnmarshalOptions) != nil {
			continue // the three events below always decode
		}
		begun = begun || message.ID == 1
		switch attachment := message.Params.SessionID; message.Method {
		case "Target.attachedToTarget":
			m.minded[attachment] = message.Params.TargetInfo.TargetID
			m.sendLocked(ctx, attachment, page.Enable.Method, cdp.Empty{})
			m.sendLocked(ctx, attachment, "Runtime.runIfWaitingForDebugger", cdp.Empty{})
			m.leaveTakenLocked(ctx)
		case "Target.detachedFromTarget":
			delete(m.minded, attachment)
		case "Page.javascriptDialogOpening":
			if _, minded := m.minded[message.SessionID]; minded {
				m.sendLocked(ctx, message.SessionID, page.HandleJavaScriptDialog.Method, page.HandleJavaScriptDialogParams{Accept: true})
			}
		}
	}
	return begun, err
}

// leave is for a page whose own attachment now hears its dialogs. The minder may not have heard of it yet.
func (m *minder) leave(ctx context.Context, id target.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken[id] = true
	m.leaveTakenLocked(ctx)
}

func (m *minder) leaveTakenLocked(ctx context.Context) {
	for attachment, id := range m.minded {
		if m.taken[id] {
			delete(m.minded, attachment)
			delete(m.taken, id)
			m.sendLocked(ctx, "", target.DetachFromTarget.Method, target.DetachFromTargetParams{SessionID: attachment})
		}
	}
}

// sendLocked waits for no reply. A command fails only if its page or the connection has gone, and receive reports the second.
func (m *minder) sendLocked(ctx context.Context, on target.SessionID, method string, params any) {
	m.lastID++
	command, err := jsonv2.Marshal(struct {
		ID        int64            `json:"id"`
		SessionID target.SessionID `json:"sessionId,omitzero"`
		Method    string           `json:"method"`
		Params    any              `json:"params"`
	}{m.lastID, on, method, params}, chromedp.DefaultMarshalOptions)
	if err == nil {
		_ = m.conn.Send(ctx, command)
	}
}
