package guards

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var (
	sweepCommands = flag.Int("sweep-commands", 1500, "how many commands the sweep sends to each Chrome")
	sweepSeed     = flag.Uint64("sweep-seed", 1, "seed of the sweep's rounds")
	sweepFrom     = flag.Uint64("sweep-from", 0, "the round to begin with")
	sweepMatch    = flag.String("sweep", "", "send only the commands for which kind/state/method matches this pattern")
	sweepProfile  = flag.Bool("sweep-profile", false, "sweep sessions on a profile, not shared ones")
)

// A round is one client's life: it brings a page into a state, sends commands to one of its targets, and leaves.
type round struct {
	kind  string
	state state
	steps []step
	exit  exit
	pace  int // how many commands are sent before the sweep waits for Chrome
}

func (r round) String() string {
	text := fmt.Sprintf("with the page in the state %q, %d commands to the %s, of which the last were\n", r.state.name, len(r.steps), r.kind)
	for _, s := range r.steps[max(0, len(r.steps)-batch):] {
		text += fmt.Sprintf("  %s %.700s\n", s.method, longRun.ReplaceAllString(s.params, "A..."))
	}
	return text + "and then " + r.exit.name
}

var longRun = regexp.MustCompile("A{40,}")

const batch = 25 // the usual pace

// sweep plays one round after another, beside a witness that must keep its page.
type sweep struct {
	generator
	t               *testing.T
	node            *harness.Node
	chrome, address string
	fixture         *harness.Site
	witness         *client
	commands        map[string][]command // by kind
	match           *regexp.Regexp
	stale           params

	culprits                     map[string]bool // left out of later rounds, so that one run finds several
	rounds, sent, accepted, lost int
}

func TestNoCommandInAnyStateEndsANeighbour(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		s, began := newSweep(t, chrome), time.Now()
		for n := *sweepFrom; s.sent < *sweepCommands && s.lost < 20; n++ {
			if r, matched := s.plan(n); matched {
				s.rounds++
				t.Run(fmt.Sprint("round", n), func(t *testing.T) { s.check(t, r) })
			} else if s.rounds == 0 && n > *sweepFrom+10_000 {
				t.Fatal("-sweep matches no command")
			}
		}
		fmt.Printf("sweep of %s with seed %d: %d rounds, %d commands (%d answered without an error), %d neighbours lost, in %v\n",
			filepath.Base(chrome), *sweepSeed, s.rounds, s.sent, s.accepted, s.lost, time.Since(began).Round(time.Second))
	})
}

func newSweep(t *testing.T, chrome string) *sweep {
	s := &sweep{t: t, fixture: startSite(t), commands: map[string][]command{}, match: regexp.MustCompile(*sweepMatch), culprits: map[string]bool{}}
	s.chrome = chrome
	s.callWitness()
	gone := newClient(t, s.node.URL(), s.fixture, "gone")
	gone.readIDs()
	gone.Close()
	domains, p := readProtocol(t, chrome), readPolicy(t)
	s.site, s.types, s.stale = s.fixture.URL, typesOf(domains), gone.ids
	for _, kind := range kinds {
		for _, d := range domains {
			for _, c := range d.Commands {
				if verdict := p.verdict(d.Domain, c.Name); verdict != "refused" && hasDomain(kind, d.Domain) {
					s.commands[kind] = append(s.commands[kind], slices.Repeat([]command{c}, weight(c))...)
				}
			}
		}
	}
	return s
}

func hasDomain(kind, domain string) bool {
	switch {
	case isFrame(kind):
		return true
	case isWorker(kind):
		return slices.Contains(strings.Fields(`Audits Console Debugger Emulation EventBreakpoints Fetch HeapProfiler IO Inspector Log Media
			Network Profiler Runtime Schema Storage Target`), domain)
	}
	return slices.Contains([]string{"Browser", "IO", "Security", "Storage", "Target"}, domain)
}

// weight favours the commands that the browser process carries out itself, and those with parameters to get wrong.
func weight(c command) int {
	if slices.Contains(strings.Fields("Browser Emulation Fetch IO Input Network Page ServiceWorker Storage Target WebAuthn"), c.domain) {
		return 2 + min(len(c.Parameters), 8)
	}
	return 1
}

