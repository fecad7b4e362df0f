package guards

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// The policy passes or strips some things on the word of Chrome's protocol description. These checks try them.
func TestWhatThePolicyTakesOnTrustHolds(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		n := neighbours{node: startShared(t, chrome), site: startSite(t)}
		n.a, n.b = newClient(t, n.node.URL(), n.site, "alpha"), newClient(t, n.node.URL(), n.site, "bravo")
		t.Run("first page", n.checkFirstPage)
		t.Run("commands with no context", n.checkCommandsWithNoContext)
		t.Run("universal access", n.checkUniversalAccess)
		t.Run("certificate errors", n.checkCertificateErrors)
		t.Run("renderers", n.checkRenderers)
		t.Run("authenticators", n.checkAuthenticators)
		t.Run("endings", n.checkEndings)
	})
}

func (n neighbours) checkFirstPage(t *testing.T) {
	conn := harness.Connect(t, n.node.URL())
	defer conn.Close()
	var listed struct{ TargetInfos []targetInfo }
	conn.Must("", "Target.getTargets", nil, &listed)
	// Playwright drops a target that names no context.
	if all := listed.TargetInfos; len(all) != 1 || all[0].URL != "about:blank" || all[0].BrowserContextID == "" {
		t.Errorf("a fresh browser has %+v, want one blank page in a context", all)
	}
}

// These are named here, since checkRefusals would follow the table if it let one through.
func (n neighbours) checkCommandsWithNoContext(t *testing.T) {
	for _, session := range n.a.sessions {
		for method := range strings.FieldsSeq(`Target.getDevToolsTarget Browser.executeBrowserCommand Browser.addMockCamera
			Browser.getGlobalPrivacyControl Browser.setGlobalPrivacyControl Browser.addPrivacySandboxEnrollmentOverride
			Storage.getTrustTokens Storage.clearTrustTokens Storage.getPrivateVerificationTokens Storage.runBounceTrackingMitigations
			Emulation.removeScreen Emulation.setPrimaryScreen Cast.disable Tethering.unbind BluetoothEmulation.disable
			SmartCardEmulation.disable DeviceAccess.disable Autofill.disable FedCm.disable DigitalCredentials.disable
			BackgroundService.stopObserving HeadlessExperimental.disable FindInPage.stop`) {
			expectError(t, method, n.a.Call(session, method, nil, nil), "is refused")
		}
		for _, method := range []string{"Browser.unheardOf", "Storage.unheardOf", "UnheardOf.enable"} {
			expectError(t, method, n.a.Call(session, method, nil, nil), "among the commands that are safe")
		}
		var answer params
		if err := n.a.Call(session, "Browser.setDockTile", params{"badgeLabel": "alpha"}, &answer); err != nil || len(answer) > 0 {
			t.Errorf("Browser.setDockTile gives %v, %v", answer, err)
		}
	}
}

func (n neighbours) checkUniversalAccess(t *testing.T) {
	other := harness.StartSite(t)
	var made struct{ BrowserContextID string }
	n.a.Must("", "Target.createBrowserContext", params{"originsWithUniversalNetworkAccess": []string{n.site.URL}}, &made)
	page := n.a.pageIn(made.BrowserContextID)
	if err := page.Navigate(n.a.url()); err != nil {
		t.Fatal(err)
	}
	if got := page.Eval(fmt.Sprintf("fetch(%q).then(r => r.text(), () => 'blocked')", other.URL)); got != "blocked" || other.Hits("/") == 0 {
		t.Errorf("after %d requests to another origin, the page read %q", other.Hits("/"), got)
	}
	n.a.Must("", "Target.disposeBrowserContext", params{"browserContextId": made.BrowserContextID}, nil)
}

func (c *client) pageIn(context string) *harness.Page {
	page := *c.page
	c.Must("", "Target.createTarget", params{"url": "about:blank", "browserContextId": context}, &page)
	c.Must("", "Target.attachToTarget", params{"targetId": page.TargetID, "flatten": true}, &page)
	return &page
}

