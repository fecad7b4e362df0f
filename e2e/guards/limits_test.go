package guards

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/gorilla/websocket"
)

// The limits are the proxy's own, so one kind of Chrome will do.
func TestPassingALimitCostsOnlyThatClient(t *testing.T) {
	t.Parallel()
	site, node := startSite(t), startShared(t, harness.HeadlessShell(t))
	b := newClient(t, node.URL(), site, "bravo")
	for name, pass := range map[string]func(t *testing.T, a *client){
		"message in": func(t *testing.T, a *client) {
			const command = `{"id":900000,"method":"Browser.getVersion"}`
			message := append([]byte(command), bytes.Repeat([]byte(" "), 96<<20-len(command))...)
			if err := a.Send(message); err != nil {
				t.Fatal(err)
			}
			if reply := a.WaitEvent(""); reply.Error != nil {
				t.Errorf("a message at the limit gets %v", reply.Error)
			}
			_ = a.Send(append(message, ' ')) // The server may hang up before the last byte.
			if err := a.WaitClosed(); !websocket.IsCloseError(err, websocket.CloseMessageTooBig) {
				t.Errorf("the connection ended with %v", err)
			}
		},
		"message out": func(t *testing.T, a *client) {
			_, err := a.page.TryEval(`'\x01'.repeat(43 << 20)`) // Each is six bytes of JSON.
			expectError(t, "a huge reply", err, "256 MiB")
			a.page.ExpectTitle("guards")
		},
		"nesting": func(t *testing.T, a *client) {
			nested := func(depth int) params {
				return params{"expression": "0", "x": json.RawMessage(strings.Repeat("[", depth-2) + strings.Repeat("]", depth-2))}
			}
			a.Must(a.page.SessionID, "Runtime.evaluate", nested(256), nil)
			expectError(t, "257 levels", a.Call(a.page.SessionID, "Runtime.evaluate", nested(257), nil), "256")
		},
		"contexts": func(t *testing.T, a *client) {
			for range 128 {
				a.Must("", "Target.createBrowserContext", nil, nil)
			}
			expectError(t, "one more context", a.Call("", "Target.createBrowserContext", nil, nil), "128")
			b.Must("", "Target.createBrowserContext", nil, nil)
		},
		"target sessions": func(t *testing.T, a *client) {
			const limit = 4096
			a.flood(limit+100, "", "Target.attachToBrowserTarget", "{}")
			a.awaitReplies(limit + 100)
			if made := len(slices.DeleteFunc(a.Events(""), func(m harness.Message) bool { return m.Error != nil })); made != limit-1 {
				t.Errorf("the client has %d target sessions, want %d", made+1, limit)
			}
			expectError(t, "one more", a.Call("", "Target.attachToBrowserTarget", nil, nil), "4096")
		},
		"filter": func(t *testing.T, a *client) {
			filter := slices.Repeat([]params{{"type": "page"}}, 101)
			a.Must("", "Target.getTargets", params{"filter": filter[:100]}, nil)
			expectError(t, "101 entries", a.Call("", "Target.getTargets", params{"filter": filter}, nil), "100")
		},
		"quota": func(t *testing.T, a *client) {
			quota := func(size int) params { return params{"origin": site.URL, "quotaSize": size} }
			a.Must(a.page.SessionID, "Storage.overrideQuotaForOrigin", quota(1<<30), nil)
			expectError(t, "a larger quota", a.Call(a.page.SessionID, "Storage.overrideQuotaForOrigin", quota(1<<30+1), nil), "at most")
		},
		"flood of a frozen page": func(t *testing.T, a *client) {
			a.flood(1, a.page.SessionID, "Runtime.evaluate", `{"expression":"for (;;);"}`)
			flooded := make(chan struct{})
			go func() {
				defer close(flooded)
				a.flood(19_999, a.page.SessionID, "Runtime.evaluate", `{"expression":"0"}`)
			}()
			b.page.ExpectTitle("guards")
			<-flooded
			expectError(t, "one more command", a.Call("", "Browser.getVersion", nil, nil), "20000")
			if replies := a.Events(""); len(replies) > 0 {
				t.Errorf("a command within the limit got %+v", replies[0].Error)
			}
			b.NewPage(b.url()).Close()
		},
		"stall": func(t *testing.T, a *client) {
			a.Close()
			checkStall(t, node, b)
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newClient(t, node.URL(), site, "alpha")
			pass(t, a)
			b.page.ExpectTitle("guards")
			a.Close()
			node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
		})
	}
}

// flood sends commands without waiting for their replies. Any goroutine may call it.
func (c *client) flood(count int, session, method, params string) {
	for i := range count {
		if err := c.Send(fmt.Appendf(nil, `{"id":%d,"sessionId":%q,"method":%q,"params":%s}`, 1_000_000+count+i, session, method, params)); err != nil {
			c.t.Error(err)
			return
		}
	}
}

func (c *client) awaitReplies(count int) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if got := len(c.Events("")); got < count {
			return fmt.Errorf("%d of %d replies have come", got, count)
		}
		return nil
	})
}

// checkStall has a client ask for 300 MiB and read none of it.
func checkStall(t *testing.T, node *harness.Node, b *client) {
	socket, response, err := websocket.DefaultDialer.DialContext(t.Context(), node.URL(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	defer socket.Close()
	call := func(method string, p params) (result struct{ TargetID, SessionID string }) {
		err := socket.WriteJSON(params{"id": 1, "method": method, "params": p})
		var reply harness.Message
		for err == nil && reply.ID == 0 {
			err = socket.ReadJSON(&reply)
		}
		if err = errors.Join(err, json.Unmarshal(reply.Result, &result)); err != nil {
			t.Fatal(err)
		}
		return result
	}
	page := call("Target.createTarget", params{"url": "about:blank"})
	session := call("Target.attachToTarget", params{"targetId": page.TargetID, "flatten": true}).SessionID
	for i := range 50 { // 6 MiB each
		command := params{"id": 2 + i, "sessionId": session, "method": "Runtime.evaluate", "params": params{"expression": `'\x01'.repeat(1 << 20)`}}
		if err := socket.WriteJSON(command); err != nil {
			t.Fatal(err)
		}
	}
	harness.Eventually(t, func() error {
		b.page.ExpectTitle("guards")
		if !strings.Contains(node.Stderr(), "slow_client") {
			return errors.New("the stalled client is still connected")
		}
		return nil
	})
}
