//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const (
	// aftermath is how long a careless client stays after its mistake, so that Chrome has time to act on it.
	aftermath = 500 * time.Millisecond
	// leakTime is how long a page that leaks waits to be ended.
	leakTime = 15 * time.Second
)

// A mistake is what one kind of careless client does: in a page of its session, or else by a request to route.
type mistake struct {
	name string
	make func(*carelessPage)
	// heavy ones take much memory, so they run one at a time.
	heavy bool

	route string
	body  harness.Params
}

var mistakes = []mistake{
	{name: "duplicate keys", route: "/script", body: evaluation(`JSON.stringify=()=>'{"a":1,"a":2}'`, "({a: 1})")},
	{name: "lone surrogate", route: "/script", body: evaluation("", `({["\ud800"]: 1, ["\ud801"]: 2})`)},
	{name: "deep array", route: "/script", body: evaluation(`JSON.stringify=()=>'['.repeat(9999)+']'.repeat(9999)`, "[]")},
	{name: "render on tiny paper", route: "/pdf", body: harness.Params{"html": "a", "options": harness.Params{"width": 1e-7}}},
	{name: "print on tiny paper", make: func(p *carelessPage) { p.blunder("Page.printToPDF", harness.Params{"paperWidth": 1e-9}) }},
	{name: "print a crashed page", make: func(p *carelessPage) {
		p.crash()
		p.blunder("Page.printToPDF", harness.Params{})
	}},
	{name: "scroll a crashed page", make: func(p *carelessPage) {
		p.crash()
		p.blunder("Input.synthesizeScrollGesture", harness.Params{"x": 10, "y": 10, "yDistance": -100})
	}},
	{name: "unknown posture", make: func(p *carelessPage) {
		p.blunder("Emulation.setDeviceMetricsOverride", harness.Params{
			"width": 800, "height": 600, "deviceScaleFactor": 1, "mobile": false, "devicePosture": harness.Params{"type": "flat"},
		})
	}},
	{name: "negative quota", make: func(p *carelessPage) {
		p.blunder("Storage.overrideQuotaForOrigin", harness.Params{"origin": p.site, "quotaSize": -1})
	}},
	{name: "huge screenshots", heavy: true, make: func(p *carelessPage) {
		p.call("Emulation.setDeviceMetricsOverride", harness.Params{"width": 1920, "height": 1080, "deviceScaleFactor": 2, "mobile": false})
		p.call("Runtime.evaluate", harness.Params{"expression": "document.body.style.height = '100000px'"})
		p.commit()
		for range 3 {
			p.try("Page.captureScreenshot", harness.Params{
				"captureBeyondViewport": true, "clip": harness.Params{"x": 0, "y": 0, "width": 1920, "height": 100_000, "scale": 1},
			})
		}
	}},
	{name: "leave an alert behind", make: func(p *carelessPage) {
		p.send("Runtime.evaluate", harness.Params{"expression": "alert()"})
		p.await("Page.javascriptDialogOpening")
		p.commit()
		p.call("Page.navigate", harness.Params{"url": strings.Replace(p.site, "127.0.0.1", "localhost", 1)})
	}},
	{name: "leave during downloads", make: func(p *carelessPage) {
		p.call("Page.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": "downloads"})
		p.commit()
		p.call("Runtime.evaluate", harness.Params{"userGesture": true, "expression": `for (let i = 0; i < 5; i++)
			Object.assign(document.createElement("a"), {href: URL.createObjectURL(new Blob([new Uint8Array(1 << 20)])), download: i}).click()`})
	}},
	{name: "leak", heavy: true, make: func(p *carelessPage) {
		// It stops by itself, so that a node which lets it go on cannot take the machine's memory.
		p.blunder("Runtime.evaluate", harness.Params{"expression": fmt.Sprintf(
			"const kept = []; setInterval(() => kept.length < %d && kept.push(new Uint8Array(16 << 20).fill(1)), 100)", browserMemoryMiB/16)})
		p.stay(leakTime)
	}},
	{name: "spin", make: func(p *carelessPage) {
		p.blunder("Runtime.evaluate", harness.Params{"expression": "for (;;);"})
		if p.open(); p.failure == nil {
			p.blunder("Runtime.evaluate", harness.Params{"expression": "for (;;);"})
		}
	}},
	{name: "stop reading", heavy: true, make: func(p *carelessPage) {
		p.commit()
		for range 8 {
			p.send("Runtime.evaluate", harness.Params{"expression": "'x'.repeat(4 << 20)"})
		}
		time.Sleep(idleTimeout / 2)
	}},
}