func (n neighbours) checkCertificateErrors(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "untrusted") }))
	defer untrusted.Close()
	a := newClient(t, n.node.URL(), n.site, "lenient")
	defer a.Close()
	a.Must("", "Security.setIgnoreCertificateErrors", params{"ignore": true}, nil)
	for age, page := range map[string]*harness.Page{"old": a.page, "new": a.pageIn("")} {
		if err := page.Navigate(untrusted.URL); err != nil {
			t.Errorf("the client's %s page: %v", age, err)
		}
	}
	page := n.b.pageIn("")
	defer page.Close()
	if err := page.Navigate(untrusted.URL); err == nil || !strings.Contains(err.Error(), "ERR_CERT") {
		t.Errorf("its neighbour gets %v, want a certificate error", err)
	}
}

// Debugger, HeapProfiler, Profiler and their like see a whole renderer, so two contexts on one site must not share one.
func (n neighbours) checkRenderers(t *testing.T) {
	n.a.Must(n.a.page.SessionID, "Debugger.enable", nil, nil)
	n.a.Must(n.a.page.SessionID, "Runtime.enable", nil, nil)
	n.a.page.Eval("window.kept = {heldByAlpha: 1}; setTimeout(() => { debugger }); 0")
	n.a.WaitEvent("Debugger.paused")
	n.b.page.Eval("window.kept = {heldByBravo: 1}; console.log('heldByBravo'); new Promise(done => setTimeout(done, 0, 0))")
	n.a.Must(n.a.page.SessionID, "Debugger.disable", nil, nil)
	n.a.Must(n.a.page.SessionID, "HeapProfiler.takeHeapSnapshot", nil, nil)
	var heard strings.Builder
	for _, event := range n.a.Events("HeapProfiler.addHeapSnapshotChunk") {
		heard.WriteString(decode[struct{ Chunk string }](t, event).Chunk)
	}
	for _, event := range n.a.Events("Runtime.consoleAPICalled") {
		heard.Write(event.Params)
	}
	if own, foreign := strings.Contains(heard.String(), "heldByAlpha"), strings.Contains(heard.String(), "heldByBravo"); !own || foreign {
		t.Errorf("A's heap and console hold its own object: %t, and B's: %t", own, foreign)
	}
}

// WebAuthn's authenticators live in the browser process.
func (n neighbours) checkAuthenticators(t *testing.T) {
	const available = "PublicKeyCredential.isUserVerifyingPlatformAuthenticatorAvailable()"
	before := n.b.page.Eval(available)
	var added struct{ AuthenticatorID string }
	n.a.Must(n.a.page.SessionID, "WebAuthn.enable", nil, nil)
	n.a.Must(n.a.page.SessionID, "WebAuthn.addVirtualAuthenticator",
		params{"options": params{"protocol": "ctap2", "transport": "internal", "hasUserVerification": true}}, &added)
	if a, b := n.a.page.Eval(available), n.b.page.Eval(available); a != "true" || b != before {
		t.Errorf("A has an authenticator: %s; B had one: %s, and has one: %s", a, before, b)
	}
	n.b.Must(n.b.page.SessionID, "WebAuthn.enable", nil, nil)
	err := n.b.Call(n.b.page.SessionID, "WebAuthn.getCredentials", params{"authenticatorId": added.AuthenticatorID}, nil)
	expectError(t, "B's reading of A's authenticator", err, "Could not find")
}

// The events of a crash and of a close name no context.
func (n neighbours) checkEndings(t *testing.T) {
	for _, c := range []*client{n.a, n.b} {
		for _, session := range c.sessions {
			c.Must(session, "Target.setDiscoverTargets", params{"discover": true}, nil)
		}
	}
	endings := []string{"Target.targetCrashed", "Target.targetDestroyed"}
	heard := func(c *client, method, target string) bool {
		return slices.ContainsFunc(c.Events(method), func(event harness.Message) bool { return decode[targetInfo](t, event).TargetID == target })
	}
	// A's come later, so by then A has had all that it will of B's.
	for _, c := range []*client{n.b, n.a} {
		_, _ = c.within(0, c.page.SessionID, "Page.crash", nil) // It has no reply.
		c.WaitEvent(endings[0])
		c.Must("", "Target.closeTarget", params{"targetId": c.page.TargetID}, nil)
		harness.Eventually(t, func() error {
			if !heard(c, endings[1], c.page.TargetID) {
				return fmt.Errorf("%s has not heard of its page's end", c.name)
			}
			return nil
		})
	}
	for _, method := range endings {
		if heard(n.a, method, n.b.page.TargetID) {
			t.Errorf("A was sent %s for B's page", method)
		}
	}
}
