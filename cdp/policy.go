package cdp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// verdict is what the policy does with a command.
type verdict string

const (
	passed   verdict = "passed"   // to Chrome, untouched
	scoped   verdict = "scoped"   // to Chrome, checked and confined to the caller
	answered verdict = "answered" // by the multiplexer
	refused  verdict = "refused"
)

// reach is the kinds of target on which a rule holds.
type reach int

const (
	everywhere  reach = iota
	notBrowser        // on a browser target the command would act on every context
	notWorkers        // Chrome doesn't let a worker reach other targets
	onlyBrowser       // nor anything but a browser target manage contexts
)

// rule is the policy for one command or domain in one mode.
type rule struct {
	verdict verdict
	reach   reach
	// handler sees that the command gets its reply, unless it returns an error.
	handler func(*command) error
	// onBrowser, if set, is the handler for a browser target. Elsewhere the command, which may be large, is not opened for it.
	onBrowser func(*command) error
	// looks marks the commands by which a client learns what pages there are.
	looks bool
	// why completes the sentence of a refusal.
	why string
}

// row gives the rules for some commands, or for all the other commands of some domains.
// Sessions on a profile have neighbours too, and are held to the shared column.
type row struct {
	names             string // separated by spaces
	shared, dedicated rule
}

var (
	pass        = rule{verdict: passed}
	passOnPages = rule{verdict: passed, reach: notBrowser}
	unshared    = rule{verdict: refused, why: "acts on the whole browser, which is shared; connect with ?mode=dedicated to use it"}
	wayRound    = rule{verdict: refused, why: "would get round the checks on commands"}
	touchesHost = rule{verdict: refused, why: "reaches the server's files, devices or network"}
)

func scope(r reach, handler func(*command) error) rule {
	return rule{verdict: scoped, reach: r, handler: handler}
}

func answer(r reach, handler func(*command) error) rule {
	return rule{verdict: answered, reach: r, handler: handler}
}

func look(r reach, handler func(*command) error) rule {
	return rule{verdict: answered, reach: r, handler: handler, looks: true}
}

func always(names string, r rule) row { return row{names, r, r} }

