package liveview

import (
	"errors"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// The multiplexer keeps a session's dialogs: see cdp's attendance. That of the last release doesn't, so there a
// Watcher enables Page while its viewer has control, and knows only of the dialogs that open meanwhile.

func (w *Watcher) listDialogs() {
	if w.olderHost {
		return
	}
	w.ask("Browserpool.getDialogs", nil, func(reply cdpclient.Message) error {
		var open struct {
			Dialogs map[target.ID]dialog `json:"dialogs"`
		}
		err := reply.Into(&open)
		if refusal, refused := errors.AsType[*cdproto.Error](err); refused {
			const methodNotFound = -32601
			if w.olderHost = refusal.Code == methodNotFound; w.olderHost && w.inControl {
				w.takePage()
			}
			return nil
		} else if err != nil {
			return err
		}
		w.dialogs = open.Dialogs
		for id, t := range w.tabs {
			t.setDialog(open.Dialogs[id])
		}
		return nil
	})
}

// attend has the session's dialogs wait for the viewer, or no longer.
func (w *Watcher) attend(on bool) {
	if !w.view.Lent {
		w.ask("Browserpool.attend", struct {
			On bool `json:"on"`
		}{on}, func(cdpclient.Message) error { return nil })
	}
}

func (w *Watcher) answerDialog(t *tab, a answer) {
	if w.olderHost {
		w.sendToPage("Page.handleJavaScriptDialog", a)
		return
	}
	if a.ID == 0 { // from the script of an earlier release
		a.ID = t.dialog.ID
	}
	w.ask("Browserpool.answerDialog", struct {
		answer
		Page target.ID `json:"targetId"`
	}{a, t.id}, func(reply cdpclient.Message) error {
		if reply.Error != nil {
			w.hand.refused.Add(1)
		} else if t.dialog.ID == a.ID {
			t.setDialog(dialog{})
		}
		w.publish()
		return nil
	})
}
