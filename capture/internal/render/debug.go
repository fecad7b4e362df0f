package render

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

const (
	maxLogEntries = 1000
	maxLogRunes   = 4096
)

// lenient lets a page's broken text through, as replacement characters.
var lenient = jsontext.AllowInvalidUTF8(true)

// DebugOptions ask for more than the matches.
type DebugOptions struct {
	Console    bool `json:"console,omitzero"`
	Cookies    bool `json:"cookies,omitzero"`
	HTML       bool `json:"html,omitzero"`
	Network    bool `json:"network,omitzero"`
	Screenshot bool `json:"screenshot,omitzero"`
}

// Debug is what DebugOptions asked for. Each log has its first 1,000 entries.
type Debug struct {
	Console    []string `json:"console"`
	Cookies    []Cookie `json:"cookies"`
	HTML       *string  `json:"html"`
	Network    Traffic  `json:"network"`
	Screenshot *string  `json:"screenshot" doc:"A JPEG of the whole page, in base64."`
}

// Traffic lists a page's requests and their answers.
type Traffic struct {
	Outbound []Exchange `json:"outbound"`
	Inbound  []Exchange `json:"inbound"`
}

// An Exchange is a request or an answer.
type Exchange struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitzero"`
	Status  int64             `json:"status,omitzero"`
	Headers map[string]string `json:"headers"`
}

type debugLog struct {
	mu      sync.Mutex
	console []string
	traffic Traffic
}

// record keeps the logs that options ask for.
func (t *Tab) record(ctx context.Context, options DebugOptions) error {
	log := new(debugLog)
	t.log = log
	t.Listen(func(event any) {
		log.mu.Lock()
		defer log.mu.Unlock()
		switch event := event.(type) {
		case *runtime.EventConsoleAPICalled:
			log.console = appendBounded(log.console, consoleText(event.Args))
		case *network.EventRequestWillBeSent:
			if r := event.Request; options.Network {
				log.traffic.Outbound = appendBounded(log.traffic.Outbound, Exchange{URL: clip(r.URL), Method: r.Method, Headers: headersOf(r.Headers)})
			}
		case *network.EventResponseReceived:
			if r := event.Response; options.Network {
				log.traffic.Inbound = appendBounded(log.traffic.Inbound, Exchange{URL: clip(r.URL), Status: r.Status, Headers: headersOf(r.Headers)})
			}
		}
	})
	if !options.Console {
		return nil
	}
	return t.Call(ctx, runtime.CommandEnable, nil, nil)
}

func appendBounded[T any](log []T, entry T) []T {
	if len(log) == maxLogEntries {
		return log
	}
	return append(log, entry)
}

func clip(value any) string { return fmt.Sprintf("%.*s", maxLogRunes, value) }

func consoleText(args []*runtime.RemoteObject) string {
	words := make([]string, len(args))
	for i, arg := range args {
		if arg.Type != "string" || json.Unmarshal(arg.Value, &words[i], lenient) != nil {
			words[i] = cmp.Or(arg.Description, string(arg.Value), string(arg.Type))
		}
	}
	return clip(strings.Join(words, " "))
}

func headersOf(headers network.Headers) map[string]string {
	plain := make(map[string]string, len(headers))
	for name, value := range headers {
		plain[strings.ToLower(name)] = clip(value)
	}
	return plain
}

// debug returns nil if options ask for nothing.
func (t *Tab) debug(ctx context.Context, options DebugOptions) (*Debug, error) {
	if options == (DebugOptions{}) {
		return nil, nil
	}
	debug := new(Debug)
	if log := t.log; log != nil {
		log.mu.Lock()
		debug.Console, debug.Network = slices.Clone(log.console), Traffic{slices.Clone(log.traffic.Outbound), slices.Clone(log.traffic.Inbound)}
		log.mu.Unlock()
	}
	if options.Cookies {
		var listed struct {
			Cookies []Cookie `json:"cookies"`
		}
		if err := t.Call(ctx, network.CommandGetCookies, nil, &listed); err != nil {
			return nil, err
		}
		debug.Cookies = listed.Cookies
	}
	r := reader.New(t.Page, reader.NoFrames)
	defer r.Close(ctx)
	if options.HTML {
		page, err := r.HTML(ctx)
		if err != nil {
			return nil, err
		}
		debug.HTML = &page
	}
	if options.Screenshot {
		image, err := r.Picture(ctx, engine.Shot{Format: "jpeg", Quality: new(int64(50)), FullPage: true}, "")
		if err != nil {
			return nil, err
		}
		debug.Screenshot = new(base64.StdEncoding.EncodeToString(image))
	}
	return debug, nil
}
