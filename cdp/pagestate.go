package cdp

import (
	"slices"
	"strings"
	"time"
)

// heard sees each event on a target session before it is routed.
func (m *Mux) heard(ts *targetSession, e envelope) {
	t := ts.target
	t.film.hear(ts, e)
	switch string(e.method) {
	case "Inspector.targetReloadedAfterCrash":
		t.crashed = false
		m.orphanDialog(t)
		if ts == t.keeper {
			m.mayHaveMoved(t)
			m.restart(ts)
		}
	case "Inspector.targetCrashed":
		if ts == t.keeper && t.kind == kindWorker { // it has stopped
			m.mayHaveMoved(t)
		}
	case "Page.javascriptDialogOpening":
		ts.dialogOpened(e)
	case "Page.javascriptDialogClosed":
		t.dialog.holders = remove(t.dialog.holders, ts)
		ts.dialogsClosed++
	case "Page.frameNavigated":
		t.noteFrame(e)
		m.frameChanged(t, e)
	case "Page.frameDetached":
		m.frameChanged(t, e)
	}
}

// died notes that a page or an iframe has lost its renderer. Inspector.targetCrashed
// is no sign of that, since Chrome sends it for a page that has yet to get its first too.
func (m *Mux) died(t *target) {
	if t.kind != kindFrame || m.mode == Dedicated {
		return
	}
	t.crashed = true
	if page := t.dialogPage(); page.dialog.frame != t.info.TargetID || t.info.Type == typeIframe {
		m.orphanDialog(page) // only a page's main frame outlasts its renderer
	}
	if !t.watched {
		m.keepVigil(t)
	}
	for _, ts := range slices.Clone(t.clients) {
		ts.abandonWaits()
	}
}

// keepVigil attaches to a crashed target, since only attachments hear that it has a renderer again.
// It stays, because Chrome undoes some of a client's settings when any attachment ends.
func (m *Mux) keepVigil(t *target) {
	t.watched = true
	m.attachTo(m.root, t, func(ts *targetSession, err error) {
		if err != nil { // the target has gone
			return
		}
		// Chrome reports a recovery only where it has reported the crash, which this makes it do.
		m.call(ts, "Inspector.enable", nil, nil)
		// It may have got one before we attached, unheard.
		m.call(ts, methodProbe, nil, func(r reply) { t.crashed = t.crashed && r.Error != nil })
	})
}

// methodProbe shows that a renderer lives. It is answered even during a navigation or a
// script that never ends, is taken in order with Page.crash, and changes nothing.
const methodProbe = "Performance.getMetrics"

// safeWhenCrashed are the commands and domains that a target without a renderer may be sent, beside each domain's
// enable and disable: those that bring it back or close it, don't need it, or that clients send when they attach.
var safeWhenCrashed = strings.Fields(`Browser Fetch IO Log Network Security ServiceWorker Storage Target
	Page.navigate Page.reload Page.getNavigationHistory Page.navigateToHistoryEntry Page.stopLoading Page.close Page.crash
	Page.handleJavaScriptDialog Page.bringToFront Page.setDownloadBehavior Page.stopScreencast Page.screencastFrameAck
	Page.getFrameTree Page.getResourceTree Page.createIsolatedWorld Page.setLifecycleEventsEnabled Page.setBypassCSP Page.setFontFamilies
	Page.addScriptToEvaluateOnNewDocument Page.removeScriptToEvaluateOnNewDocument Page.setInterceptFileChooserDialog
	Runtime.runIfWaitingForDebugger Runtime.addBinding Runtime.removeBinding
	Emulation.setDeviceMetricsOverride Emulation.clearDeviceMetricsOverride Emulation.setTouchEmulationEnabled Emulation.setEmulatedMedia
	Emulation.setFocusEmulationEnabled Emulation.setUserAgentOverride Emulation.setLocaleOverride Emulation.setTimezoneOverride
	Emulation.setGeolocationOverride Emulation.setScriptExecutionDisabled`)

var errCrashed = errorf(codeServer, "Target crashed: the page has lost its renderer; reload it, navigate it or close it")

func checkState(cmd *command) error {
	if cmd.from.target.doomed() && cmd.method == "Page.enable" {
		return errOrphan
	}
	if !cmd.from.target.crashed {
		return nil
	}
	domain, name, _ := strings.Cut(cmd.method, ".")
	if name == "enable" || name == "disable" || slices.Contains(safeWhenCrashed, domain) || slices.Contains(safeWhenCrashed, cmd.method) {
		return nil
	}
	return errCrashed
}

// onLiveRenderer is for the commands that Chrome (156) dies of when there is no renderer. We hear of a
// death only after Chrome does, so they go out on the heels of an answer from the renderer itself.
func onLiveRenderer(cmd *command) error {
	var patience time.Duration
	if cmd.from.target.kind == kindWorker {
		patience = workerPatience
	}
	cmd.askFirst(methodProbe, patience, func(r reply) error {
		switch {
		case r.Error == nil && r.Result == nil:
			return errorf(codeServer, "the worker has stopped or doesn't answer; send %s to a page", cmd.method)
		case r.Error != nil && r.Error.Code != codeMethodNotFound: // which is a worker's answer
			return r.Error
		}
		return nil
	})
	return nil
}

// workerPatience bounds the wait for a worker, since a command for one that has stopped is kept until it starts again.
const workerPatience = 5 * time.Second

// safeWhenStopped are the Network commands that a worker without a process may be sent: those that clients send when they attach.
var safeWhenStopped = strings.Fields(`enable disable setAttachDebugStack setBlockedURLs setBypassServiceWorker setCacheDisabled setExtraHTTPHeaders
	emulateNetworkConditions emulateNetworkConditionsByRule overrideNetworkState`)

// forwardIfRunning minds that on a worker, which may stop at any time, Network and Storage find their context through its process.
func forwardIfRunning(cmd *command) error {
	if cmd.from.target.kind == kindWorker && cmd.conn.mux.mode != Dedicated {
		if domain, name, _ := strings.Cut(cmd.method, "."); domain == "Storage" || domain == "Network" && !slices.Contains(safeWhenStopped, name) {
			return onLiveRenderer(cmd)
		}
	}
	return forward(cmd)
}
