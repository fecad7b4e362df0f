//go:build chaos

package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// How a try or a session can end, besides the server's own reasons.
const (
	finished     = "finished"
	hung         = "hung"
	socketBroken = "socket broken"
	leftQueue    = "left the queue"
)

// proofInterval is the longest that a working session goes without a command.
const proofInterval = 200 * time.Millisecond

// A plan is what one client means to do.
type plan struct {
	number, node   int
	reserve, pages int
	patience       time.Duration // if set, its first try leaves the queue after this long
	stay           time.Duration
	exit           exit
	mistake        *mistake // nil for an innocent
}

type exit int

const (
	closeFrame exit = iota
	dropFIN         // as a killed client's socket does
	dropRST         // likewise, with data unread
	goSilent        // as a stopped client does
)

func newPlan(random *rand.Rand, number int) plan {
	chance := func(percent float64) bool { return random.Float64()*100 < percent }
	p := plan{number: number, node: random.IntN(nodeCount), reserve: 1, stay: upTo(random, 150*time.Millisecond)}
	if chance(10) {
		p.reserve = 2
	}
	if chance(6) {
		p.pages = 1 + random.IntN(3)
	}
	if chance(5) {
		p.patience = time.Millisecond + upTo(random, 400*time.Millisecond)
	}
	if chance(1) {
		p.stay = upTo(random, 3*lease) // long enough to outlast a fault
	}
	switch {
	case chance(0.5):
		p.exit = goSilent
	case chance(10):
		p.exit = dropFIN
	case chance(10):
		p.exit = dropRST
	}
	return p
}

type clients struct {
	t     *testing.T
	fleet *fleet
	site  string

	holding atomic.Bool   // no session leaves while this is set
	working atomic.Int32  // sessions that Chrome has answered, and that have not left
	filled  chan struct{} // closed once the first sessions have filled the fleet
	heavy   sync.Mutex    // held during a heavy mistake

	mu                sync.Mutex
	visits            []*visit // the innocents'
	mishaps           []mishap // likewise
	effects           []effect
	refusals, endings tally
}

// run serves every plan, clientCount at a time, unless ctx ends first.
// The first plans take exactly all the slots and page tokens.
func (c *clients) run(ctx context.Context, random *rand.Rand) {
	plans := make(chan plan)
	var all sync.WaitGroup
	for range clientCount {
		all.Go(func() {
			for p := range plans {
				if p.mistake != nil {
					c.serveCareless(ctx, p)
				} else {
					c.serve(ctx, p)
				}
			}
		})
	}
	careless := rand.New(rand.NewPCG(*seed, 3))
	var deck []int
	for number := 0; number < *sessions && ctx.Err() == nil && !c.t.Failed(); number++ {
		p := newPlan(random, number)
		if number < maxSessions {
			p = plan{number: number, node: p.node, reserve: 1}
		}
		if number == 0 {
			p.reserve += maxPages - maxSessions
		}
		if number == maxSessions {
			select {
			case <-c.filled:
			case <-ctx.Done():
			}
		}
		plans <- p
		if *carelessEvery > 0 && number >= maxSessions && number%*carelessEvery == 0 {
			if len(deck) == 0 {
				deck = careless.Perm(len(mistakes))
			}
			plans <- plan{number: number, node: careless.IntN(nodeCount), reserve: 2, mistake: &mistakes[deck[0]]}
			deck = deck[1:]
		}
	}
	close(plans)
	all.Wait()
}

// fill keeps sessions from leaving, and reports whether they take every slot within the time given.
// Short sessions spend much of their time starting and ending, when they cannot be counted.
func (c *clients) fill(within time.Duration) bool {
	c.holding.Store(true)
	for end := time.Now().Add(within); c.working.Load() < maxSessions; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	time.Sleep(2 * proofInterval) // One too many would be admitted now.
	return true
}

