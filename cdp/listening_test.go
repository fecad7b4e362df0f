package cdp

import (
	"bytes"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/browserpool/browserpool/internal/tap"
)

// forgetful counts the times that Network is disabled.
type forgetful struct {
	*fakeChrome
	times atomic.Int64
}

func (f *forgetful) Write(messages [][]byte) error {
	f.times.Add(int64(bytes.Count(bytes.Join(messages, nil), []byte("Network.disable"))))
	return f.fakeChrome.Write(messages)
}

func TestRendererForgetsRequestsUnlessThatWouldUndoAClientsConditions(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chrome := &forgetful{fakeChrome: newFakeChrome()}
		m := startOn(t, chrome)
		listener := &tap.Tap{Note: func(tap.Note) {}, Hear: func(tap.Message) {}, Setup: []tap.Command{{Method: methodEnableNetwork, Params: "{}"}}}
		session, err := m.NewSession(t.Context(), SessionConfig{Pages: newTokens(1), Tap: listener})
		if err != nil {
			t.Fatal(err)
		}
		c := &client{t: t, session: session}
		c.reconnect()
		_, page := c.openPage("http://a/")
		var keeper string
		m.locked(func() { keeper = c.conn.targetSessions[page].target.keeper.id })

		for range 2 {
			for range rememberedRequests {
				chrome.event(keeper, "Network.requestWillBeSent", object{})
			}
			synctest.Wait()
			if got := chrome.times.Load(); got != 1 {
				t.Errorf("Network has been disabled %d times, want 1", got)
			}
			c.call(page, "Network.emulateNetworkConditions", object{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1})
		}
	})
}
