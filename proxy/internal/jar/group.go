package jar

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
)

// LastSyncTimeout is how long a session's last changes may hold up its tokens.
const LastSyncTimeout = 5 * time.Second

// A group keeps one set of Chrome's cookies in step with a jar. A profile's sessions are in one, since
// they share the cookies: with a member each, they would take each other's writes for a page's.
type group struct {
	jars   *Jars
	set    string
	log    *slog.Logger
	users  int           // under jars.groupsMu; once it has fallen to zero, nobody joins
	left   chan struct{} // closed once the last user's changes have been offered to the jar
	member *Member

	mu      sync.Mutex // held for each sync
	seats   []*Seat    // through any of whose browsers the cookies can be reached
	unsaved bool
	stop    func() // waits for the loop to end
}

// A Seat is one session's part in a jar.
type Seat struct {
	// Browser has the cookies. Seats with the same Set, unless that is empty, have the same ones and must join the same jar.
	Browser Browser
	Set     string
	// End is called after a panic in a sync. It must not block.
	End func()
	// Flush is given the publishing of changes that the store could not take at the end. It must not block.
	Flush func(flush func(context.Context))

	group *group
}

// Join loads a jar into the seat's browser, and keeps the two in step until [Seat.Leave]. After an error, the seat has left.
func (js *Jars) Join(ctx context.Context, id ID, seat *Seat, log *slog.Logger) error {
	g := js.enter(id, seat.Set, log)
	g.mu.Lock()
	seat.group, g.seats = g, append(g.seats, seat)
	err := contain.Run(log, func() error { return g.member.Sync(ctx, seat.Browser) })
	if err == nil && g.stop == nil {
		g.start()
	}
	g.mu.Unlock()
	if err != nil {
		seat.leave(false)
	}
	return err
}

func (js *Jars) enter(id ID, set string, log *slog.Logger) *group {
	for {
		js.groupsMu.Lock()
		g := js.groups[set]
		if g == nil {
			g = &group{jars: js, set: set, log: log, left: make(chan struct{})}
			if g.member = js.Member(id, log); set != "" {
				js.groups[set] = g
			}
		} else if g.users == 0 {
			js.groupsMu.Unlock()
			<-g.left // Loading the jar now would undo what the session that is leaving has yet to publish.
			continue
		}
		g.users++
		js.groupsMu.Unlock()
		return g
	}
}

func (g *group) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		g.member.Run(ctx, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.stepLocked(ctx)
		})
	})
	g.stop = func() { cancel(); running.Wait() }
}

// Sync brings the next sync forward, and waits for it. After Leave it does nothing.
func (s *Seat) Sync(ctx context.Context) {
	g := s.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.Contains(g.seats, s) && ctx.Err() == nil {
		g.stepLocked(ctx)
	}
}

func (g *group) stepLocked(ctx context.Context) {
	if len(g.seats) > 0 && (contain.Guard{Log: g.log}).Do(func() { g.member.Step(ctx, g.seats[0].Browser) }) != nil {
		for _, seat := range g.seats {
			seat.End()
		}
	}
}

// Leave publishes the browser's last changes, so it must come before the browser is released.
func (s *Seat) Leave() { s.leave(true) }

func (s *Seat) leave(publish bool) {
	g, js := s.group, s.group.jars
	// The time runs from here, or seats that leave together would each wait out the others' too.
	ctx, cancel := context.WithTimeout(context.Background(), LastSyncTimeout)
	defer cancel()
	js.groupsMu.Lock()
	g.users--
	stop := g.users == 0 && g.stop != nil
	js.groupsMu.Unlock()
	if stop {
		g.stop()
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.seats = slices.DeleteFunc(g.seats, func(other *Seat) bool { return other == s })
	if publish {
		_ = contain.Guard{Log: g.log}.Do(func() { g.unsaved = g.member.Leave(ctx, s.Browser) }) // the member must still be closed
	}
	// The last to get here, who need not be the last to have set out, has the member to itself.
	js.groupsMu.Lock()
	last := g.users == 0 && len(g.seats) == 0
	if last {
		delete(js.groups, g.set)
		close(g.left)
	}
	js.groupsMu.Unlock()
	if last && g.unsaved {
		s.Flush(func(ctx context.Context) {
			defer g.member.Close()
			g.member.Flush(ctx)
		})
	} else if last {
		g.member.Close()
	}
}
