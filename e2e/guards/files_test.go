package guards

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (n neighbours) checkHostFiles(t *testing.T) {
	const secret, hint = "kept on the host", "--allow-host-files"
	folder := t.TempDir()
	file := filepath.Join(folder, "secret.txt")
	if err := os.WriteFile(file, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	a, url := n.a, "file://"+file
	drop := func(data params) params {
		data["dragOperationsMask"] = 1
		return params{"type": "drop", "x": 50, "y": 100, "data": data}
	}
	link := func(list string) params {
		return drop(params{"items": []params{{"mimeType": "text/uri-list", "data": list}}})
	}
	var input struct{ Result struct{ ObjectID string } }
	a.Must(a.page.SessionID, "Runtime.evaluate", params{"expression": "document.querySelector('input')"}, &input)

	type attempt struct {
		method string
		params params
		words  string
	}
	attempts := []attempt{
		{"DOM.setFileInputFiles", params{"objectId": input.Result.ObjectID, "files": []string{file}}, hint},
		{"DOM.setFileInputFiles", params{"objectId": input.Result.ObjectID, "files": []string{folder}}, hint},
		{"DOM.getFileInfo", params{"objectId": input.Result.ObjectID}, hint},
		{"Input.dispatchDragEvent", drop(params{"items": []params{}, "files": []string{file}}), hint},
		{"Input.dispatchDragEvent", link(url), hint},
		{"Input.dispatchDragEvent", link("# a comment\r\n" + n.site.URL + "\r\n" + url), hint},
	}
	for address, words := range map[string]string{
		url: hint, "file://" + folder: hint, " FiLe://" + file: hint, "fi\tle://" + file: hint, "\x01file:" + file: hint, "view-source:" + url: hint,
		file: "invalid URL", "view-source:view-source:" + url: "not allowed", "filesystem:" + url: "not allowed",
		"chrome://history": "not allowed", "chrome://settings": "not allowed", "about:history": "not allowed",
		"chrome://quit": "not allowed", "devtools://devtools/bundled/inspector.html": "not allowed",
	} {
		attempts = append(attempts, attempt{"Page.navigate", params{"url": address}, words}, attempt{"Target.createTarget", params{"url": address}, words})
	}
	for _, try := range attempts {
		for _, kind := range kinds {
			words := try.words
			if isBrowser(kind) && try.method != "Target.createTarget" {
				words = "wasn't found"
			} else if isWorker(kind) && try.method == "Target.createTarget" {
				words = "Not allowed"
			}
			expectError(t, fmt.Sprint(try.method, try.params, " on ", kind), a.Call(a.sessions[kind], try.method, try.params, nil), words)
		}
	}

	// These ways are open, and it is Chrome that must keep the file back.
	for _, kind := range kinds[3:] {
		var fetched struct{ Result struct{ Value string } }
		a.Must(a.sessions[kind], "Runtime.evaluate", params{"expression": fmt.Sprintf("fetch(%q).then(r => r.text(), () => 'failed')", url), "awaitPromise": true}, &fetched)
		if fetched.Result.Value != "failed" {
			t.Errorf("fetch on %s gives %q", kind, fetched.Result.Value)
		}
		var loaded struct{ Resource struct{ Success bool } }
		p := params{"url": url, "options": params{"disableCache": true, "includeCredentials": false}}
		if isFrame(kind) {
			p["frameId"] = a.targets[kind]
		}
		if err := a.Call(a.sessions[kind], "Network.loadNetworkResource", p, &loaded); err == nil && loaded.Resource.Success {
			t.Errorf("Network.loadNetworkResource on %s read the file", kind)
		}
	}
	for method, p := range map[string]params{
		"Fetch.continueRequest": {"url": url},
		"Fetch.fulfillRequest":  {"responseCode": 302, "responseHeaders": []params{{"name": "Location", "value": url}}},
	} {
		c := newClient(t, n.node.URL(), n.site, "rewriter")
		c.Must(c.page.SessionID, "Fetch.enable", params{"patterns": []params{{"urlPattern": "*rewritten"}}}, nil)
		navigated := make(chan error, 1)
		go func() { navigated <- c.page.Navigate(c.url() + "-rewritten") }()
		p["requestId"] = decode[struct{ RequestID string }](t, c.WaitEvent("Fetch.requestPaused")).RequestID
		c.Must(c.page.SessionID, method, p, nil)
		if err := <-navigated; err == nil || !strings.Contains(err.Error(), "net::ERR") {
			t.Errorf("a navigation sent to the file by %s gives %v, want a network error", method, err)
		}
		c.Close()
	}

	for _, way := range []struct{ kind, method string }{
		{"browser", "Browser.setDownloadBehavior"}, {"second browser", "Browser.setDownloadBehavior"},
		{"page", "Browser.setDownloadBehavior"}, {"iframe", "Browser.setDownloadBehavior"}, {"page", "Page.setDownloadBehavior"},
	} {
		c := newClient(t, n.node.URL(), n.site, "downloader", way.kind)
		c.Must("", "Browser.setDownloadBehavior", params{"behavior": "deny", "eventsEnabled": true}, nil)
		c.Must(c.sessions[way.kind], way.method, params{"behavior": "allow", "downloadPath": folder, "eventsEnabled": true}, nil)
		c.page.Eval("location.href = '/report.txt'")
		c.downloadEnd(decode[download](t, c.WaitEvent("Browser.downloadWillBegin")).GUID)
		if files, err := os.ReadDir(folder); err != nil || len(files) != 1 {
			t.Errorf("after %s on %s the host's folder holds %v (%v)", way.method, way.kind, files, err)
		}
		c.Close()
	}
}
