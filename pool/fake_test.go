package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/memory"
)

const fakeLaunchTime = time.Second

// A fakeSource makes scripted Chromes, which the real multiplexer talks to.
type fakeSource struct {
	folder string
	// If set, the version that its Chromes claim, and their /json/protocol.
	product, description string

	mu      sync.Mutex
	chromes []*fakeChrome
	fetches int
	down    []string             // the upstreams that refuse connections
	usage   map[int]chrome.Usage // by a Chrome's number
	killed  []int                // by the pool
	percent int64                // of the host's memory that is in use
	busy    float64              // the percentage of its CPU
	// fault, if set, sees each command first and may swallow it by returning true.
	fault func(c *fakeChrome, command fakeCommand) bool
}

func (s *fakeSource) open(_ context.Context, b *browser) (link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.upstream != nil && slices.Contains(s.down, b.upstream.address.String()) {
		return nil, errors.New("refused")
	}
	c := &fakeChrome{
		source: s, number: len(s.chromes) + 1, args: b.args, born: time.Now(),
		out: make(chan []byte, 1024), dead: make(chan struct{}), pages: map[string]string{},
	}
	s.chromes = append(s.chromes, c)
	return c, nil
}

func (s *fakeSource) protocol(context.Context) ([]byte, error) {
	time.Sleep(fakeLaunchTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetches++; s.fault != nil {
		return nil, errors.New("no Chrome")
	}
	return []byte(cmp.Or(s.description, fmt.Sprint("fetch ", s.fetches))), nil
}

func (s *fakeSource) dir() string  { return s.folder }
func (s *fakeSource) close() error { return nil }

func (s *fakeSource) Measure([]int) (map[int]chrome.Usage, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usage, nil
}

func (s *fakeSource) Wakeups(int) int64 { return 0 }

func (s *fakeSource) Stopped(pid int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, usage := range s.usage {
		if slices.ContainsFunc(usage.Processes, func(p chrome.ProcessUsage) bool { return p.PID == pid && p.Stopped }) {
			return true
		}
	}
	return false
}

func (s *fakeSource) Kill(browser, pid int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	usage := s.usage[browser]
	usage.Processes = slices.DeleteFunc(slices.Clone(usage.Processes), func(p chrome.ProcessUsage) bool {
		if p.PID == pid {
			usage.Memory -= p.Memory
		}
		return p.PID == pid
	})
	s.usage, s.killed = map[int]chrome.Usage{browser: usage}, append(s.killed, pid)
}

func (s *fakeSource) memory() (memory.Use, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return memory.Use{Used: s.percent, Limit: 100}, nil
}

func (s *fakeSource) cpu() (float64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy, nil
}

func (s *fakeSource) setUsage(number int, usage chrome.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usage = map[int]chrome.Usage{number: usage}
}

func (s *fakeSource) setPercent(percent int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.percent = percent
}

func (s *fakeSource) setDown(upstreams ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = upstreams
}

func (s *fakeSource) setFault(fault func(*fakeChrome, fakeCommand) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

func (s *fakeSource) all() []*fakeChrome {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.chromes)
}

// unclosed lists the numbers of the Chromes that the pool still holds.
func (s *fakeSource) unclosed() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var numbers []int
	for _, c := range s.chromes {
		if !c.closed {
			numbers = append(numbers, c.number)
		}
	}
	return numbers
}

type fakeChrome struct {
	source  *fakeSource
	number  int
	args    []string
	born    time.Time
	out     chan []byte
	dead    chan struct{}
	dieOnce sync.Once

	// Under the source's mu.
	closed bool
	ids    int
	pages  map[string]string // targetInfo by id
}

type fakeCommand struct {
	ID        int64  `json:"id"`
	Method    string `json:"method"`
	SessionID string `json:"sessionId"`
	Params    struct {
		BrowserContextID string `json:"browserContextId"`
		TargetID         string `json:"targetId"`
	} `json:"params"`
}

func (c *fakeChrome) transport() cdp.Transport { return c }
func (c *fakeChrome) pid() int                 { return c.number }
func (c *fakeChrome) expectPages()             {}
func (c *fakeChrome) explain() error           { return errors.New("famous last words") }
func (c *fakeChrome) die()                     { c.dieOnce.Do(func() { close(c.dead) }) }
func (c *fakeChrome) Close() error             { c.die(); return nil }

func (c *fakeChrome) close() error {
	c.die()
	c.source.mu.Lock()
	defer c.source.mu.Unlock()
	c.closed = true
	return nil
}

func (c *fakeChrome) Read() ([]byte, error) {
	if left := time.Until(c.born.Add(fakeLaunchTime)); left > 0 { // see wait.Sleep
		select {
		case <-time.After(left):
		case <-c.dead:
			return nil, io.EOF
		}
	}
	select {
	case message := <-c.out:
		return message, nil
	case <-c.dead:
		return nil, io.EOF
	}
}

func (c *fakeChrome) Write(messages [][]byte) error {
	c.source.mu.Lock()
	defer c.source.mu.Unlock()
	for _, message := range messages {
		var command fakeCommand
		if err := json.Unmarshal(message, &command); err != nil {
			return err
		}
		if c.source.fault == nil || !c.source.fault(c, command) {
			c.reply(command, `"result":`+c.perform(command))
		}
	}
	return nil
}

func (c *fakeChrome) perform(command fakeCommand) (result string) {
	c.ids++
	id := fmt.Sprintf("%032X", c.ids)
	switch command.Method {
	case "Browser.getVersion":
		return fmt.Sprintf(`{"product":%q}`, cmp.Or(c.source.product, "Fake/1"))
	case "Target.attachToBrowserTarget", "Target.attachToTarget":
		info := cmp.Or(c.pages[command.Params.TargetID], fmt.Sprintf(`{"targetId":%q,"type":"browser"}`, id))
		c.send(command.SessionID, fmt.Sprintf(`"method":"Target.attachedToTarget","params":{"sessionId":%q,"targetInfo":%s}`, id, info))
		return fmt.Sprintf(`{"sessionId":%q}`, id)
	case "Target.createBrowserContext":
		return fmt.Sprintf(`{"browserContextId":%q}`, id)
	case "Target.createTarget":
		c.pages[id] = fmt.Sprintf(`{"targetId":%q,"type":"page","url":"about:blank","browserContextId":%q}`, id, command.Params.BrowserContextID)
		c.send("", `"method":"Target.targetCreated","params":{"targetInfo":`+c.pages[id]+`}`)
		return fmt.Sprintf(`{"targetId":%q}`, id)
	}
	return "{}"
}

func (c *fakeChrome) reply(command fakeCommand, body string) {
	c.send(command.SessionID, fmt.Sprintf(`"id":%d,%s`, command.ID, body))
}

func (c *fakeChrome) send(sessionID, body string) {
	if sessionID != "" {
		body += fmt.Sprintf(`,"sessionId":%q`, sessionID)
	}
	c.out <- []byte("{" + body + "}")
}
