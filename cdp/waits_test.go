package cdp

import (
	"bytes"
	"slices"
	"sync/atomic"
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

// silentIsolate is a Chrome whose pages can stop naming their renderer.
type silentIsolate struct {
	*fakeChrome
	silent atomic.Bool
}

func (s *silentIsolate) Write(messages [][]byte) error {
	return s.fakeChrome.Write(slices.DeleteFunc(slices.Clone(messages), func(message []byte) bool {
		return s.silent.Load() && bytes.Contains(message, []byte(methodIsolate))
	}))
}

func TestANavigationThatWaitsForARendererOutlivesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chrome := &silentIsolate{fakeChrome: newFakeChrome()}
		m := startOn(t, chrome)
		c := connectWith(t, m, SessionConfig{Pages: newTokens(1), Locale: "de-DE"})
		target, page := c.openPage("http://a.test")
		synctest.Wait()
		chrome.silent.Store(true)
		m.locked(func() {
			for _, each := range m.targets {
				each.residence.locale = "" // as for a popup, whose opener holds it
			}
		})
		navigation := c.send(page, methodNavigate, object{"url": "http://a.test/again"})
		synctest.Wait()
		if got := c.take(); len(got) > 0 {
			t.Fatalf("the navigation did not wait: %v", got)
		}
		chrome.event("", "Target.targetCrashed", object{"targetId": target})
		synctest.Wait()
		if got := c.take(); !slices.ContainsFunc(got, func(r received) bool { return r.ID == navigation && r.Error == nil }) {
			t.Errorf("it got %v", got)
		}
	})
}