func (c *clients) serve(ctx context.Context, p plan) {
	v := c.connect(ctx, p)
	if v == nil {
		return
	}
	defer v.socket.Close()
	err := c.work(v, p)
	if _, refused := errors.AsType[*harness.Error](err); refused {
		// A command may fail just ahead of its session's ending, which is then the cause.
		time.Sleep(proofInterval)
		err = cmp.Or(v.prove(nil), err)
	}
	worked := err == nil
	if worked {
		err = v.leave(p.exit)
	}
	ending := endingOf(err)
	if v.ended = time.Now(); ending == hung {
		c.t.Errorf("session %s hung: %v", v.name, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endings[ending]++
	c.visits = append(c.visits, v)
	if asked := worked && p.exit == goSilent && ending == "idle_timeout"; err != nil && !asked {
		c.mishaps = append(c.mishaps, mishap{v.name, ending, err.Error(), v.ended, true, v.entry})
	}
}

func endingOf(err error) string {
	closed, hasFrame := errors.AsType[*websocket.CloseError](err)
	_, refused := errors.AsType[*harness.Error](err)
	switch {
	case err == nil:
		return finished
	case hasFrame && closed.Code != websocket.CloseAbnormalClosure:
		reason, _, _ := strings.Cut(closed.Text, ":")
		return reason
	case refused:
		return "CDP error"
	case timedOut(err):
		return hung
	default:
		return socketBroken
	}
}

// passingRefusals are those that a fault can cause: a session ended before its client was served, Chrome failed, or the node is not ready.
var passingRefusals = []int{http.StatusGone, http.StatusBadGateway, http.StatusServiceUnavailable}

// connect tries each node in turn until one admits the client.
func (c *clients) connect(ctx context.Context, p plan) *visit {
	arrived := time.Now()
	for try := 0; ctx.Err() == nil; try++ {
		dialer, impatient := websocket.Dialer{HandshakeTimeout: harness.Patience}, try == 0 && p.patience > 0
		if impatient {
			dialer.HandshakeTimeout = p.patience
		}
		name := fmt.Sprintf("s%d-%d", p.number, try)
		if p.mistake != nil {
			name = "careless-" + name
		}
		entry := c.fleet.node((p.node + try) % nodeCount)
		address := entry.URL("initialPage=false", "session="+name, fmt.Sprint("pages=", p.reserve))
		socket, response, err := dialer.DialContext(ctx, address, http.Header{"User-Agent": {"browserpool-chaos"}})
		var refusal struct {
			Error struct{ Code, Message string }
		}
		if response != nil {
			_ = json.NewDecoder(response.Body).Decode(&refusal) // Anything else leaves the code empty.
			response.Body.Close()
		}
		reason := refusal.Error.Code
		switch {
		case err == nil:
			now := time.Now()
			return &visit{name: name, reserve: p.reserve, arrived: arrived, session: span{now, now}, entry: entry, socket: socket}
		case response != nil && !slices.Contains(passingRefusals, response.StatusCode):
			c.t.Errorf("session %s was refused with %s: %+v", name, response.Status, refusal.Error)
			return nil
		case response != nil:
		case timedOut(err) && impatient:
			reason = leftQueue
		case timedOut(err):
			reason = "no answer"
		default:
			reason = socketBroken
		}
		if time.Since(arrived) >= harness.Patience {
			c.refusals.add(&c.mu, hung)
			c.t.Errorf("session %s was not admitted in %v: %s", name, harness.Patience, reason)
			return nil
		}
		c.refusals.add(&c.mu, reason)
		if p.mistake == nil && reason != leftQueue && ctx.Err() == nil {
			c.mu.Lock()
			c.mishaps = append(c.mishaps, mishap{name: name, reason: reason, detail: cmp.Or(refusal.Error.Message, err.Error()), at: time.Now()})
			c.mu.Unlock()
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

// A visit is one admitted client, and what it can prove that it held.
type visit struct {
	name    string
	reserve int
	arrived time.Time
	session span
	pages   []span
	ended   time.Time
	entry   *harness.Node

	socket *websocket.Conn
	lastID int64
}

func (c *clients) work(v *visit, p plan) error {
	var pages []string
	for range p.pages {
		var page struct{ TargetID string }
		err := v.call("", "Target.createTarget", harness.Params{"url": c.site}, &page)
		if reply, ok := errors.AsType[*harness.Error](err); ok && strings.Contains(reply.Message, "--max-pages") {
			break
		} else if err != nil {
			return err
		}
		now := time.Now()
		pages, v.pages = append(pages, page.TargetID), append(v.pages, span{now, now})
	}
	end := time.Now().Add(p.stay)
	err := v.prove(pages)
	c.working.Add(1)
	defer c.working.Add(-1)
	for err == nil && (c.holding.Load() || time.Now().Before(end)) {
		pause := proofInterval
		if left := time.Until(end); left > 0 {
			pause = min(pause, left)
		}
		time.Sleep(pause)
		err = v.prove(pages)
	}
	return err
}

// prove has Chrome answer for the session and for each page. What answers a command still existed when it was sent.
func (v *visit) prove(pages []string) error {
	sent := time.Now()
	if err := v.call("", "Storage.getCookies", harness.Params{}, new(struct{})); err != nil {
		return err
	}
	v.session.to = sent
	for i, page := range pages {
		if err := v.call("", "Target.getTargetInfo", harness.Params{"targetId": page}, new(struct{})); err != nil {
			return err
		}
		v.pages[i].to = sent
	}
	return nil
}

func (v *visit) call(session, method string, params harness.Params, result any) error {
	if err := v.send(session, method, params); err != nil {
		return err
	}
	switch reply, err := v.read(func(m harness.Message) bool { return m.ID == v.lastID }); {
	case err != nil:
		return fmt.Errorf("%s: %w", method, err)
	case reply.Error != nil:
		return fmt.Errorf("%s: %w", method, reply.Error)
	default:
		return json.Unmarshal(reply.Result, result)
	}
}

func (v *visit) send(session, method string, params harness.Params) error {
	v.lastID++
	encoded, err := json.Marshal(params)
	if err != nil {
		return err
	}
	if err := v.socket.NetConn().SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	return v.why(v.socket.WriteJSON(harness.Message{ID: v.lastID, SessionID: session, Method: method, Params: encoded}))
}

// read skips messages until one is wanted.
func (v *visit) read(wanted func(harness.Message) bool) (harness.Message, error) {
	for {
		var message harness.Message
		if err := v.socket.ReadJSON(&message); err != nil || wanted(message) {
			return message, err
		}
	}
}

// why looks behind a write that failed, since the server may have left its reason in a close frame.
func (v *visit) why(err error) error {
	if err != nil {
		_, err = v.read(func(harness.Message) bool { return false })
	}
	return err
}

// leave prepares the way in which the socket's Close will end the session.
func (v *visit) leave(how exit) error {
	switch how {
	case closeFrame:
		return v.why(v.socket.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, "")))
	case dropRST:
		return v.socket.NetConn().(*net.TCPConn).SetLinger(0)
	case goSilent:
		// Only the server can end this one.
		v.socket.SetPingHandler(func(string) error { return nil })
		v.socket.SetCloseHandler(func(int, string) error { return nil })
		for {
			if _, _, err := v.socket.ReadMessage(); err != nil {
				return err
			}
		}
	}
	return nil
}
