package cdp

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/internal/tap"
)

// testCamera has one reel for all pages.
type testCamera struct {
	mu     sync.Mutex
	finish func(context.Context)
	open   int
	shown  []time.Time
	missed []tap.Miss
}

func (c *testCamera) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *testCamera) Begin(finish func(context.Context)) { c.locked(func() { c.finish = finish }) }
func (c *testCamera) Reel(int) tap.Reel                  { c.locked(func() { c.open++ }); return c }
func (c *testCamera) Show(at time.Time, _ []byte)        { c.locked(func() { c.shown = append(c.shown, at) }) }
func (c *testCamera) Miss(why tap.Miss)                  { c.locked(func() { c.missed = append(c.missed, why) }) }
func (c *testCamera) End(time.Time)                      { c.locked(func() { c.open-- }) }

func (c *testCamera) expect(t *testing.T, open int, missed ...tap.Miss) {
	t.Helper()
	synctest.Wait()
	c.locked(func() {
		if c.open != open || !slices.Equal(c.missed, missed) {
			t.Errorf("%d reels are open and they missed %v, want %d and %v", c.open, c.missed, open, missed)
		}
	})
}

// startFilming has the fake Chrome answer each Page.startScreencast with cast.
func startFilming(t *testing.T, cast func(chrome *fakeChrome, session string) error) (*client, *testCamera) {
	t.Helper()
	m, chrome := startFake(t)
	chrome.cast = cast
	camera := &testCamera{}
	session, err := m.NewSession(t.Context(), SessionConfig{Pages: newTokens(100), Tap: &tap.Tap{Note: func(tap.Note) {}, Camera: camera}})
	if err != nil {
		t.Fatal(err)
	}
	c := &client{t: t, session: session}
	c.reconnect()
	return c, camera
}

func drawNothing(*fakeChrome, string) error { return nil }

func TestCloseWaitsOnlySoLongForAPageThatIsNeverDrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, camera := startFilming(t, drawNothing)
		page, _ := c.openPage("https://a.test/")
		id := c.send("", "Target.closeTarget", object{"targetId": page})
		time.Sleep(lookPatience - time.Millisecond)
		camera.expect(t, 1)
		time.Sleep(time.Millisecond)
		camera.expect(t, 0, tap.NoLastPicture)
		if !slices.ContainsFunc(c.take(), func(r received) bool { return r.ID == id && r.Error == nil }) {
			t.Error("the page was not closed")
		}
	})
}

func TestFilmingIsBoundedAndStopsAtOnceWhenUnwanted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, camera := startFilming(t, drawNothing)
		c.openPage(blankURL)
		camera.expect(t, 0)
		for range tap.MaxFilming + 1 {
			c.openPage("https://a.test/")
		}
		camera.expect(t, tap.MaxFilming, tap.Crowded)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		began := time.Now()
		camera.finish(ctx)
		if c.openPage("https://a.test/"); camera.open != 0 || time.Since(began) > 0 {
			t.Errorf("%d reels are open after %v", camera.open, time.Since(began))
		}
	})
}

func TestChromeThatCannotCastIsNamedAsTheReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, camera := startFilming(t, func(*fakeChrome, string) error { return errNoMethod("Page.startScreencast") })
		c.openPage("https://a.test/")
		camera.expect(t, 0, tap.Unsupported)
	})
}

func TestPicturesArePacedAndTimedByOurClockUntilThePageIsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const changes = 4
		starts, began := 0, time.Now()
		c, camera := startFilming(t, func(chrome *fakeChrome, session string) error {
			starts++
			chrome.event(session, "Page.screencastFrame", object{
				"data": fmt.Append(nil, min(starts, changes)), "metadata": object{"timestamp": time.Now().Add(-time.Hour).Unix()},
			})
			return nil
		})
		c.openPage("https://a.test/")
		time.Sleep(time.Minute)
		camera.expect(t, 1)
		if len(camera.shown) != changes || starts != changes+1 || camera.shown[changes-1].Sub(began) != (changes-1)*shortestRest {
			t.Errorf("%d starts brought pictures at %v", starts, camera.shown)
		}
	})
}
