package cdp

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func TestFirstPageAppearsOnlyToAClientThatLooksBeforeItMakesOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		pages := newTokens(1)
		looker, maker := connect(t, m, pages), connect(t, m, pages)
		maker.openPage("http://maker/")
		for c, want := range map[*client]string{looker: blankURL, maker: "http://maker/"} {
			if list, _ := c.call("", "Target.getTargets", nil); len(list.Result.Infos) != 1 || list.Result.Infos[0].URL != want {
				t.Errorf("got %s, want only %s", list.raw, want)
			}
		}
		if looker.session.Pages() != 0 || maker.session.Pages() != 1 {
			t.Errorf("tokens held: %d and %d, want 0 and 1", looker.session.Pages(), maker.session.Pages())
		}
	})
}

func TestWarmPageServesCreateTargetAsIfItWereNew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		if err := m.Restock(t.Context()); err != nil {
			t.Fatal(err)
		}
		c := connect(t, m, newTokens(1))
		c.session.hasHadPage = true
		if _, events := c.call("", "Target.setAutoAttach", autoAttachParams(typePage)); len(events) != 0 {
			t.Errorf("the warm page was shown early: %s", events[0].raw)
		}
		page, events := c.call("", "Target.createTarget", object{"url": blankURL})
		if len(events) != 1 || events[0].Params.Info.ID != page.Result.Target {
			t.Errorf("the attachment did not come before the reply: %+v", events)
		}
		if _, targets, _ := chrome.count(); targets != 2 || m.Stock() != 0 || c.session.Pages() != 1 {
			t.Errorf("%d targets, %d in stock, %d tokens; want one tab and its page, no stock, one token", targets, m.Stock(), c.session.Pages())
		}
	})
}

func TestWarmPageDoesNotServeAsAHiddenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		if err := m.Restock(t.Context()); err != nil {
			t.Fatal(err)
		}
		c := connect(t, m, newTokens(1))
		page, _ := c.call("", "Target.createTarget", object{"url": blankURL, "hidden": true})
		if len(c.session.targets) == 0 || slices.ContainsFunc(c.session.targets, func(t *target) bool { return !t.backstage() }) {
			t.Errorf("the page is not backstage: %s", page.raw)
		}
	})
}

func TestPopupWithNoTokenIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		c := connect(t, m, newTokens(2))
		_, page := c.openPage("http://a/")
		for range 5 {
			c.call(page, "Runtime.evaluate", object{"expression": "popup"})
		}
		if _, targets, _ := chrome.count(); targets != 4 || c.session.Pages() != 2 {
			t.Errorf("%d tabs and pages hold %d tokens, want 4 and 2", targets, c.session.Pages())
		}
		if third, _ := c.call("", "Target.createTarget", object{"url": blankURL}); third.Error == nil || third.Error.Message != "no page token is free" {
			t.Errorf("got %s", third.raw)
		}
	})
}

func TestPopupStaysPausedUntilTheClientThatTookItsTabResumesThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		c := connect(t, m, newTokens(5))
		_, opener := c.openPage("http://a/")
		c.call("", "Target.setAutoAttach", autoAttachParams(typeTab))
		_, events := c.call(opener, "Runtime.evaluate", object{"expression": "popup"})
		tab := events[0].Params.Session

		c.send(tab, "Target.setAutoAttach", autoAttachParams(typePage))
		_, events = c.call(tab, methodResume, nil)
		page := events[0].Params
		if paused := chrome.paused(); len(paused) != 1 || paused[0] != page.Info.ID {
			t.Fatalf("paused: %v, want the popup %s", paused, page.Info.ID)
		}
		c.call(page.Session, methodResume, nil)
		if paused := chrome.paused(); len(paused) != 0 {
			t.Errorf("still paused: %v", paused)
		}
	})
}

func TestFrozenPageCostsItsClientNoMoreThanTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		c := connect(t, m, newTokens(1))
		_, page := c.openPage("http://a/")
		for range maxInFlight {
			c.send(page, "Runtime.evaluate", object{"expression": "hang"})
		}
		if r, _ := c.call(page, "Runtime.evaluate", object{"expression": "hang"}); r.Error == nil || !strings.Contains(r.Error.Message, "more than 20000 commands") {
			t.Errorf("got %s", r.raw)
		}
		connect(t, m, newTokens(1)).openPage("http://b/")
	})
}

func TestCommandsOnAClosedPageAreAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		c := connect(t, m, newTokens(1))
		target, page := c.openPage("http://a/")
		id := c.send(page, "Runtime.evaluate", object{"expression": "hang"})
		_, before := c.call("", "Target.closeTarget", object{"targetId": target})
		if len(before) != 2 || before[0].Method != "Target.detachedFromTarget" || before[1].ID != id || c.conn.InFlight() != 0 {
			t.Errorf("got %+v with %d in flight; want the detach, then the reply", before, c.conn.InFlight())
		}
	})
}

