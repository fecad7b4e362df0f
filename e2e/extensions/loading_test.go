package extensions

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const marked = "String(document.documentElement.dataset.probe)"

func TestExtensionRunsOnlyInTheSessionThatAsks(t *testing.T) {
	t.Parallel()
	site, dir := harness.StartSite(t), copyProbe(t)
	node := harness.StartNode(t, hostFlags(t, dir)...)
	if err := os.RemoveAll(dir); err != nil { // the node has its own copy
		t.Fatal(err)
	}

	plain := harness.Connect(t, node.URL("mode=dedicated", "session=plain", "keepAlive=1s")) // which also brings a spare
	first := connect(t, node.URL("extension=probe", "extension=probe"))
	if got, want := extensionsOf(first.Conn), []extension{{first.id, "Probe", "1.2", "probe", true}}; !slices.Equal(got, want) {
		t.Errorf("the extensions are %v, want %v", got, want)
	}
	page := first.NewPage(site.URL)
	expectText(t, page.Eval(marked), "ran")
	page.Eval(`String(document.body.appendChild(document.createElement("textarea")).focus() ?? document.execCommand("insertText", false, "speling "))`)
	var created struct{ BrowserContextID string }
	first.Must("", "Target.createBrowserContext", nil, &created)
	expectText(t, first.NewPageIn(created.BrowserContextID, site.URL).Eval(marked), "ran")
	first.NewPage("chrome-extension://" + first.id + "/page.html").ExpectTitle("Probe page")
	first.expect(`chrome.storage.local.set({left: 1}).then(() => chrome.storage.local.getKeys())`, "[left]")

	for _, conn := range []*harness.Conn{plain, harness.Connect(t, node.URL())} {
		if got := extensionsOf(conn); got == nil || len(got) > 0 {
			t.Errorf("a session that asked for none has the extensions %#v", got)
		}
		expectText(t, conn.NewPage(site.URL).Eval(marked), "undefined")
		expectText(t, conn.Call("", "Target.createTarget", harness.Params{"url": "chrome-extension://" + first.id + "/page.html"}, nil), "not allowed")
	}
	expectRefusal(t, node.URL("session=plain", "extension=probe"), "running without all of the extensions")
	for _, conn := range []*harness.Conn{plain, first.Conn} {
		expectText(t, conn.Call("", "Extensions.loadUnpacked", harness.Params{"path": copyProbe(t)}, nil), "--extension NAME=DIR")
		conn.Close()
	}

	for _, line := range node.Logs("egress refused") {
		t.Errorf("Chrome made a request of its own, to %s", line["address"])
	}

	later := connect(t, node.URL("extension=probe"))
	later.expect(`chrome.runtime.id`, first.id)
	later.expect(`chrome.storage.local.getKeys()`, "[]")
}

func TestExtensionIsHeldToTheSessionsGuards(t *testing.T) {
	t.Parallel()
	allowed, other, dir := harness.StartSite(t), harness.StartSite(t), copyProbe(t)
	node := harness.StartNode(t, hostFlags(t, dir, "--egress=public", "--egress-allow="+addressOf(allowed),
		"--extension=vpn="+copyProbe(t, `"tabs"`, `"proxy"`))...)
	p := connect(t, node.URL("extension=probe"))

	p.expect(fmt.Sprintf("get(%q)", allowed.URL), "200")
	p.expect(fmt.Sprintf("get(%q)", other.URL), "403")
	p.expect(fmt.Sprintf("get('http://%s/status')", node.Addr), "403")
	p.expect(fmt.Sprintf("dial('ws://%s/')", addressOf(other)), "failed")
	if hits := other.Hits("/"); hits > 0 {
		t.Errorf("the forbidden site has had %d requests", hits)
	}
	expectRefusal(t, node.URL("extension=vpn"), `with the permission \"proxy\" it could go round`)

	file := "file://" + filepath.Join(dir, "page.html")
	p.expect(fmt.Sprintf("get(%q)", file), "failed")
	page := p.NewPage(allowed.URL)
	update := fmt.Sprintf("chrome.tabs.query({url: %q}).then(([tab]) => chrome.tabs.update(tab.id, {url: %%q}))", allowed.URL+"/")
	p.expect(fmt.Sprintf(update, file), "without local file access")
	p.eval(fmt.Sprintf(update, "chrome://version"))
	harness.Eventually(t, func() error {
		if at, _ := page.TryEval("location.protocol"); at != "chrome-error:" { // it fails during the navigation
			return fmt.Errorf("the page is at %q, and not at Chrome's refusal", at)
		}
		return nil
	})
}

func TestSessionThatCannotHaveAnExtensionIsToldTheCure(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "config.yaml")
	settings := fmt.Sprintf("extension: [probe=%s]\ntenants:\n- {name: a, token: aaaaaaaaaaaaaaaa, role: admin}\n- {name: b, token: bbbbbbbbbbbbbbbb, modes: [shared]}\n", copyProbe(t))
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	node := harness.StartNode(t, "--config="+config) // on the headless shell
	node.WaitLog("this node hosts no session with an extension")
	node.Token = "bbbbbbbbbbbbbbbb"
	expectRefusal(t, node.URL("extension=probe"), "add that to its tenant's modes")
	node.Token = "aaaaaaaaaaaaaaaa"
	for options, want := range map[string]string{
		"extension=probe":                "a full Chrome, since the headless shell",
		"extension=probe&mode=shared":    "leave out mode=shared",
		"extension=probe&mode=exclusive": "leave out mode=exclusive",
		"extension=probe&profile=a":      "don't go together",
		"extension=../probe":             "letters, digits",
	} {
		expectRefusal(t, node.URL(options), want)
	}
}

func TestBadExtensionStopsTheStart(t *testing.T) {
	t.Parallel()
	for want, value := range map[string]string{
		"write NAME=DIR":             "probe",
		"no such file":               "probe=" + t.TempDir(),
		"manifest.json is malformed": "probe=" + copyProbe(t, `"1.2",`, `"1.2"`),
		"missing.js":                 "probe=" + copyProbe(t, "content.js", "missing.js"),
	} {
		node := harness.Start(t, harness.ServeCommand(t, "--chrome="+harness.FullChrome(t), "--extension="+value))
		if node.Wait() == 0 {
			t.Errorf("a node with --extension=%s exits with 0", value)
		}
		expectText(t, node.Stderr(), want)
	}
}

func TestDoctorFindsAFullChromeForExtensions(t *testing.T) {
	t.Parallel()
	doctor := harness.Start(t, exec.Command(harness.Binary(t), "doctor", "--data-dir="+t.TempDir(), "--chromedriver=off", "--extension=probe=testdata/probe"))
	doctor.Wait()
	expectText(t, doctor.Stdout(), "Chrome loads probe")
}

func TestOperatorsTrustedKeysStillHold(t *testing.T) {
	t.Parallel()
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<title>Private</title>") }))
	t.Cleanup(site.Close)
	key := sha256.Sum256(site.Certificate().RawSubjectPublicKeyInfo)
	node := harness.StartNode(t, hostFlags(t, "testdata/probe", "--chrome-arg=--ignore-certificate-errors-spki-list="+base64.StdEncoding.EncodeToString(key[:]))...)
	harness.Connect(t, node.URL("extension=probe")).NewPage(site.URL).ExpectTitle("Private")
}
