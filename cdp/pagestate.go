package cdp

import (
	"slices"
	"strings"
)

// heard sees each event on a target session before it is routed.
func (ts *targetSession) heard(e envelope) {
	t := ts.target
	switch string(e.method) {
	case "Inspector.targetReloadedAfterCrash":
		t.crashed = false
	case "Page.javascriptDialogOpening":
		t.dialogs = append(remove(t.dialogs, ts), ts)
	case "Page.javascriptDialogClosed":
		t.dialogs = remove(t.dialogs, ts)
	}
}

// died notes that a page or an iframe has lost its renderer. Inspector.targetCrashed
// is no sign of that, since Chrome sends it for a page that has yet to get its first too.
func (m *Mux) died(t *target) {
	if t.kind != kindFrame || m.mode == Dedicated {
		return
	}
	t.crashed = true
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
	Page.handleJavaScriptDialog Page.bringToFront Page.setDownloadBehavior Page.stopScreencast Page.screencastFrameAck Page.stopScreenRecording
	Page.getFrameTree Page.getResourceTree Page.createIsolatedWorld Page.setLifecycleEventsEnabled Page.setBypassCSP Page.setFontFamilies
	Page.addScriptToEvaluateOnNewDocument Page.removeScriptToEvaluateOnNewDocument Page.setInterceptFileChooserDialog
	Runtime.runIfWaitingForDebugger Runtime.addBinding Runtime.removeBinding
	Emulation.setDeviceMetricsOverride Emulation.clearDeviceMetricsOverride Emulation.setTouchEmulationEnabled Emulation.setEmulatedMedia
	Emulation.setFocusEmulationEnabled Emulation.setUserAgentOverride Emulation.setLocaleOverride Emulation.setTimezoneOverride
	Emulation.setGeolocationOverride Emulation.setScriptExecutionDisabled`)

var errCrashed = errorf(codeServer, "Target crashed: the page has lost its renderer; reload it, navigate it or close it")

func checkState(cmd *command) error {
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
	cmd.askFirst(methodProbe, 0, func(r reply) error {
		if r.Error != nil && r.Error.Code != codeMethodNotFound {
			return r.Error
		}
		return nil
	})
	return nil
}
