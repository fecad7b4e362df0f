package chrome

import (
	"fmt"
	"slices"
	"strings"
)

var baseFlags = []string{
	"--headless",
	"--remote-debugging-pipe",
	"--no-startup-window",
	"--no-first-run",
	"--no-default-browser-check",
	"--disable-search-engine-choice-screen",

	// Chrome makes no requests of its own.
	"--component-updater=url-source=about:blank", // full Chrome asks for some components even when updates are off
	"--disable-background-networking",
	"--disable-breakpad",
	"--disable-client-side-phishing-detection",
	"--disable-component-extensions-with-background-pages",
	"--disable-component-update",
	"--disable-default-apps",
	"--disable-domain-reliability",
	"--disable-field-trial-config",
	"--disable-sync",
	`--gaia-config-contents={"urls":{"list_accounts_url":{"url":"http://localhost:1/"}}}`, // or it asks Google who is signed in; Chrome never dials that port
	"--metrics-recording-only",

	// Every page is somebody's foreground, and nobody is there to answer a prompt.
	"--disable-background-timer-throttling",
	"--disable-backgrounding-occluded-windows",
	"--disable-renderer-backgrounding",
	"--disable-hang-monitor",
	"--disable-popup-blocking",
	"--disable-prompt-on-repost",
	"--password-store=basic",
	"--use-mock-keychain",

	// One page can end the GPU process, and Chrome would exit at the third time.
	"--disable-gpu-process-crash-limit",

	// Pages look as they do in a Chrome that Puppeteer or Playwright launched.
	"--allow-pre-commit-input",
	"--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4", // a mouse, for @media (hover)
	"--export-tagged-pdf",
	"--force-color-profile=srgb",
	"--hide-scrollbars",
	"--mute-audio",

	// WebRTC's UDP would go round a context's proxy. Full Chrome reads only the
	// first of these and the headless shell only the second.
	"--webrtc-ip-handling-policy=disable_non_proxied_udp",
	"--force-webrtc-ip-handling-policy=disable_non_proxied_udp",

	// Pages' console output is logged at level 0, and must stay out of the last words.
	// The headless shell heeds the level only if logging is asked for.
	"--enable-logging=stderr",
	"--log-level=2",
}

// unseenFlags are the base flags that a browser with windows goes without.
var unseenFlags = []string{"--headless", "--hide-scrollbars", "--mute-audio"}

var disabledFeatures = []string{
	// These start or keep renderers that a short-lived context never uses.
	"BackForwardCache", "RenderDocument", "SpareRendererForSitePerProcess",
	// These cost full Chrome two renderers for each window.
	"InitialWebUI", "PreloadTopChromeWebUI", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "WebUIOmniboxPopup", "WebUIReloadButton",
	// These make requests of their own, some through a context's proxy.
	"AutofillServerCommunication", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints", "Translate",
}

// CheckArgs reports whether args can be added to Chrome's command line. It
// guards against mistakes only: many flags run programs or read files, so args
// must come from someone who is trusted with the host.
func CheckArgs(args []string) error {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		switch {
		case !strings.HasPrefix(name, "--") || name == "--" || strings.ContainsAny(name, " \t\n") || strings.ContainsRune(arg, 0):
			return fmt.Errorf("%q is not a Chrome flag; give each flag by itself, as --name or --name=value", name)
		case strings.HasPrefix(name, "--remote-debugging-"):
			return fmt.Errorf("the Chrome flag %s would take the debugging connection away from browserpool; remove it", name)
		case name == "--user-data-dir":
			return fmt.Errorf("the Chrome flag %s would put several browsers in one profile; remove it, and move their folders with --data-dir", name)
		}
	}
	return nil
}

// commandLine is the base flags followed by args. Chrome honours only the last
// of a repeated flag, so args win, and the lists of features have to be merged.
func commandLine(args []string) []string {
	line := slices.Clone(baseFlags)
	disabled := slices.Clone(disabledFeatures)
	var enabled []string
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		features := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
		switch name {
		case "--disable-features":
			enabled, disabled = moveFeatures(features, enabled, disabled)
		case "--enable-features":
			disabled, enabled = moveFeatures(features, disabled, enabled)
		default:
			line = append(line, arg)
		}
	}
	if len(enabled) > 0 {
		line = append(line, "--enable-features="+strings.Join(enabled, ","))
	}
	return append(line, "--disable-features="+strings.Join(disabled, ","))
}

func moveFeatures(features, from, to []string) (newFrom, newTo []string) {
	for _, feature := range features {
		same := func(other string) bool { return featureName(other) == featureName(feature) }
		from = slices.DeleteFunc(from, same)
		to = append(slices.DeleteFunc(to, same), feature)
	}
	return from, to
}

// featureName drops the trial and the parameters from "Name<Trial:key/value".
func featureName(feature string) string {
	if end := strings.IndexAny(feature, "<:"); end >= 0 {
		return feature[:end]
	}
	return feature
}
