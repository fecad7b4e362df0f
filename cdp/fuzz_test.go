package cdp

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/contain"
)

// FuzzMux takes lines that Chrome says, and after a > those that a client says. Words in capitals stand for ids.
func FuzzMux(f *testing.F) {
	for _, seed := range []string{
		`{"method":"Target.targetCreated","params":{"targetInfo":{"targetId":"N","type":"page","browserContextId":"CONTEXT","openerId":"TARGET","new":1}}}
{"method":"Target.attachedToTarget","params":{"sessionId":"S","targetInfo":{"targetId":"N","type":"page"},"waitingForDebugger":true},"sessionId":"PAGE"}
{"method":"Target.targetCrashed","params":{"targetId":"N"}}
{"method":"Target.targetDestroyed","params":{"targetId":"N"}}`,
		`{"method":"Target.targetCreated","params":{"targetInfo":{"targetId":"T","type":"tab","browserContextId":"CONTEXT"}}}
{"method":"Target.targetInfoChanged","params":{"targetInfo":{"targetId":"TARGET","type":"iframe","title":"\ud800"}}}`,
		`{"method":"Target.attachedToTarget","params":{"sessionId":"","targetInfo":null}}`,
		`{"method":"Target.attachedToTarget","params":{"sessionId":"PAGE","targetInfo":{"targetId":"TARGET"}},"sessionId":"BROWSER"}`,
		`{"method":"Target.detachedFromTarget","params":{"sessionId":"PAGE"}}
{"method":"Target.detachedFromTarget","params":{"sessionId":"BROWSER"}}`,
		`{"method":"Browser.downloadWillBegin","params":{"guid":"g","frameId":"TARGET"}}
{"method":"Page.downloadProgress","params":{"guid":"g","state":"canceled"},"sessionId":"PAGE"}
{"method":"Browser.downloadProgress","params":{"guid":"g","state":"completed","totalBytes":1e300}}`,
		`>{"id":1,"method":"Target.createTarget","params":{"url":"http://a/"}}
{"id":CALL,"result":{"targetId":"TARGET"}}`,
		`>{"id":1,"method":"Target.getTargets","params":{"filter":[null]}}
{"result":{"targetInfo":null},"id":CALL}`,
		`>{"id":1,"method":"Target.attachToTarget","params":{"targetId":"TARGET","flatten":true}}
{"id":CALL,"result":{"sessionId":"BROWSER"}}`,
		`>{"id":1,"method":"Target.createBrowserContext","params":{"disposeOnDetach":true}}
{"id":CALL,"result":{"browserContextId":"CONTEXT"}}
{"id":CALL,"error":{"code":"a"}}`,
		`>{"id":1,"method":"Target.setAutoAttach","params":{"autoAttach":true,"flatten":true,"waitForDebuggerOnStart":true,"filter":[{"type":"tab"}]}}
>{"id":2,"method":"Target.setDiscoverTargets","params":{"discover":true}}
>{"id":3,"method":"Target.detachFromTarget","params":{"targetId":"TARGET"}}`,
		`>{"id":1,"method":"Input.dispatchDragEvent","params":{"data":{"items":[null],"files":["a"]}},"sessionId":"ALIAS"}
>{"id":2,"method":"Network.setCookies","params":{"cookies":[null,{"name":"\ud800"}]},"sessionId":"ALIAS"}
>{"id":3,"method":"Emulation.setDisplayFeaturesOverride","params":{"features":[null]},"sessionId":"ALIAS"}
>{"id":4,"method":"Page.captureScreenshot","params":{"clip":null},"sessionId":"ALIAS"}
>{"id":5,"method":"Browser.setWindowBounds","params":{"windowId":1,"bounds":null}}
>{"id":6,"method":"Browser.close"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, lines string) {
		synctest.Test(t, func(t *testing.T) {
			var logged bytes.Buffer
			chrome := &deafChrome{fakeChrome: newFakeChrome()}
			m := NewMux(chrome, Shared, slog.New(slog.NewTextHandler(&logged, nil)))
			ctx, stop := context.WithCancel(t.Context())
			go func() { _ = m.Run(ctx) }()
			if _, err := m.Start(ctx); err != nil {
				t.Fatal(err)
			}
			c := connect(t, m, newTokens(3))
			c.session.WatchCookies()
			target, alias := c.openPage("http://a/")
			ids := strings.NewReplacer("TARGET", target, "ALIAS", alias, "CONTEXT", c.session.main.id,
				"PAGE", c.conn.targetSessions[alias].id, "BROWSER", c.conn.browser.id)
			before := contain.Count()
			chrome.deaf = true
			for line := range strings.Lines(ids.Replace(lines)) {
				line = strings.TrimSpace(line)
				if command, ok := strings.CutPrefix(line, ">"); ok {
					wait, cancel := context.WithTimeout(ctx, time.Second)
					_ = c.conn.Send(wait, []byte(command))
					cancel()
				} else {
					chrome.out <- []byte(strings.ReplaceAll(line, "CALL", strconv.FormatInt(m.lastID, 10)))
				}
				synctest.Wait()
			}
			stop()
			synctest.Wait()
			if contain.Count() != before {
				t.Fatal(strings.ReplaceAll(logged.String(), `\n`, "\n"))
			}
		})
	})
}

// deafChrome stops answering, and leaves that to the test.
type deafChrome struct {
	*fakeChrome
	deaf bool
}

func (c *deafChrome) Write(messages [][]byte) error {
	if c.deaf {
		return nil
	}
	return c.fakeChrome.Write(messages)
}

func FuzzOwnResult(f *testing.F) {
	for _, seed := range []string{`{"a":1,"a":2}`, `{"\ud800":"\udc00"}`, `["\u003c",1e999]`, "\"\xff\""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		encoded, err := encodeOwn(struct{ V jsontext.Value }{text})
		if valid := text == nil || jsontext.Value(text).IsValid(tolerant); valid != (err == nil) || valid && !encoded.IsValid(tolerant) {
			t.Errorf("%q became %q, %v", text, encoded, err)
		}
	})
}
