package guards

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// neighbours are two clients of one Chrome, each with every kind of target session. A acts, and B must not notice.
type neighbours struct {
	node *harness.Node
	site *harness.Site
	a, b *client
}

func TestNothingLeaksBetweenNeighbours(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		n := neighbours{node: startShared(t, chrome), site: startSite(t)}
		n.a = newClient(t, n.node.URL(), n.site, "alpha", kinds...)
		for _, kind := range kinds {
			if !isWorker(kind) {
				n.a.Must(n.a.sessions[kind], "Target.setDiscoverTargets", params{"discover": true, "filter": everyType}, nil)
			}
		}
		// A never resumes anything, so B would hang if this paused what B opens.
		n.a.Must(n.a.sessions["second browser"], "Target.setAutoAttach", params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}, nil)
		n.b = newClient(t, n.node.URL(), n.site, "bravo", kinds...)
		n.b.page.Eval("document.cookie = 'owner=bravo'; localStorage.owner = 'bravo'; open(location.href + '-popup').name")
		n.a.Must(n.a.sessions["second browser"], "Target.setAutoAttach", params{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true}, nil)
		before, pid := n.b.state(), n.node.OnlyBrowser().PID

		domains := readProtocol(t, chrome)
		t.Run("the policy decides the whole protocol", func(t *testing.T) { checkPolicyIsComplete(t, domains) })
		t.Run("refusals hold everywhere", func(t *testing.T) { checkRefusals(t, domains, n.a) })
		t.Run("ids", n.checkForeignIDs)
		t.Run("cookies", n.checkCookies)
		t.Run("permissions", n.checkPermissions)
		t.Run("storage", n.checkStorage)
		t.Run("new pages", n.checkNewPages)
		t.Run("host files", n.checkHostFiles)
		t.Run("lists and events", n.checkListsAndEvents)

		for _, kind := range kinds {
			c := newClient(t, n.node.URL(), n.site, "closer", kind)
			c.Must(c.sessions[kind], "Browser.close", nil, nil)
			_ = c.WaitClosed()
		}
		_, _ = n.a.within(0, n.a.page.SessionID, "Page.crash", nil) // It has no reply.
		n.a.WaitEvent("Target.targetCrashed")

		if after := n.b.state(); after != before {
			t.Errorf("B was\n%s\nand is now\n%s", before, after)
		}
		if now := n.node.OnlyBrowser().PID; now != pid {
			t.Errorf("Chrome was process %d, and is now %d", pid, now)
		}
	})
}

const geolocation = "navigator.permissions.query({name: 'geolocation'}).then(p => p.state)"

// state is what a neighbour might disturb. Reading it needs every target session to be alive.
func (c *client) state() string {
	state := fmt.Sprint(c.window(), c.page.Eval(geolocation), c.page.Eval("[location.href, document.cookie, localStorage.owner, screen.width]"))
	for _, kind := range kinds {
		if isWorker(kind) || isFrame(kind) {
			c.Must(c.sessions[kind], "Runtime.evaluate", params{"expression": "0"}, nil)
		} else {
			c.list(c.sessions[kind])
		}
	}
	return state
}

