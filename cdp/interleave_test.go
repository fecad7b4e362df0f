package cdp

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
)

// TestNoClientIsSentAnothersMessage drives several clients at random, each using
// every id that any of them has learnt. The seed fixes the commands; the
// scheduler varies how they interleave with Chrome's messages.
func TestNoClientIsSentAnothersMessage(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { interleave(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

type world struct {
	t      *testing.T
	random *rand.Rand
	chrome *fakeChrome
	owners map[string]*actor // of every id that a client has been sent

	targets, sessions, contexts []string
}

type actor struct {
	*client
	site    string
	pending map[int]string // command id to the expression sent
}

var (
	idPattern   = regexp.MustCompile(`"[0-9A-F]{32}"`)
	sitePattern = regexp.MustCompile(`http://\w+/`)
)

func interleave(t *testing.T, random *rand.Rand) {
	const pageLimit = 12
	m, chrome := startFake(t)
	_, _, ourAttachments := chrome.count()
	pages := newTokens(pageLimit)
	w := &world{t: t, random: random, chrome: chrome, owners: map[string]*actor{}}
	arrivals := 0
	arrive := func() *actor {
		if random.IntN(2) == 0 {
			if err := m.Restock(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		arrivals++
		a := &actor{connect(t, m, pages), fmt.Sprintf("http://client%d/", arrivals), map[int]string{}}
		if random.IntN(2) == 0 { // as Puppeteer begins
			a.pending[a.send("", "Target.setDiscoverTargets", object{"discover": true, "filter": []object{{}}})] = ""
			a.pending[a.send("", "Target.setAutoAttach", autoAttachParams(typeTab))] = ""
		}
		return a
	}
	actors := []*actor{arrive(), arrive(), arrive(), arrive()}

	for range 400 {
		i := random.IntN(len(actors))
		switch a := actors[i]; random.IntN(60) {
		case 0:
			if err := a.session.Close(t.Context()); err != nil {
				t.Fatal(err)
			}
			actors[i] = arrive()
		case 1:
			a.conn.Close()
			a.reconnect()
			clear(a.pending)
		default:
			w.act(a)
		}
		if random.IntN(3) == 0 {
			synctest.Wait()
		}
		for _, a := range actors {
			w.check(a)
		}
	}

	synctest.Wait()
	for _, a := range actors {
		if w.check(a); len(a.pending) > 0 || a.conn.InFlight() > 0 {
			t.Errorf("%s still awaits %v", a.site, a.pending)
		}
		a.conn.Close()
	}
	synctest.Wait()
	if paused := chrome.paused(); len(paused) > 0 {
		t.Errorf("left paused with no client to resume them: %v", paused)
	}
	for _, a := range actors {
		if err := a.session.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	synctest.Wait()
	stock := m.Stock()
	if contexts, targets, attachments := chrome.count(); contexts != stock || targets != 2*stock || attachments != ourAttachments {
		t.Errorf("Chrome is left with %d contexts, %d targets and %d attachments", contexts, targets, attachments)
	}
	if len(m.calls) != 0 || len(m.contexts) != stock || len(m.targets) != 2*stock || len(m.targetSessions) != ourAttachments || pages.free.Load() != pageLimit {
		t.Errorf("left in the tables: %d calls, %d contexts, %d targets, %d target sessions; %d tokens free",
			len(m.calls), len(m.contexts), len(m.targets), len(m.targetSessions), pages.free.Load())
	}
}

// pick returns a recent id, usually one of the actor's own.
func (w *world) pick(a *actor, ids []string) string {
	id := ""
	for try := 0; try < 6 && len(ids) > 0 && w.owners[id] != a; try++ {
		id = ids[len(ids)-1-w.random.IntN(min(len(ids), 16))]
	}
	return id
}

func (w *world) act(a *actor) {
	target, session, context := w.pick(a, w.targets), w.pick(a, w.sessions), w.pick(a, w.contexts)
	rootOrSession := []string{"", "", session}[w.random.IntN(3)]
	expression := fmt.Sprint(a.site, a.lastID)
	commands := []struct {
		on, method string
		params     object
	}{
		{rootOrSession, "Target.createTarget", object{"url": a.site}},
		{"", "Target.createTarget", object{"url": blankURL}},
		{"", "Target.createTarget", object{"url": a.site, "browserContextId": context}},
		{rootOrSession, "Target.attachToTarget", object{"targetId": target, "flatten": true}},
		{rootOrSession, "Target.closeTarget", object{"targetId": target}},
		{rootOrSession, "Target.detachFromTarget", object{"sessionId": w.pick(a, w.sessions)}},
		{rootOrSession, "Target.getTargets", nil},
		{rootOrSession, "Target.getTargetInfo", object{"targetId": target}},
		{rootOrSession, "Target.setDiscoverTargets", object{"discover": w.random.IntN(4) > 0, "filter": []object{{}}}},
		{rootOrSession, "Target.setAutoAttach", autoAttachParams([]string{typeTab, typePage}[w.random.IntN(2)])},
		{"", "Target.attachToBrowserTarget", nil},
		{"", "Target.createBrowserContext", object{"disposeOnDetach": w.random.IntN(2) == 0}},
		{"", "Target.disposeBrowserContext", object{"browserContextId": context}},
		{"", "Target.getBrowserContexts", nil},
		{"", methodIgnoreCerts, object{"ignore": true}},
		{session, methodResume, nil},
		{session, "Runtime.evaluate", object{"expression": "popup"}},
		{session, "Runtime.evaluate", object{"expression": expression}},
	}
	c := commands[w.random.IntN(len(commands))]
	sent, _ := c.params["expression"].(string)
	a.pending[a.send(c.on, c.method, c.params)] = sent
}

func (w *world) check(a *actor) {
	for _, r := range a.take() {
		if r.Method == "" {
			sent, ok := a.pending[r.ID]
			if !ok || r.Error == nil && r.Result.Expression != sent {
				w.t.Fatalf("%s got a reply that it did not ask for: %s", a.site, r.raw)
			}
			delete(a.pending, r.ID)
		}
		for _, site := range sitePattern.FindAllString(r.raw, -1) {
			if site != a.site {
				w.t.Fatalf("%s heard of %s: %s", a.site, site, r.raw)
			}
		}
		for _, quoted := range idPattern.FindAllString(r.raw, -1) {
			id := strings.Trim(quoted, `"`)
			if owner := w.owners[id]; owner != nil && owner != a {
				w.t.Fatalf("%s was sent an id of %s: %s", a.site, owner.site, r.raw)
			}
			w.owners[id] = a
		}
		if strings.Contains(r.raw, `"sessionId":"FACE0000`) {
			w.t.Fatalf("%s was sent one of Chrome's own session ids: %s", a.site, r.raw)
		}
		learn(&w.targets, r.Result.Target, r.Params.Info.ID)
		learn(&w.sessions, r.Params.Session)
		learn(&w.contexts, r.Result.Context, r.Params.Info.Context)
	}
}

func learn(known *[]string, ids ...string) {
	for _, id := range ids {
		if id != "" {
			*known = append(*known, id)
		}
	}
}