// plan makes a round from the seed and its number alone.
func (s *sweep) plan(n uint64) (r round, matched bool) {
	s.random = rand.New(rand.NewPCG(*sweepSeed, n))
	r.pace = batch
	r.kind = pick(s.random, "page", "page", "page", "page", "iframe", "iframe", pick(s.random, kinds...), pick(s.random, kinds...))
	r.state, r.exit = pick(s.random, states[0], pick(s.random, states...), pick(s.random, states...), pick(s.random, states...)), pick(s.random, exits...)
	commands := slices.DeleteFunc(slices.Clone(s.commands[r.kind]), func(c command) bool {
		return !s.match.MatchString(r.kind + "/" + r.state.name + "/" + c.method())
	})
	// Commands soon disturb the state, so it takes a short round to leave in it.
	for count := min(pick(s.random, 0, 3, 100, 1000, 2000), *sweepCommands/10); len(r.steps) < count && len(commands) > 0; {
		r.steps = append(r.steps, s.step(pick(s.random, commands...)))
	}
	// Those that end the page or the session would waste the rest, so they come only at the end.
	end := max(0, len(r.steps)-batch)
	early := slices.DeleteFunc(slices.Clone(r.steps[:end]), func(s step) bool { return final.MatchString(s.method) })
	r.steps = slices.DeleteFunc(append(early, r.steps[end:]...), func(step step) bool { return s.culprits[r.state.name+step.method] })
	return r, len(commands) > 0
}

var final = regexp.MustCompile(`^(Browser.close|Page.close|Page.crash|Target.(closeTarget|detachFromTarget|disposeBrowserContext))$`)

// check plays a round, and if that is fatal looks for the fewest of its commands that are.
func (s *sweep) check(t *testing.T, r round) {
	defer func() {
		if t.Failed() {
			t.Log("the round was", r)
			_ = s.harm() // The next round needs a witness.
		}
	}()
	sent, accepted := s.play(t, r)
	t.Logf("%s, %s, %s: %d commands, %d answered without an error", r.kind, r.state.name, r.exit.name, sent, accepted)
	s.sent, s.accepted, r.steps = s.sent+sent, s.accepted+accepted, r.steps[:sent]
	harm := s.harm()
	if harm == nil {
		return
	}
	s.lost++
	t.Error(harm)
	tries := 0
	stillFatal := func(steps []step, pace int) bool {
		if tries++; tries > 60 {
			return false
		}
		simpler := round{r.kind, r.state, steps, r.exit, pace}
		if s.play(t, simpler); s.harm() == nil {
			return false
		}
		r = simpler
		return true
	}
	for count := 1; count < len(r.steps) && !stillFatal(r.steps[len(r.steps)-count:], r.pace); {
		count *= batch
	}
	stillFatal(r.steps, 1)
	for size := len(r.steps); size > 0; size /= 2 {
		for at := 0; at < len(r.steps); {
			if !stillFatal(slices.Concat(r.steps[:at], r.steps[min(at+size, len(r.steps)):]), r.pace) {
				at += size
			}
		}
	}
	if len(r.steps) > 0 && len(r.steps) < 4 {
		s.culprits[r.state.name+r.steps[len(r.steps)-1].method] = true
	}
}

// play returns once the client's session has been disposed of.
func (s *sweep) play(t *testing.T, r round) (sent, accepted int) {
	c := newClient(t, s.address, s.fixture, "sweep")
	defer func() {
		c.Close()
		harness.Eventually(t, func() error {
			if active := s.node.Status().Sessions.Active; active > 1 {
				return fmt.Errorf("there are still %d sessions", active)
			}
			return nil
		})
	}()
	c.prepare(r)
	target, frame := c.sessions[r.kind], c.page.SessionID
	if isFrame(r.kind) {
		frame = target
	}
	r.state.enter(c, frame, target)

	fill, first := s.filler(c), 1_000_000+c.posted
	var echo <-chan error // from the renderer, which in some states has nothing to say
	for steps := range slices.Chunk(r.steps, r.pace) {
		for _, step := range steps {
			c.post(target, step.method, json.RawMessage(fill.Replace(step.params)))
		}
		sent += len(steps)
		var patience time.Duration
		if echo == nil {
			echo, patience = c.start(target, "Runtime.getIsolateId", nil), 200*time.Millisecond
		}
		err := c.Call(target, "Target.getTargetInfo", nil, nil) // It comes after any command that the node has delayed.
		if errorReply(err) != nil {
			err = nil
		}
		select {
		case echoed := <-echo:
			echo = nil
			if reply := errorReply(echoed); reply != nil && (reply.Code == -32001 || strings.Contains(reply.Message, "crashed")) && !r.state.lasts {
				err = echoed
			}
		case <-time.After(patience):
		}
		if err != nil {
			break
		}
	}
	r.exit.take(c)
	return sent, len(slices.DeleteFunc(c.Events(""), func(m harness.Message) bool { return m.Error != nil || m.ID <= int64(first) }))
}

