package cdp

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// slowRenderer keeps probes and screenshots from a fake Chrome until they are let through.
type slowRenderer struct {
	*fakeChrome
	probes chan []byte
}

func (s slowRenderer) Write(messages [][]byte) error {
	for _, message := range messages {
		if bytes.Contains(message, []byte(methodProbe)) || bytes.Contains(message, []byte("Page.captureScreenshot")) {
			s.probes <- message
		} else if err := s.fakeChrome.Write([][]byte{message}); err != nil {
			return err
		}
	}
	return nil
}

func TestCommandsBehindADelayedOneKeepTheirOrderButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chrome := slowRenderer{newFakeChrome(), make(chan []byte, 8)}
		m := startOn(t, chrome)
		c := connect(t, m, newTokens(1))
		target, page := c.openPage("http://a.test")
		expect := func(when string, want ...int) []received {
			t.Helper()
			synctest.Wait()
			got := c.take()
			if !slices.EqualFunc(got, want, func(r received, id int) bool { return r.ID == id }) {
				t.Fatalf("%s came %v, want replies to %v", when, got, want)
			}
			return got
		}

		first, second := c.send(page, "Page.printToPDF", nil), c.send(page, "Page.bringToFront", nil)
		expect("before the renderer answered")
		if err := chrome.fakeChrome.Write([][]byte{<-chrome.probes}); err != nil {
			t.Fatal(err)
		}
		expect("after it", first, second)

		first, second = c.send(page, "Page.startScreenRecording", nil), c.send(page, "Page.stopScreenRecording", nil)
		expect("while a recording was new", first)
		time.Sleep(recorderSettling)
		expect("when it had settled", second)

		first, second = c.send(page, "Page.captureScreenshot", nil), c.send(page, "Page.bringToFront", nil)
		expect("during a screenshot, of the answer to a request and what came before,", c.send(page, "Fetch.continueRequest", nil))
		if err := chrome.fakeChrome.Write([][]byte{<-chrome.probes}); err != nil {
			t.Fatal(err)
		}
		expect("after the screenshot", first, second)

		first, second = c.send(page, "Page.printToPDF", nil), c.send(page, "Page.bringToFront", nil)
		time.Sleep(orderPatience)
		expect("while it was silent", second)
		chrome.event("", "Target.targetCrashed", object{"targetId": target})
		if got := expect("when it died", first)[0]; got.Error == nil || got.Error.Message != errCrashed.Message {
			t.Errorf("the delayed command got %s", got.raw)
		}
	})
}
