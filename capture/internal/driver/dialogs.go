package driver

import (
	"context"
	"slices"
	"time"

	"github.com/chromedp/cdproto/page"
)

// dialogs has every tab accept its dialogs, except that a script may say how the next one is answered.
type dialogs struct {
	tabs []*tab
	next *Answer
	last *Dialog
}

type (
	Answer struct {
		Accept bool   `json:"accept" default:"true"`
		Text   string `json:"text,omitempty"`
	}
	Configured struct {
		Configured Answer `json:"configured"`
	}
	Dialog struct {
		Type         string  `json:"type"`
		Message      string  `json:"message"`
		DefaultValue string  `json:"default_value"`
		Accepted     bool    `json:"accepted"`
		Timestamp    float64 `json:"timestamp"`
	}
	LastDialog struct {
		Dialog *Dialog `json:"dialog"`
	}
)

func (s *dialogs) add(t *tab) {
	s.tabs = append(s.tabs, t)
	s.set(s.next)
}

func (s *dialogs) remove(t *tab) {
	s.tabs = slices.DeleteFunc(s.tabs, func(other *tab) bool { return other == t })
}

func (s *dialogs) set(next *Answer) {
	if s.next = next; next == nil {
		next = &Answer{Accept: true}
	}
	for _, t := range s.tabs {
		t.SetDialogAnswer(next.Accept, next.Text)
	}
}

func (s *dialogs) observe(event any) {
	if opened, ok := event.(*page.EventJavascriptDialogOpening); ok {
		s.last = &Dialog{string(opened.Type), opened.Message, opened.DefaultPrompt, s.next == nil || s.next.Accept, Timestamp(time.Now())}
		s.set(nil)
	}
}

func (d *Driver) HandleDialog(_ context.Context, p Answer) (Configured, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dialogs.set(&p)
	return Configured{p}, nil
}

func (d *Driver) GetLastDialog(context.Context, None) (LastDialog, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return LastDialog{d.dialogs.last}, nil
}
