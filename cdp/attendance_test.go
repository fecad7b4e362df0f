package cdp

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// A script in a kept session watches it, as a live view does.
func TestAnyClientsAnswerWaitsForThePerson(t *testing.T) {
	for _, watches := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			m, chrome := startFake(t)
			c := connect(t, m, newTokens(1))
			if watches {
				var err error
				if c.conn, err = c.session.Watch(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			page, session := c.openPage("http://example.test/")
			done := c.session.Attend()
			chrome.mu.Lock()
			chrome.event(c.conn.targetSessions[session].id, "Page.javascriptDialogOpening", object{"type": "confirm", "frameId": page})
			chrome.mu.Unlock()
			synctest.Wait()

			id := c.send(session, methodAnswerDialog, object{"accept": false})
			answered := func() bool {
				time.Sleep(time.Minute)
				return slices.ContainsFunc(c.take(), func(r received) bool { return r.ID == id && r.Error == nil })
			}
			if answered() {
				t.Errorf("with watching %v, the answer did not wait", watches)
			}
			if done(); !answered() {
				t.Errorf("with watching %v, the answer did not count once the person had left", watches)
			}
		})
	}
}

func TestOnlyAViewerHasAViewersCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		c := connect(t, m, newTokens(1))
		for method := range viewerCommands {
			if got, _ := c.call("", method, object{"on": true}); got.Error == nil || got.Error.Code != codeMethodNotFound {
				t.Errorf("%s: %s", method, got.raw)
			}
		}
	})
}
