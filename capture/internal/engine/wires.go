package engine

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/debugger"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

const (
	// maxScripts is how many scripts, with those of eval, a page may compile under the debugger, which reports each.
	maxScripts = 1000
	// maxEarlyScripts and maxEarlyLength bound the scripts that ran before the wires were laid, which have to be read.
	maxEarlyScripts = 50
	maxEarlyLength  = 256 << 10

	// shadowAttribute declares a shadow tree in markup. No script can see a closed one, nor what moves in it.
	shadowAttribute = "shadowrootmode"

	// The names of the breakpoints' conditions.
	trippedName = "capture:tripped"
	laidName    = "capture:laid"
)

var (
	//go:embed scripts/trip.mjs
	tripScript string
	layWires   = fmt.Sprintf(`(%s)([debug, undebug], "0//# sourceURL=%s", "0//# sourceURL=%s")`, Function(tripScript), trippedName, laidName)

	// hidesName matches the ways to a property that don't spell its name: a computed key, an escape and reflection.
	hidesName = regexp.MustCompile(`[^=:(\[\s]\s*\[\s*[^\]\s]|\\u|\b(Reflect|values|entries|getOwnPropertyDescriptors?|__lookup[GS]etter__)\b`)
)

type wireState int

const (
	unwanted wireState = iota
	wanted             // once the page turns out to be an application, so that a plain one pays nothing
	laying
	laid    // but the early scripts have not been read
	trusted // the page has started nothing that we cannot follow
	tripped // it may have; this is final
)

// wires tell whether a page has started work whose end we would not see, such as a database's or a worker's.
// They are the debugger's breakpoints, which unlike wrappers change nothing that a page can look at.
type wires struct {
	state   wireState
	scripts int
	early   []*debugger.EventScriptParsed
	// uncompiled has the URLs, through any redirects, of each script that was asked for. Chrome compiles on another thread.
	uncompiled map[network.RequestID][]string
}

func (w *wires) clear() bool { return w.state == trusted && len(w.uncompiled) == 0 }

// observe reports whether an event shows work that cannot be followed.
func (w *wires) observe(event any, main cdp.FrameID) (trips bool) {
	switch event := event.(type) {
	case *target.EventAttachedToTarget, *page.EventFrameAttached, *page.EventWindowOpen, *page.EventFrameRequestedNavigation,
		*network.EventWebSocketCreated, *network.EventWebTransportCreated,
		*debugger.EventPaused: // which it is, whatever it has been told, when memory runs out
		return true
	case *page.EventFrameNavigated:
		return event.Frame.ID == main && w.state > wanted
	case *page.EventDocumentOpened:
		return w.state > wanted
	case *network.EventRequestWillBeSent:
		if event.Type == network.ResourceTypeScript {
			w.uncompiled[event.RequestID] = append(w.uncompiled[event.RequestID], event.Request.URL+event.Request.URLFragment)
		}
		return len(w.uncompiled) > maxScripts
	case *network.EventResponseReceived:
		if event.Response.Status >= http.StatusBadRequest {
			delete(w.uncompiled, event.RequestID)
		}
		return event.Response.FromServiceWorker
	case *network.EventLoadingFailed:
		delete(w.uncompiled, event.RequestID)
	case *debugger.EventScriptFailedToParse:
		return w.compiled(event.EmbedderName)
	case *debugger.EventScriptParsed:
		if w.state == laying && event.URL == laidName {
			w.state = laid
		} else if w.state == laying {
			w.early = append(w.early, event)
		}
		// WebAssembly is slower under the debugger.
		return w.compiled(event.EmbedderName) || event.URL == trippedName || event.ScriptLanguage == debugger.ScriptLanguageWebAssembly
	}
	return false
}

func (w *wires) compiled(address string) (tooMany bool) {
	maps.DeleteFunc(w.uncompiled, func(_ network.RequestID, addresses []string) bool { return slices.Contains(addresses, address) })
	w.scripts++
	return w.scripts > maxScripts
}

// WatchIdleness lets WaitQuiet end as soon as the next document has nothing left to do. It is for a page
// that has loaded nothing yet, and that nobody else acts on or debugs.
func (p *Page) WatchIdleness() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wires = wires{state: wanted, uncompiled: map[network.RequestID][]string{}}
}

// noteWiresLocked comes after the traffic has seen the event.
func (p *Page) noteWiresLocked(event any) (changed bool) {
	w := &p.wires
	if w.state == unwanted || w.state == tripped {
		return false
	}
	if w.observe(event, p.frame) {
		p.tripLocked()
	} else if w.state == wanted && p.traffic.app {
		w.state = laying
		p.Go(p.lay)
	}
	return w.clear() && len(p.traffic.open) == 0
}

func (p *Page) trip() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tripLocked()
}

func (p *Page) tripLocked() {
	if p.wires.state > wanted {
		p.browser.spawn(func() { p.browser.tell(p.id, debugger.CommandDisable, nil) })
	}
	p.wires = wires{state: tripped}
}

// lay races with the page's first script from the network, which it mostly beats.
func (p *Page) lay(ctx context.Context) {
	// These wait for no reply, since a debugger statement between them would pause the page.
	p.browser.tell(p.id, debugger.CommandEnable, debugger.EnableParams{MaxScriptsCacheSize: maxEarlyLength})
	p.browser.tell(p.id, debugger.CommandSetSkipAllPauses, debugger.SetSkipAllPausesParams{Skip: true})
	p.browser.tell(p.id, performance.CommandEnable, nil)
	var names []string
	reply, err := cdpclient.Call(ctx, p, runtime.Evaluate, runtime.EvaluateParams{Expression: layWires, IncludeCommandLineAPI: new(true), ReturnByValue: new(true)})
	sound := err == nil && decode(reply.Result, reply.ExceptionDetails, &names) == nil && len(names) > 0 && p.earlyScriptsLack(ctx, names)

	p.mu.Lock()
	defer p.mu.Unlock()
	if sound && p.wires.state == laid {
		p.wires.state, p.wires.early = trusted, nil
		p.changeLocked()
	} else {
		p.tripLocked() // even again, since the first time may have come before the debugger was on
	}
}

// earlyScriptsLack reports whether none of the scripts that ran before the wires were laid has one of some names in it, or could hide one.
func (p *Page) earlyScriptsLack(ctx context.Context, names []string) bool {
	p.mu.Lock()
	early := p.wires.early
	p.mu.Unlock()
	named := regexp.MustCompile(`\b(` + strings.Join(names, "|") + `)\b`)
	ours := []string{layWires, first(timersScript, false).Source}
	var length int64
	for i, script := range early {
		if length += script.Length; length > maxEarlyLength || i == maxEarlyScripts {
			return false
		}
		got, err := cdpclient.Call(ctx, p, debugger.GetScriptSource, debugger.GetScriptSourceParams{ScriptID: script.ScriptID})
		source := got.ScriptSource
		if err != nil || !slices.Contains(ours, source) && (named.MatchString(source) || hidesName.MatchString(source)) {
			return false
		}
	}
	return true
}

// tripOnShadowTree trips the wires if the markup that the site sent may declare one, or is no longer kept.
func (p *Page) tripOnShadowTree(ctx context.Context) {
	d := p.snapshot()
	if d.response == nil {
		return
	}
	found, err := cdpclient.Call(ctx, p, network.SearchInResponseBody, network.SearchInResponseBodyParams{RequestID: network.RequestID(d.clock.loader), Query: shadowAttribute})
	if err != nil && ctx.Err() == nil || len(found.Result) > 0 {
		p.trip()
	}
}