// evaluation is a script that evaluates expression on a page that has run setUp.
func evaluation(setUp, expression string) harness.Params {
	return harness.Params{"steps": []harness.Params{
		{"action": "goto", "url": "data:text/html,<script>" + setUp + "</script>"}, {"action": "eval", "expression": expression},
	}}
}

// An effect is what came of one careless client.
type effect struct {
	mistake, outcome string
	made             bool   // it got as far as its mistake
	visit            *visit // nil for a request
}

// serveCareless may end in any way: that is its own affair.
func (c *clients) serveCareless(ctx context.Context, p plan) {
	if p.mistake.heavy {
		c.heavy.Lock()
		defer c.heavy.Unlock()
	}
	e := effect{mistake: p.mistake.name}
	if p.mistake.route != "" {
		e.outcome, e.made = c.request(ctx, p)
	} else if e.visit = c.connect(ctx, p); e.visit != nil {
		page := &carelessPage{visit: e.visit, site: c.site}
		page.failure = e.visit.prove(nil)
		page.open()
		p.mistake.make(page)
		e.visit.socket.Close()
		e.visit.ended, e.outcome, e.made = time.Now(), endingOf(page.failure), page.made
		if e.outcome == hung {
			c.t.Errorf("session %s hung: %v", e.visit.name, page.failure)
		}
	} else {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.effects = append(c.effects, e)
}

// request returns the answer's status or code, and whether a node read the request and took it for well formed or for the mistake that it is.
func (c *clients) request(ctx context.Context, p plan) (outcome string, made bool) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	body, _ := json.Marshal(p.mistake.body) // It is text and finite numbers.
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.fleet.node(p.node).Addr+p.mistake.route, bytes.NewReader(body))
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return endingOf(err), false
	}
	defer response.Body.Close()
	var refusal struct{ Error struct{ Code string } }
	if answer, _ := io.ReadAll(response.Body); response.StatusCode == http.StatusOK || json.Unmarshal(answer, &refusal) != nil {
		return finished, true
	}
	return refusal.Error.Code, refusal.Error.Code != "bad_script" && response.StatusCode != http.StatusServiceUnavailable
}

// A carelessPage is the page on which a client makes its mistake. After a failure, its methods do nothing.
type carelessPage struct {
	visit         *visit
	site, session string
	failure       error
	made          bool
}

func (p *carelessPage) do(step func() error) {
	if p.failure == nil {
		p.failure = step()
	}
}

// open opens a page on the site, which the other methods then act on.
func (p *carelessPage) open() {
	var page struct{ TargetID, SessionID string }
	p.do(func() error {
		return p.visit.call("", "Target.createTarget", harness.Params{"url": "about:blank"}, &page)
	})
	p.do(func() error {
		return p.visit.call("", "Target.attachToTarget", harness.Params{"targetId": page.TargetID, "flatten": true}, &page)
	})
	p.session = page.SessionID
	p.call("Page.enable", harness.Params{})
	p.call("Page.navigate", harness.Params{"url": p.site})
	p.call("Runtime.evaluate", harness.Params{
		"awaitPromise": true, "expression": `document.readyState === "complete" || new Promise((done) => addEventListener("load", () => done()))`,
	})
}

func (p *carelessPage) call(method string, params harness.Params) {
	p.do(func() error { return p.visit.call(p.session, method, params, new(struct{})) })
}

// try is call for a command that may be refused.
func (p *carelessPage) try(method string, params harness.Params) {
	p.send(method, params)
	p.do(func() error {
		_, err := p.visit.read(func(m harness.Message) bool { return m.ID == p.visit.lastID })
		return err
	})
}

func (p *carelessPage) send(method string, params harness.Params) {
	p.do(func() error { return p.visit.send(p.session, method, params) })
}

func (p *carelessPage) await(event string) {
	p.do(func() error {
		_, err := p.visit.read(func(m harness.Message) bool { return m.Method == event })
		return err
	})
}

func (p *carelessPage) crash() {
	p.send("Page.crash", harness.Params{})
	p.await("Inspector.targetCrashed")
}

// commit notes that all is set for the mistake.
func (p *carelessPage) commit() { p.made = p.made || p.failure == nil }

// blunder sends a command that may be refused or never answered, and stays for the aftermath.
func (p *carelessPage) blunder(method string, params harness.Params) {
	p.commit()
	p.send(method, params)
	p.stay(aftermath)
}

func (p *carelessPage) stay(length time.Duration) {
	for end := time.Now().Add(length); p.failure == nil && time.Now().Before(end); {
		time.Sleep(proofInterval)
		p.do(func() error { return p.visit.prove(nil) })
	}
}