// policy is the whole command policy. docs/protocol.md is tested against it.
var policy = []row{
	// Domains that stay within the page or worker, or its context.
	{"Accessibility Ads Animation Audits CSS CacheStorage Console CrashReportContext DOM DOMDebugger DOMSnapshot " +
		"DOMStorage Debugger DeviceOrientation Emulation EventBreakpoints FileSystem HeapProfiler IndexedDB Input " +
		"Inspector LayerTree Log Media Network Overlay Page Performance PerformanceTimeline Preload Profiler Runtime " +
		"Schema Security ServiceWorker WebAudio WebAuthn WebMCP", passOnPages, pass},
	always("IO", pass), // a stream belongs to the target session that opened it

	// Domains that act on the whole browser, or are not known not to.
	{"Autofill BackgroundService BluetoothEmulation DeviceAccess DigitalCredentials FedCm FindInPage " +
		"HeadlessExperimental Memory SmartCardEmulation SystemInfo Tracing", unshared, pass},
	always("Cast PWA Tethering", touchesHost),
	always("Extensions", wayRound),
	always("Extensions.getExtensions", answer(everywhere, getExtensions)),
	always("Extensions.loadUnpacked Extensions.uninstall", operatorsChoice),

	// Exceptions within the domains above.
	always("Page.navigate", scope(notBrowser, leaving(navigate))),
	always("Page.setDownloadBehavior", scope(notBrowser, setPageDownloadBehavior)),
	{"Fetch", rule{verdict: scoped, reach: notBrowser, onBrowser: intercept}, pass},
	{"IO.close", scope(everywhere, onStream), pass},
	{"IO.read", scope(everywhere, readStream), pass},
	always("DOM.setFileInputFiles", scope(notBrowser, setFileInputFiles)),
	always("DOM.getFileInfo", scope(notBrowser, getFileInfo)),
	always("Input.dispatchDragEvent", scope(notBrowser, dispatchDragEvent)),
	always("Emulation.setDisplayFeaturesOverride", scope(notBrowser, checked(checkDisplayFeatures, nil))),
	{"Input.synthesizeTapGesture", scope(notBrowser, checked(checkTaps, onLiveRenderer)), scope(notBrowser, checked(checkTaps, nil))},
	{"Input.synthesizePinchGesture Input.synthesizeScrollGesture Page.printToPDF", scope(notBrowser, onLiveRenderer), pass},
	{"Page.close Page.crash Page.navigateToHistoryEntry Page.reload", scope(notBrowser, leaving(forward)), pass},
	{"Page.startScreenRecording", scope(notBrowser, startRecording), pass},
	{"Page.stopScreenRecording", scope(notBrowser, stopRecording), pass},
	{methodAnswerDialog, scope(notBrowser, answerDialog), pass},
	{"Page.disable", scope(notBrowser, disablePage), pass},
	always("Network.setCookies", scope(notBrowser, setCookies)),
	{"Emulation.clearDeviceMetricsOverride Emulation.setDeviceMetricsOverride Emulation.setVisibleSize " +
		"Page.clearDeviceMetricsOverride Page.setDeviceMetricsOverride", scope(notBrowser, setScreen), pass},
	{"Page.waitForDebugger", scope(notBrowser, waitForDebugger), pass},
	{"Page.captureScreenshot", scope(notBrowser, captureScreenshot), pass},
	always("Input.imeSetComposition", scope(notBrowser, checked(checkComposition, nil))),
	always(methodResume, scope(notBrowser, runIfWaitingForDebugger)),
	always(methodUserAgent+" "+methodNetworkUserAgent+" "+methodTimezone+" "+methodLocale, scope(notBrowser, overrideSetup)),
	{methodIgnoreCerts, scope(everywhere, ignoreCertificateErrors), pass},
	{"Emulation.addScreen Emulation.removeScreen Emulation.setPrimaryScreen Emulation.updateScreen", unshared, pass},
	always("Emulation.getScreenInfos", pass),
	{"Memory.getDOMCounters", passOnPages, pass},

	// Target, Browser and Storage are decided command by command.
	always("Target.createTarget", scope(notWorkers, checked(checkWindowSize, createTarget))),
	always("Target.activateTarget", scope(notWorkers, onOwnTarget)),
	always("Target.closeTarget", scope(notWorkers, closeTarget)),
	always("Target.attachToTarget", scope(notWorkers, attachToTarget)),
	always("Target.attachToBrowserTarget", scope(onlyBrowser, attachForClient)),
	always("Target.autoAttachRelated", scope(onlyBrowser, autoAttachRelated)),
	always("Target.detachFromTarget", scope(everywhere, detachFromTarget)),
	always("Target.getTargetInfo", scope(everywhere, getTargetInfo)),
	always("Target.createBrowserContext", scope(onlyBrowser, createBrowserContext)),
	always("Target.disposeBrowserContext", scope(onlyBrowser, disposeBrowserContext)),
	always("Target.getBrowserContexts", answer(onlyBrowser, getBrowserContexts)),
	always("Target.getTargets", look(notWorkers, getTargets)),
	always("Target.setDiscoverTargets", look(notWorkers, setDiscoverTargets)),
	always("Target.setAutoAttach", look(everywhere, setAutoAttach)),
	always("Target.exposeDevToolsProtocol", answer(onlyBrowser, exposeProtocol)),
	always("Target.getDevToolsTarget Target.openDevTools Target.sendMessageToTarget Target.setRemoteLocations", wayRound),

	always("Browser.getVersion", pass),
	always("Browser.getBrowserCommandLine", answer(everywhere, getCommandLine)),
	always("Browser.close", answer(everywhere, closeBrowser)),
	always("Browser.cancelDownload Browser.grantPermissions Browser.resetPermissions Browser.setPermission", scope(everywhere, inContext)),
	always("Browser.setDownloadBehavior", scope(everywhere, setBrowserDownloadBehavior)),
	always("Browser.getWindowForTarget", scope(notWorkers, getWindowForTarget)),
	always("Browser.getWindowBounds Browser.setContentsSize Browser.setWindowBounds", scope(everywhere, checked(checkWindowSize, onOwnWindow))),
	always("Browser.setDockTile", answer(everywhere, doNothing)),
	{"Browser.addMockCamera Browser.addPrivacySandboxEnrollmentOverride Browser.crash Browser.crashGpuProcess " +
		"Browser.executeBrowserCommand Browser.getGlobalPrivacyControl Browser.getHistogram " +
		"Browser.getHistograms Browser.setGlobalPrivacyControl", unshared, pass},

	always("Storage.clearCookies Storage.getCookies Storage.setCookies", scope(everywhere, cookiesInContext)),
	{"Storage.clearDataForOrigin Storage.clearDataForStorageKey Storage.deleteStorageBucket Storage.getStorageKey " +
		"Storage.getStorageKeyForFrame Storage.getUsageAndQuota Storage.setStorageBucketTracking " +
		"Storage.trackCacheStorageForOrigin Storage.trackCacheStorageForStorageKey Storage.trackIndexedDBForOrigin " +
		"Storage.trackIndexedDBForStorageKey Storage.untrackCacheStorageForOrigin Storage.untrackCacheStorageForStorageKey " +
		"Storage.untrackIndexedDBForOrigin Storage.untrackIndexedDBForStorageKey", passOnPages, pass},
	{"Storage.overrideQuotaForOrigin", scope(notBrowser, overrideQuota), pass},
	{"Storage.clearPrivateVerificationTokens Storage.clearTrustTokens Storage.deletePrivateVerificationToken " +
		"Storage.getPrivateVerificationTokens Storage.getPrivateVerificationTokensIssuerConfigs Storage.getTrustTokens " +
		"Storage.runBounceTrackingMitigations Storage.setPrivateVerificationTokensTracking", unshared, pass},
}