func TestSessionHasALimitOfContexts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		c := connect(t, m, newTokens(1))
		for range maxContexts + 5 {
			c.send("", "Target.createBrowserContext", nil)
		}
		r, _ := c.call("", "Target.createBrowserContext", nil)
		if contexts, _, _ := chrome.count(); contexts != maxContexts+1 || r.Error == nil || !strings.Contains(r.Error.Message, "128 browser contexts") {
			t.Errorf("%d contexts; got %s", contexts, r.raw)
		}
	})
}

func TestClientThatStopsReadingIsClosedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		slow, other := connect(t, m, newTokens(1)), connect(t, m, newTokens(1))
		megabyte := make([]byte, 1<<20)
		m.locked(func() {
			for range maxBacklogBytes>>20 + 1 {
				slow.conn.push(megabyte)
			}
		})
		if _, err := slow.conn.Receive(t.Context()); !errors.Is(err, ErrSlowClient) {
			t.Errorf("got %v", err)
		}
		other.openPage("http://b/")
	})
}

func TestBrowserCloseIsAnsweredAndEndsOnlyTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		pages := newTokens(2)
		a, b := connect(t, m, pages), connect(t, m, pages)
		_, page := a.openPage("http://a/")
		if r, _ := a.call(page, "Browser.close", nil); r.Error != nil {
			t.Errorf("got %s", r.raw)
		}
		if _, err := a.conn.Receive(t.Context()); !errors.Is(err, ErrBrowserClosed) || !errors.Is(a.session.Err(), ErrBrowserClosed) {
			t.Errorf("got %v and %v", err, a.session.Err())
		}
		if err := a.session.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		b.openPage("http://b/")
		if contexts, _, _ := chrome.count(); contexts != 1 || pages.free.Load() != 1 {
			t.Errorf("%d contexts and %d free tokens, want 1 and 1", contexts, pages.free.Load())
		}
	})
}

func TestLosingChromeEndsEverySessionAndReturnsItsTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		pages := newTokens(1)
		c := connect(t, m, pages)
		c.openPage("http://a/")
		chrome.close()
		synctest.Wait()
		if _, err := c.conn.Receive(t.Context()); !errors.Is(err, ErrBrowserGone) || pages.free.Load() != 1 {
			t.Errorf("got %v with %d free tokens", err, pages.free.Load())
		}
		if err := c.session.Close(t.Context()); err != nil {
			t.Error(err)
		}
		if _, err := m.NewSession(t.Context(), SessionConfig{Pages: pages}); !errors.Is(err, ErrBrowserGone) {
			t.Errorf("a new session got %v", err)
		}
	})
}

// attachLikePuppeteer returns the first page as the client knows it.
func attachLikePuppeteer(c *client) body {
	c.call("", "Target.setDiscoverTargets", object{"discover": true, "filter": []object{{}}})
	_, events := c.call("", "Target.setAutoAttach", autoAttachParams(typeTab))
	tab := events[len(events)-1].Params.Session
	_, events = c.call(tab, "Target.setAutoAttach", autoAttachParams(typePage))
	page := events[len(events)-1].Params
	c.call(tab, methodResume, nil)
	c.call(page.Session, "Target.setAutoAttach", autoAttachParams(typeIframe))
	c.call(page.Session, methodResume, nil)
	return page
}

func TestFirstPageCostsNothingUntilItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, chrome := startFake(t)
		c := connect(t, m, newTokens(1))
		page := attachLikePuppeteer(c)
		list, _ := c.call("", "Target.getTargets", object{"filter": []object{{"type": typePage}}})
		if _, targets, _ := chrome.count(); targets != 0 || len(list.Result.Infos) != 1 || list.Result.Infos[0].ID != page.Info.ID {
			t.Fatalf("Chrome has %d targets and the client lists %s; want none and the first page", targets, list.raw)
		}

		r, events := c.call(page.Session, "Runtime.evaluate", object{"expression": "1"})
		if r.Error != nil || r.Session != page.Session || len(events) != 1 || events[0].Method != "Runtime.consoleAPICalled" {
			t.Errorf("got %s after %+v; want only the page's own event", r.raw, events)
		}
		_, events = c.call(page.Session, "Runtime.evaluate", object{"expression": "popup"})
		if !slices.ContainsFunc(events, func(e received) bool { return e.Params.Info.Opener == page.Info.ID }) {
			t.Errorf("no popup names %s as its opener: %+v", page.Info.ID, events)
		}
		_, events = c.call("", "Target.closeTarget", object{"targetId": page.Info.ID})
		if !slices.ContainsFunc(events, func(e received) bool { return e.Method == "Target.targetDestroyed" && e.Params.Target == page.Info.ID }) {
			t.Errorf("%s was not destroyed: %+v", page.Info.ID, events)
		}
	})
}

func TestUnusedFirstPageIsThereForTheNextConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := startFake(t)
		c := connect(t, m, newTokens(1))
		first := attachLikePuppeteer(c)
		c.conn.Close()
		c.reconnect()
		again := attachLikePuppeteer(c)
		if r, _ := c.call(again.Session, "Runtime.evaluate", object{"expression": "1"}); r.Error != nil || again.Info.ID != first.Info.ID {
			t.Errorf("got %s on %s, want a reply on %s", r.raw, again.Info.ID, first.Info.ID)
		}
	})
}
