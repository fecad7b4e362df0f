package chromeflag

import (
	"slices"
	"strings"
)

// settledFlags need no Chrome of a session's own. One with a value here is settled only with that value.
var settledFlags = slices.Concat(
	// How the process runs, and where it keeps and logs things, is the operator's to choose.
	strings.Fields(`
	--headless --no-sandbox --disable-setuid-sandbox --disable-gpu-sandbox --disable-dev-shm-usage --no-zygote --single-process
	--disable-gpu --disable-software-rasterizer --disable-accelerated-2d-canvas --enable-unsafe-swiftshader
	--disable-site-isolation-trials --disable-breakpad --disable-crash-reporter --disable-crashpad --crash-dumps-dir
	--enable-logging --disable-logging --log-level --log-file --v --disable-stack-profiler --do-not-de-elevate
	--user-data-dir --profile-directory --disk-cache-dir --incognito --password-store --use-mock-keychain --no-proxy-server
	--remote-debugging-pipe --remote-debugging-port --remote-debugging-address --remote-debugging-io-pipes --remote-allow-origins`),
	// These are about windows, prompts and services that a pooled Chrome does not have.
	strings.Fields(`
	--no-first-run --no-default-browser-check --no-service-autorun --no-startup-window --noerrdialogs --start-maximized --window-position
	--auto-open-devtools-for-tabs --unsafely-disable-devtools-self-xss-warnings --disable-infobars --test-type --propagate-iph-for-testing
	--disable-search-engine-choice-screen --disable-extensions --disable-default-apps --disable-sync --disable-translate
	--disable-background-networking --disable-client-side-phishing-detection --disable-component-extensions-with-background-pages
	--disable-component-update --disable-device-discovery-notifications --disable-domain-reliability --disable-field-trial-config
	--force-fieldtrials=*BackgroundTracing/default/ --metrics-recording-only --safebrowsing-disable-auto-update
	--disable-edgeupdater --disable-updater-scheduler --edge-skip-compat-layer-relaunch --optimization-guide-performance-class`),
	// Launchers pass these to every Chrome, and a pooled one behaves as theirs do.
	strings.Fields(`
	--enable-automation --allow-pre-commit-input --disable-background-timer-throttling --disable-backgrounding-occluded-windows
	--disable-renderer-backgrounding --disable-back-forward-cache --disable-hang-monitor --disable-ipc-flooding-protection
	--disable-popup-blocking --disable-prompt-on-repost --export-tagged-pdf --generate-pdf-document-outline
	--force-color-profile=srgb --hide-scrollbars --mute-audio
	--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4`),
)

// settledFeatures are the entries that Puppeteer, Playwright, chromedp, go-rod, chrome-launcher and chromedriver
// put in each list of features by default, or did in a recent release.
var settledFeatures = map[string][]string{
	"--disable-features": strings.Fields(`
	AcceptCHFrame AimEnabled AutoDeElevate AutoExpandDetailsElement AutofillServerCommunication AvoidCorsURLLoaderRestartOnRedirect
	AvoidUnnecessaryBeforeUnloadCheckSync BackForwardCache BlinkGenPropertyTrees BoundaryEventDispatchTracksNodeRemoval
	CalculateNativeWinOcclusion CertificateTransparencyComponentUpdater DeferRendererTasksAfterInput DestroyProfileOnBrowserClose
	DialMediaRouteProvider ExtensionManifestV2Disabled GlobalMediaControls HttpsFirstBalancedModeAutoEnable HttpsUpgrades
	IgnoreDuplicateNavs ImprovedCookieControls InterestFeedContentSuggestions IsolateSandboxedIframes LazyFrameLoading LensOverlay
	MediaRouter NetworkTimeServiceQuerying OptimizationHints PaintHolding PlzDedicatedWorker PreconnectToSearch Prewarm
	PrivacySandboxSettings4 ProcessPerSiteUpToMainFrameThreshold RenderDocument SuppressFullscreenFromUnfocusedView
	TcpPortRandomizationWin ThirdPartyStoragePartitioning Translate TranslateUI WebUIOmniboxAimPopup WebUIOmniboxPopup WebUIReloadButton
	msEdgeUpdateLaunchServicesPreferredVersion msForceBrowserSignIn site-per-process`),
	"--enable-features": strings.Fields(`
	CDPScreenshotNewSurface NetworkService NetworkServiceInProcess NetworkServiceInProcess2 PdfOopif SkipListAccountsWithoutGaiaCookies`),
	"--enable-blink-features": {"IdleDetection", "ShadowDOMV0"},
}

// Unsettled returns what a flag asks for that only a Chrome launched with it would do: all of it, some of its list of
// features, or "" for nothing. A flag that is not known is taken to change what pages do.
func Unsettled(flag string) string {
	name, value, _ := strings.Cut(flag, "=")
	if name == "--" || slices.Contains(settledFlags, name) || slices.Contains(settledFlags, flag) {
		return ""
	}
	settled, isList := settledFeatures[name]
	if !isList {
		return flag
	}
	features := slices.DeleteFunc(split(unquoted(value), ","), func(feature string) bool { return slices.Contains(settled, feature) })
	if len(features) == 0 {
		return ""
	}
	return name + "=" + strings.Join(features, ",")
}
