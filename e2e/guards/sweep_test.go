package guards

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var (
	sweepMatch = flag.String("sweep", "", "send every command that matches this pattern on every kind of target session, not a sample")
	sweepSeed  = flag.Uint64("sweep-seed", 1, "seed of the sample and of the mixed parameters")
)

// fragile are in every sample: some parameters of these end Chrome 156 if they reach it.
var fragile = regexp.MustCompile(`^(page|iframe)/(Emulation.setDisplayFeaturesOverride|Input.imeSetComposition|Input.synthesizeTapGesture)$|worker/Network.setCookies$`)

// A flavour is a way to fill in parameters. Ids are live in all but "stale" and "empty".
var flavours = []string{"missing", "required", "plain", "empty", "zero", "negative", "huge", "stale", "mixed", "mixed"}

// generator makes parameters from the protocol's types. Its only addresses are the test's own site.
type generator struct {
	random      *rand.Rand
	types       map[string]schema
	site        string
	live, stale params // ids by parameter name
}

func (g *generator) object(domain string, members []schema, flavour string, depth int) params {
	object := params{}
	for _, member := range members {
		f := flavour
		if f == "mixed" {
			f = flavours[g.random.IntN(len(flavours))]
		}
		skip := f == "missing" || f == "required" || depth > 2 || flavour == "mixed" && g.random.IntN(2) == 0
		if flavour != "missing" && (!member.Optional || !skip) {
			object[member.Name] = g.value(domain, member.Name, member, f, depth+1)
		}
	}
	return object
}

func (g *generator) value(domain, name string, s schema, flavour string, depth int) any {
	if id, ok := g.stale[name]; ok && flavour == "stale" {
		return id
	}
	if id, ok := g.live[name]; ok && flavour != "empty" {
		return id
	}
	if s.Ref != "" {
		ref := s.Ref
		if other, local, ok := strings.Cut(ref, "."); ok {
			domain, ref = other, local
		}
		s = g.types[domain+"."+ref]
	}
	switch s.Type {
	case "object":
		return g.object(domain, s.Properties, flavour, depth)
	case "array":
		if flavour == "empty" || depth > 4 {
			return []any{}
		}
		return []any{g.value(domain, name, *s.Items, flavour, depth+1)}
	case "boolean":
		return name == "flatten" || flavour != "zero" && flavour != "empty" && (flavour == "plain" || g.random.IntN(2) == 0)
	case "integer", "number":
		switch flavour {
		case "zero", "empty":
			return 0
		case "negative":
			return []int{-1, math.MinInt32}[g.random.IntN(2)]
		case "huge":
			if s.Type == "number" {
				return 1e300
			}
			return math.MaxInt32
		}
		return 1
	}
	lower := strings.ToLower(name)
	switch {
	case flavour == "empty":
		return ""
	case len(s.Enum) > 0:
		return s.Enum[g.random.IntN(len(s.Enum))]
	case strings.Contains(lower, "url"), strings.Contains(lower, "origin"), strings.Contains(lower, "proxy"), name == "storageKey":
		if flavour == "negative" {
			return "data:,"
		}
		return g.site + "/"
	case flavour == "huge":
		return strings.Repeat("A", 1<<16)
	case flavour == "negative":
		return "-1"
	case flavour == "zero":
		return "\x00"
	}
	return "AAAA"
}

// within is Call for a command that may rightly never be answered.
func (c *client) within(wait time.Duration, session, method string, p params) (answered bool, err error) {
	done := make(chan error, 1)
	go func() { done <- c.Call(session, method, p, nil) }()
	select {
	case err := <-done:
		return true, err
	case <-time.After(wait):
		return false, nil
	}
}

func (c *client) ids() params {
	var object struct{ Result struct{ ObjectID string } }
	c.Must(c.page.SessionID, "Runtime.evaluate", params{"expression": "document.body"}, &object)
	return params{
		"targetId": c.page.TargetID, "frameId": c.page.TargetID, "sessionId": c.page.SessionID,
		"browserContextId": c.context(), "windowId": c.window().WindowID, "objectId": object.Result.ObjectID,
	}
}