// prepare opens the target that a round needs.
func (c *client) prepare(r round) {
	if r.exit.name == exitByDisposal {
		var made struct{ BrowserContextID string }
		c.Must("", "Target.createBrowserContext", nil, &made)
		c.page.Close()
		c.page = c.pageIn(made.BrowserContextID)
		c.sessions["page"] = c.page.SessionID
		if err := c.page.Navigate(c.url()); err != nil {
			c.t.Fatal(err)
		}
	}
	c.open(r.kind)
	if len(r.steps) > 0 || r.exit.name == exitByDisposal {
		c.readIDs()
	} else {
		c.ids = params{}
	}
}

func (c *client) readIDs() {
	var got struct {
		Result          struct{ ObjectID string }
		Root            struct{ NodeID int }
		Entries         []struct{ ID int }
		AuthenticatorID string
		UUID            string
	}
	page := c.page.SessionID
	c.Must(page, "Runtime.evaluate", params{"expression": "window.blob = new Blob(['text'])"}, &got)
	c.Must(page, "IO.resolveBlob", params{"objectId": got.Result.ObjectID}, &got)
	c.Must(page, "Runtime.evaluate", params{"expression": "document.body"}, &got)
	c.Must(page, "DOM.getDocument", nil, &got)
	c.Must(page, "Page.getNavigationHistory", nil, &got)
	c.Must(page, "WebAuthn.enable", nil, nil)
	c.Must(page, "WebAuthn.addVirtualAuthenticator", params{"options": params{"protocol": "ctap2", "transport": "usb", "hasResidentKey": true}}, &got)
	c.ids = params{
		"targetId": c.page.TargetID, "frameId": c.page.TargetID, "sessionId": page, "browserContextId": c.context(),
		"windowId": c.window().WindowID, "objectId": got.Result.ObjectID, "nodeId": got.Root.NodeID, "entryId": got.Entries[0].ID,
		"requestId": "1.1", "authenticatorId": got.AuthenticatorID, "handle": "blob:" + got.UUID,
	}
}

// filler puts a client's ids into params.
func (s *sweep) filler(c *client) *strings.Replacer {
	var pairs []string
	for prefix, ids := range map[string]params{"$": c.ids, "$stale-": s.stale} {
		for name, id := range ids {
			encoded, _ := json.Marshal(id) // A string or a number.
			pairs = append(pairs, `"`+prefix+name+`"`, string(encoded))
		}
	}
	return strings.NewReplacer(pairs...)
}

// callWitness connects the neighbour, which keeps a request open to notice the end of the network process.
// It takes a new node, since one that has seen crashes gives their tenant Chromes of its own.
func (s *sweep) callWitness() {
	if s.node != nil {
		s.witness.Close()
		s.node.Signal(os.Interrupt)
		s.node.Wait()
	}
	s.node = startShared(s.t, s.chrome, "--idle-timeout=0")
	if s.address = s.node.URL(); *sweepProfile {
		s.address = s.node.URL("profile=sweep")
	}
	s.witness = newClient(s.t, s.address, s.fixture, "witness")
	s.witness.page.Eval("fetch('never').catch(() => window.cut = true); 0")
}

// harm reports what the witness has lost, and then replaces it.
func (s *sweep) harm() error {
	cut, err := s.witness.page.TryEval("window.cut")
	if err == nil && cut != "true" {
		return nil
	}
	node := s.node
	s.callWitness()
	if err == nil {
		return errors.New("a neighbour lost a request")
	}
	for _, crash := range node.Logs("browser crashed") {
		err = errors.New(crash.Text("error"))
	}
	return fmt.Errorf("a neighbour lost its page: %w", err)
}