func (n neighbours) checkForeignIDs(t *testing.T) {
	const unknown = "0123456789ABCDEF0123456789ABCDEF"
	var extra struct{ BrowserContextID string }
	n.b.Must("", "Target.createBrowserContext", nil, &extra)
	var targets, sessions []any
	for _, kind := range kinds[1:] {
		sessions = append(sessions, n.b.sessions[kind])
		if id, ok := n.b.targets[kind]; ok {
			targets = append(targets, id)
		}
	}
	for _, group := range []struct {
		key      string
		unknown  any
		foreign  []any
		commands map[string]params
	}{
		{"targetId", unknown, targets, map[string]params{
			"Target.attachToTarget":      {"flatten": true},
			"Target.autoAttachRelated":   {"waitForDebuggerOnStart": true},
			"Target.activateTarget":      {},
			"Target.closeTarget":         {},
			"Target.detachFromTarget":    {},
			"Target.getTargetInfo":       {},
			"Browser.getWindowForTarget": {},
		}},
		{"sessionId", unknown, sessions, map[string]params{"Target.detachFromTarget": {}}},
		{"browserContextId", unknown, []any{n.b.context(), extra.BrowserContextID}, map[string]params{
			"Target.createTarget":          {"url": "about:blank"},
			"Target.disposeBrowserContext": {},
			"Browser.cancelDownload":       {"guid": unknown},
			"Browser.grantPermissions":     {"permissions": []string{"geolocation"}},
			"Browser.setPermission":        {"permission": params{"name": "geolocation"}, "setting": "granted"},
			"Browser.resetPermissions":     {},
			"Browser.setDownloadBehavior":  {"behavior": "deny"},
			"Storage.getCookies":           {},
			"Storage.clearCookies":         {},
			"Storage.setCookies":           {"cookies": []params{{"name": "owner", "value": "alpha", "url": n.site.URL}}},
		}},
		{"windowId", 987654, []any{n.b.window().WindowID}, map[string]params{
			"Browser.getWindowBounds": {},
			"Browser.setWindowBounds": {"bounds": params{"windowState": "minimized"}},
			"Browser.setContentsSize": {"width": 601, "height": 402},
		}},
		{"frameId", unknown, []any{n.b.targets["page"], n.b.targets["iframe"]}, map[string]params{
			"Page.navigate":                 {"url": "about:blank"},
			"Page.createIsolatedWorld":      {},
			"Page.setDocumentContent":       {"html": "alpha"},
			"DOM.getFrameOwner":             {},
			"Storage.getStorageKey":         {},
			"Storage.getStorageKeyForFrame": {},
		}},
	} {
		for method, rest := range group.commands {
			for _, kind := range kinds {
				try := func(id any) string {
					p := maps.Clone(rest)
					p[group.key] = id
					reply := errorReply(n.a.Call(n.a.sessions[kind], method, p, nil))
					if reply == nil {
						return "no error"
					}
					return fmt.Sprint(reply.Code, " ", strings.ReplaceAll(reply.Message, fmt.Sprint(id), "ID"))
				}
				want := try(group.unknown)
				for _, id := range group.foreign {
					if got := try(id); got != want || got == "no error" {
						t.Errorf("%s on %s: B's %s gets %q, and an unknown one %q", method, kind, group.key, got, want)
					}
				}
			}
		}
	}
	for _, session := range append(sessions, unknown) {
		expectError(t, "a command on B's target session", n.a.Call(session.(string), "Browser.getVersion", nil, nil), "Session with given id not found.")
	}
}

// A command with no context id acts on Chrome's real default context unless the
// proxy steps in, so this and the next checks look for its effect in A's own page.
func (n neighbours) checkCookies(t *testing.T) {
	for _, kind := range kinds {
		session, value := n.a.sessions[kind], strings.ReplaceAll(kind, " ", "")
		n.a.Must(session, "Storage.setCookies", params{"cookies": []params{{"name": "from", "value": value, "url": n.site.URL}}}, nil)
		for _, p := range []params{nil, {"browserContextId": ""}, {"browserContextId": nil}, {"BrowserContextId": n.b.context()}} {
			var got struct{ Cookies []struct{ Value string } }
			if n.a.Must(session, "Storage.getCookies", p, &got); len(got.Cookies) != 1 || got.Cookies[0].Value != value {
				t.Errorf("Storage.getCookies %v on %s gives %v, want only A's own", p, kind, got.Cookies)
			}
		}
		n.a.await("document.cookie", "from="+value)
		n.a.Must(session, "Storage.clearCookies", nil, nil)
		n.a.await("document.cookie", "")
	}
}

func (c *client) await(expression, want string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if got := c.page.Eval(expression); got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return nil
	})
}