// unlisted decides what the table doesn't name, such as a newer Chrome's additions.
var unlisted = row{
	shared: rule{
		verdict: refused,
		why:     "wasn't found among the commands that are safe in a shared browser; check its spelling, or connect with ?mode=dedicated",
	},
	dedicated: pass,
}

// policyByName is the table by command and by domain.
var policyByName = map[string]row{}

func init() {
	for _, r := range policy {
		for name := range strings.FieldsSeq(r.names) {
			policyByName[name] = r
		}
	}
}

// browserDomains are those of the domains passed on pages that a browser target has too.
var browserDomains = []string{"Security", "Storage"}

func ruleFor(method string, mode Mode) rule {
	domain, _, hasDot := strings.Cut(method, ".")
	if !hasDot || !isName(method) {
		return answer(everywhere, func(*command) error { return errNoMethod(method) })
	}
	r, listed := policyByName[method]
	if !listed {
		r, listed = policyByName[domain]
	}
	switch {
	case !listed && domain == "Target": // a new way to reach a target is a way round in any mode
		return wayRound
	case !listed:
		r = unlisted
	}
	if mode == Dedicated {
		return r.dedicated
	}
	return r.shared
}

// apply carries out the rule when it is the command's turn. After an error, the command still needs its reply.
func (r rule) apply(cmd *command) error {
	if cmd.from.line.blocked() && !slices.Contains(neverWait, cmd.method) {
		cmd.from.line.join(cmd, r)
		return nil
	}
	return r.carryOut(cmd)
}

func (r rule) carryOut(cmd *command) error {
	kind := cmd.from.target.kind
	switch {
	case r.reach == notBrowser && kind == kindBrowser:
		if domain, _, _ := strings.Cut(cmd.method, "."); slices.Contains(browserDomains, domain) {
			return fmt.Errorf("'%s' would act on the whole shared browser; send it to a page, or connect with ?mode=dedicated", cmd.method)
		}
		return errNoMethod(cmd.method)
	case r.reach == notWorkers && kind == kindWorker, r.reach == onlyBrowser && kind != kindBrowser:
		return errNotAllowed
	case r.verdict == refused && r.why == unlisted.shared.why:
		return errorf(codeMethodNotFound, "'%.200s' %s", cmd.method, r.why)
	case r.verdict == refused:
		return fmt.Errorf("'%.200s' is refused: it %s", cmd.method, r.why)
	}
	if cmd.conn.mux.mode != Dedicated {
		if err := cmp.Or(checkState(cmd), checkValues(cmd)); err != nil {
			return err
		}
	}
	handler := r.handler
	if handler == nil {
		handler = forwardIfRunning
	}
	if cmd.conn.session.camera() != nil {
		return cmd.filmed(handler)
	}
	return handler(cmd)
}