// usable reports whether a target session still runs commands. A wrong "no" costs only a new client.
func (c *client) usable(kind string) bool {
	method, p := "Runtime.evaluate", params{"expression": "0"}
	if isBrowser(kind) || kind == "tab" {
		method, p = "Target.getTargetInfo", params{"targetId": c.page.TargetID}
	}
	answered, err := c.within(time.Second, c.sessions[kind], method, p)
	return answered && err == nil
}

// sweep sends commands from one client after another, beside a witness that must stay connected.
type sweep struct {
	generator
	t       *testing.T
	node    *harness.Node
	fixture *harness.Site
	witness *harness.Conn
	client  *client
	recent  []string
	sent    int
}

func TestBadParametersNeverEndOrWedgeTheSharedChrome(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		s := &sweep{fixture: startSite(t), node: startShared(t, chrome)}
		s.site, s.types = s.fixture.URL, map[string]schema{}
		s.witness = harness.Connect(t, s.node.URL())
		gone := newClient(t, s.node.URL(), s.fixture, "gone")
		s.stale = gone.ids()
		gone.Close()
		domains := readProtocol(t, chrome)
		for _, d := range domains {
			for _, definition := range d.Types {
				s.types[d.Domain+"."+definition.ID] = definition
			}
		}
		s.t = t
		for i, kind := range kinds {
			s.random = rand.New(rand.NewPCG(*sweepSeed, uint64(i)))
			s.run(kind, domains)
		}
		t.Logf("sent %d commands", s.sent)
	})
}

func (s *sweep) run(kind string, domains []domain) {
	p, match := readPolicy(s.t), regexp.MustCompile(*sweepMatch)
	sample := rand.New(rand.NewPCG(*sweepSeed, s.random.Uint64()))
	for _, d := range domains {
		for _, command := range d.Commands {
			method, verdict := d.Domain+"."+command.Name, p.verdict(d.Domain, command.Name)
			if verdict == "refused" || isBrowser(kind) && verdict == "passed, except to the browser" ||
				!match.MatchString(kind+"/"+method) || *sweepMatch == "" && sample.IntN(12) > 0 && !fragile.MatchString(kind+"/"+method) {
				continue
			}
			if s.client == nil {
				s.client = newClient(s.t, s.node.URL(), s.fixture, "sweep", kind)
				s.live = s.client.ids()
			}
			s.try(kind, d.Domain, method, command.Parameters)
			if !s.client.usable(kind) {
				s.dropClient()
			}
		}
	}
	s.dropClient()
}

func (s *sweep) try(kind, domain, method string, parameters []schema) {
	const wait = 200 * time.Millisecond
	session := s.client.sessions[kind]
	_, _ = s.client.within(wait, session, domain+".enable", nil) // Not every domain has one.
	var tried []string
	for _, flavour := range flavours {
		p := s.object(domain, parameters, flavour, 0)
		encoded, _ := json.Marshal(p) // Plain values always encode.
		if slices.Contains(tried, string(encoded)) {
			continue
		}
		tried = append(tried, string(encoded))
		line := fmt.Sprintf("%s/%s %.400s", kind, method, longRun.ReplaceAll(encoded, []byte("A...")))
		s.recent = append(s.recent[max(0, len(s.recent)-5):], line)
		s.sent++
		_, err := s.client.within(wait, session, method, p)
		if reply := errorReply(err); reply != nil && reply.Code == -32601 {
			break // This kind of target doesn't have the command.
		}
		if !s.checkWitness() {
			break
		}
	}
}

var longRun = regexp.MustCompile("A{40,}")

func (s *sweep) dropClient() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
		s.checkWitness()
	}
}

// checkWitness reports a Chrome that has gone, and carries on with the next one.
func (s *sweep) checkWitness() bool {
	err := s.witness.Call("", "Browser.getVersion", nil, nil)
	if err != nil {
		s.t.Errorf("another client lost its browser (%v) after:\n%s", err, strings.Join(s.recent, "\n"))
		s.witness.Close()
		s.witness = harness.Connect(s.t, s.node.URL())
	}
	return err == nil
}