func (n neighbours) checkPermissions(t *testing.T) {
	for _, kind := range kinds {
		session := n.a.sessions[kind]
		err := n.a.Call(session, "Browser.grantPermissions", params{"permissions": []string{"geolocation"}}, nil)
		if kind == "tab" || isWorker(kind) {
			expectError(t, "Browser.grantPermissions on "+kind, err, "")
			continue
		}
		n.a.await(geolocation, "granted")
		if got := n.b.page.Eval(geolocation); got != "prompt" {
			t.Errorf("after A's grant on %s, B's permission is %q", kind, got)
		}
		n.a.Must(session, "Browser.resetPermissions", nil, nil)
		n.a.await(geolocation, "prompt")
	}
}

// checkStorage names the storage key that both clients use.
func (n neighbours) checkStorage(t *testing.T) {
	key := n.site.URL + "/"
	const write = `Promise.all([caches.open(%[1]q), navigator.storageBuckets.open(%[1]q), navigator.storageBuckets.open('both'),
		new Promise(done => indexedDB.open(%[1]q).onsuccess = e => done(e.target.result.close()))]).then(() => 0)`
	const read = `Promise.all([caches.keys(), navigator.storageBuckets.keys(), indexedDB.databases(),
		navigator.serviceWorker.getRegistrations().then(all => all.length)])`
	// Only frames are sure to have these commands; an error elsewhere is as good as a scoped answer.
	everywhere := func(method string, p params) {
		for _, kind := range kinds {
			var result any
			if err := n.a.Call(n.a.sessions[kind], method, p, &result); err != nil && kind == "page" {
				t.Error(err)
			}
			if strings.Contains(fmt.Sprint(result), "bravo") {
				t.Errorf("%s on %s gives B's data: %v", method, kind, result)
			}
		}
	}
	everywhere("Storage.trackCacheStorageForStorageKey", params{"storageKey": key})
	everywhere("Storage.trackIndexedDBForStorageKey", params{"storageKey": key})
	everywhere("Storage.setStorageBucketTracking", params{"storageKey": key, "enable": true})
	n.b.page.Eval(fmt.Sprintf(write, "bravo"))
	n.a.page.Eval(fmt.Sprintf(write, "alpha"))
	n.a.WaitEvent("Storage.storageBucketCreatedOrUpdated")
	before := n.b.page.Eval(read)

	everywhere("Network.getAllCookies", nil)
	everywhere("CacheStorage.requestCacheNames", params{"storageKey": key})
	everywhere("IndexedDB.requestDatabaseNames", params{"storageKey": key})
	everywhere("DOMStorage.getDOMStorageItems", params{"storageId": params{"storageKey": key, "isLocalStorage": true}})
	everywhere("Network.clearBrowserCookies", nil)
	everywhere("Storage.deleteStorageBucket", params{"bucket": params{"storageKey": key, "name": "both"}})
	const types = "cookies,local_storage,indexeddb,cache_storage,storage_buckets"
	everywhere("Storage.clearDataForStorageKey", params{"storageKey": key, "storageTypes": types})
	everywhere("Storage.clearDataForOrigin", params{"origin": n.site.URL, "storageTypes": types})
	n.a.await("caches.keys()", "[]")
	if after := n.b.page.Eval(read); after != before {
		t.Errorf("B's storage was %s, and is now %s", before, after)
	}
}

func (n neighbours) checkNewPages(t *testing.T) {
	for _, kind := range kinds {
		var made targetInfo
		err := n.a.Call(n.a.sessions[kind], "Target.createTarget", params{"url": "about:blank"}, &made)
		if isWorker(kind) {
			expectError(t, "Target.createTarget on "+kind, err, "Not allowed")
			continue
		}
		made.Type, made.BrowserContextID = "page", n.a.context()
		if !slices.ContainsFunc(n.a.list(""), func(i targetInfo) bool { i.URL = ""; return i == made }) {
			t.Errorf("the page made on %s (%v) is not in A's context", kind, err)
		}
		n.a.Must("", "Target.closeTarget", params{"targetId": made.TargetID}, nil)
	}
}

