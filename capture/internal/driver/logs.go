package driver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
)

const (
	maxLogEntries = 5000
	maxLogText    = 4096 // characters
)

// A log keeps the latest entries from all tabs.
type log[E any] struct {
	enabled bool
	entries []*E
	dropped int
}

type (
	Log[E any] struct {
		Log     []E `json:"log"`
		Count   int `json:"count"`
		Dropped int `json:"dropped,omitempty"` // older entries that there was no room for
	}
	Enabled struct {
		Enabled bool `json:"enabled"`
	}
)

func (l *log[E]) add(entry *E) {
	if len(l.entries) == maxLogEntries {
		l.entries, l.dropped = l.entries[1:], l.dropped+1
	}
	l.entries = append(l.entries, entry)
}

func (l *log[E]) read(empty bool) Log[E] {
	read := Log[E]{make([]E, len(l.entries)), len(l.entries), l.dropped}
	for i, entry := range l.entries {
		read.Log[i] = *entry
	}
	if empty {
		l.entries, l.dropped = nil, 0
	}
	return read
}

func shorten(text string) string { return fmt.Sprintf("%.*s", maxLogText, text) }

// A networkEntry is one request. It has no status until its answer comes.
type networkEntry struct {
	URL          string  `json:"url"`
	Method       string  `json:"method"`
	ResourceType string  `json:"resource_type"`
	Status       int64   `json:"status,omitempty"`
	Error        string  `json:"error,omitempty"`
	Timestamp    float64 `json:"timestamp"`
}

type networkLog struct {
	log[networkEntry]
	unanswered map[network.RequestID]*networkEntry
}

func (l *networkLog) observe(event any) {
	answer := func(id network.RequestID, status int64, failure string) {
		if entry := l.unanswered[id]; entry != nil {
			entry.Status, entry.Error = status, failure
			delete(l.unanswered, id)
		}
	}
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if event.RedirectResponse != nil {
			answer(event.RequestID, event.RedirectResponse.Status, "")
		}
		if !l.enabled {
			return
		}
		if l.unanswered == nil || len(l.unanswered) > maxLogEntries { // a closed tab's are never answered
			l.unanswered = map[network.RequestID]*networkEntry{}
		}
		entry := &networkEntry{URL: shorten(event.Request.URL), Method: shorten(event.Request.Method), ResourceType: strings.ToLower(string(event.Type)), Timestamp: Timestamp(time.Now())}
		l.unanswered[event.RequestID] = entry
		l.add(entry)
	case *network.EventResponseReceived:
		answer(event.RequestID, event.Response.Status, "")
	case *network.EventLoadingFailed:
		answer(event.RequestID, 0, event.ErrorText)
	}
}

type consoleEntry struct {
	Type      string  `json:"type"`
	Text      string  `json:"text"`
	Location  string  `json:"location,omitempty"`
	Timestamp float64 `json:"timestamp"`
}

func observeConsole(l *log[consoleEntry], event any) {
	add := func(kind string, stack *runtime.StackTrace, values ...*runtime.RemoteObject) {
		words := make([]string, len(values))
		for i, value := range values {
			words[i] = wording(value)
		}
		entry := &consoleEntry{Type: kind, Text: shorten(strings.Join(words, " ")), Timestamp: Timestamp(time.Now())}
		if stack != nil && len(stack.CallFrames) > 0 && stack.CallFrames[0].URL != "" {
			entry.Location = shorten(fmt.Sprintf("%s:%d", stack.CallFrames[0].URL, stack.CallFrames[0].LineNumber+1))
		}
		l.add(entry)
	}
	switch event := event.(type) {
	case *runtime.EventConsoleAPICalled:
		add(string(event.Type), event.StackTrace, event.Args...)
	case *runtime.EventExceptionThrown:
		details := event.ExceptionDetails
		add("pageerror", details.StackTrace, cmp.Or(details.Exception, &runtime.RemoteObject{Description: details.Text}))
	}
}

// wording writes a value much as the console does before it is unfolded.
func wording(value *runtime.RemoteObject) string {
	var text string
	if value.Type == runtime.RemoteObjectTypeString && json.Unmarshal(value.Value, &text) == nil {
		return text
	}
	isArray := value.Subtype == runtime.RemoteObjectSubtypeArray
	if value.Preview == nil || value.Subtype != "" && !isArray {
		return cmp.Or(value.Description, string(value.Value), string(value.Type))
	}
	var parts []string
	for _, property := range value.Preview.Properties {
		if isArray {
			parts = append(parts, property.Value)
		} else {
			parts = append(parts, property.Name+": "+property.Value)
		}
	}
	if value.Preview.Overflow {
		parts = append(parts, "…")
	}
	if isArray {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// SetNetworkLog turns the log of requests on or off. Its entries stay.
func (d *Driver) SetNetworkLog(_ context.Context, enabled bool) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.network.enabled = enabled
	return nil
}

// SetConsoleLog turns the log of console messages and uncaught errors on or off. Its entries stay.
func (d *Driver) SetConsoleLog(ctx context.Context, enabled bool) error {
	d.tabs.mu.Lock()
	defer d.tabs.mu.Unlock()
	d.mu.Lock()
	d.console.enabled = enabled
	d.mu.Unlock()
	command := runtime.CommandDisable
	if enabled {
		command = runtime.CommandEnable
	}
	for _, t := range d.tabs.open {
		// Chrome repeats the page's earlier messages before it answers.
		if err := t.Call(ctx, command, nil, nil); ctx.Err() != nil {
			return err // any other is of a tab that has closed or crashed
		}
		t.console.Store(enabled)
	}
	return nil
}

// NetworkLog returns the log of requests, and empties it if asked.
func (d *Driver) NetworkLog(empty bool) Log[networkEntry] {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.network.read(empty)
}

// ConsoleLog returns the console's log, and empties it if asked.
func (d *Driver) ConsoleLog(empty bool) Log[consoleEntry] {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.console.read(empty)
}