func (n neighbours) checkListsAndEvents(t *testing.T) {
	own := n.a.context()
	for _, kind := range kinds {
		if isWorker(kind) {
			expectError(t, "Target.getTargets on "+kind, n.a.Call(n.a.sessions[kind], "Target.getTargets", nil, nil), "Not allowed")
			continue
		}
		for _, target := range n.a.list(n.a.sessions[kind]) {
			if target.BrowserContextID != own || target.Type == "browser_ui" {
				t.Errorf("A lists %+v on %s", target, kind)
			}
		}
	}
	var contexts struct {
		BrowserContextIDs       []string
		DefaultBrowserContextID string
	}
	if n.a.Must("", "Target.getBrowserContexts", nil, &contexts); len(contexts.BrowserContextIDs) > 0 || contexts.DefaultBrowserContextID != own {
		t.Errorf("A lists the contexts %+v, want only its default, %s", contexts, own)
	}
	n.a.WaitEvent("Target.targetCreated")
	secrets := slices.AppendSeq([]string{"bravo", n.b.context()}, maps.Values(n.b.targets))
	for method := range strings.FieldsSeq(`Target.targetCreated Target.targetInfoChanged Target.targetDestroyed Target.attachedToTarget
		Target.detachedFromTarget Storage.storageBucketCreatedOrUpdated Storage.cacheStorageContentUpdated Storage.indexedDBContentUpdated`) {
		for _, event := range n.a.Events(method) {
			if slices.ContainsFunc(secrets, func(s string) bool { return strings.Contains(string(event.Params), s) }) {
				t.Errorf("A was sent %s %s", method, event.Params)
			}
		}
	}
}

func TestDownloadsAreHeardAndCancelledOnlyByTheirOwner(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := startSite(t), startShared(t, chrome, "--allow-host-files")
		finish := make(chan struct{})
		site.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Disposition", "attachment")
			w.Header().Set("Content-Type", "application/octet-stream")
			fmt.Fprint(w, strings.Repeat("x", 1<<14))
			w.(http.Flusher).Flush()
			select {
			case <-finish:
			case <-r.Context().Done():
			}
		})
		folder := t.TempDir()
		allow := params{"behavior": "allow", "downloadPath": folder, "eventsEnabled": true}
		a, b := newClient(t, node.URL(), site, "alpha", kinds...), newClient(t, node.URL(), site, "bravo")
		b.Must("", "Browser.setDownloadBehavior", allow, nil)
		for _, kind := range kinds {
			if kind != "tab" && !isWorker(kind) {
				a.Must(a.sessions[kind], "Browser.setDownloadBehavior", allow, nil)
			}
		}
		b.page.Eval("location.href = '/slow'")
		guid := decode[download](t, b.WaitEvent("Browser.downloadWillBegin")).GUID
		for _, kind := range kinds {
			got := a.Call(a.sessions[kind], "Browser.cancelDownload", params{"guid": guid}, nil)
			want := a.Call(a.sessions[kind], "Browser.cancelDownload", params{"guid": "00000000-0000-4000-8000-000000000000"}, nil)
			if got == nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("on %s, cancelling B's download gets %v, and an unknown one %v", kind, got, want)
			}
		}
		close(finish)
		if state := b.downloadEnd(guid); state != "completed" {
			t.Errorf("B's download was %s", state)
		}

		// A's own download comes later, so by its end A has had all that it will of B's.
		a.page.Eval("location.href = '/report.txt'")
		own := decode[download](t, a.WaitEvent("Browser.downloadWillBegin")).GUID
		a.downloadEnd(own)
		for c, want := range map[*client]string{a: own, b: guid} {
			for _, event := range append(c.Events("Browser.downloadWillBegin"), c.Events("Browser.downloadProgress")...) {
				if decode[download](t, event).GUID != want || own == guid {
					t.Errorf("%s was sent %s %s", c.name, event.Method, event.Params)
				}
			}
		}
	})
}
