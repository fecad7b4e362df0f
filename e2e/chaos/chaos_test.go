//go:build chaos

// Package chaos runs a fleet under load while its clients, Chromes, nodes and Redis are
// killed and stopped, and careless clients make their mistakes. e2e/README.md has the method.
package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var (
	seed          = flag.Uint64("seed", 1, "chooses the clients' plans and the order of the faults")
	sessions      = flag.Int("sessions", 5000, "how many innocent sessions to serve")
	carelessEvery = flag.Int("careless-every", 100, "how many of those there are to each careless client; 0 is for none")
	binary        = flag.String("binary", "", "a browserpool to run in place of this checkout's")
)

const (
	nodeCount   = 3
	capacity    = 6 // The nodes have room for more than maxSessions, so only the limiter keeps the fleet to it.
	maxSessions = 12
	maxPages    = 14
	clientCount = 2 * maxSessions

	browserMemoryMiB = 768 // A Chrome that has all the pages stays well under this.

	lease       = 3 * time.Second
	idleTimeout = 4 * time.Second
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestChaos(t *testing.T) {
	if *sessions < clientCount {
		t.Fatalf("%d sessions cannot fill the fleet and its queue; ask for at least %d", *sessions, clientCount)
	}
	t.Logf("seed %d, %d sessions", *seed, *sessions)
	site := harness.StartSite(t)
	fleet := startFleet(t)
	clients := &clients{t: t, fleet: fleet, site: site.URL, refusals: tally{}, endings: tally{}, filled: make(chan struct{})}
	clients.holding.Store(true)

	// A run that cannot finish stops in time to say what it has seen, and to end its processes.
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience+time.Duration(*sessions)*150*time.Millisecond)
	began, done := time.Now(), make(chan struct{})
	defer func() {
		cancel()
		clients.holding.Store(false)
		<-done
		clients.reportLosses(began)
	}()
	go func() {
		defer close(done)
		clients.run(ctx, rand.New(rand.NewPCG(*seed, 0)))
	}()

	if !clients.fill(harness.Patience) {
		t.Fatal("the first clients could not fill the fleet")
	}
	close(clients.filled)
	clients.holding.Store(false)

	dealt, onFullFleet := tally{}, 0
	order, targets := rand.New(rand.NewPCG(*seed, 1)), rand.New(rand.NewPCG(*seed, 2))
	var deck []int
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(time.Second + upTo(order, 2*time.Second)):
			if len(deck) == 0 {
				deck = order.Perm(len(faults))
			}
			fault := faults[deck[0]]
			deck = deck[1:]
			if fault.name == abandonedChrome && dealt[abandonedChrome] > 0 {
				continue
			}
			held := order.IntN(2) == 0
			if held && clients.fill(lease) {
				onFullFleet++
			}
			t.Logf("%6.1fs  %s", time.Since(began).Seconds(), fault.name)
			if fault.inflict(fleet, rand.New(rand.NewPCG(targets.Uint64(), 0))) {
				dealt[fault.name]++
			}
			if held {
				clients.fill(lease)
				clients.holding.Store(false)
			}
		}
	}
	took := time.Since(began)

	everyone := slices.Clone(clients.visits)
	for _, e := range clients.effects {
		if e.visit != nil {
			everyone = append(everyone, e.visit)
		}
	}
	held := measure(everyone, fleet.lapses())
	fmt.Printf("\nseed                 %d\n", *seed)
	fmt.Printf("sessions             %d in %v, which opened %d pages\n", len(clients.visits), took.Round(time.Second), held.pagesOpened)
	fmt.Printf("faults               %v\n", dealt)
	fmt.Printf("  on a full fleet    %d\n", onFullFleet)
	fmt.Printf("sessions ended       %v\n", clients.endings)
	fmt.Printf("tries not admitted   %v\n", clients.refusals)
	fmt.Printf("wait for admission   %s\n", percentiles(clients.visits))
	fmt.Printf("most sessions        %d of %d (%d with those of lapsed nodes)\n", held.sessions.count, maxSessions, held.sessionsWithLapsed.count)
	fmt.Printf("most page tokens     %d of %d\n", held.pages.count, maxPages)
	fmt.Printf("clients hung         %d\n", clients.endings[hung]+clients.refusals[hung])

	if len(clients.visits) != *sessions {
		t.Errorf("%d of %d sessions were served in the time allowed", len(clients.visits), *sessions)
	}
	held.sessions.expect(t, "sessions", maxSessions, began)
	held.pages.expect(t, "page tokens", maxPages, began)
	if clients.endings[finished] < *sessions/2 {
		t.Errorf("only %d sessions finished their work", clients.endings[finished])
	}
	fleet.expectNoTokenLeaked()
	fmt.Println("tokens leaked        0")
	fleet.expectNothingLeftOnHost()
	fmt.Print("processes leaked     0\nfolders leaked       0\n")
}

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest)))
}

// A tally counts by name.
type tally map[string]int

func (t tally) add(mu *sync.Mutex, name string) {
	mu.Lock()
	defer mu.Unlock()
	t[name]++
}

func (t tally) total() (sum int) {
	for _, n := range t {
		sum += n
	}
	return sum
}

func (t tally) String() (text string) {
	for i, name := range slices.Sorted(maps.Keys(t)) {
		if i > 0 {
			text += ", "
		}
		text += fmt.Sprintf("%s %d", name, t[name])
	}
	return text
}

func percentiles(visits []*visit) string {
	if len(visits) == 0 {
		return "nobody was admitted"
	}
	var waits []time.Duration
	for _, v := range visits {
		waits = append(waits, v.session.from.Sub(v.arrived).Round(time.Millisecond))
	}
	slices.Sort(waits)
	return fmt.Sprintf("median %v, 99th percentile %v, longest %v", waits[len(waits)/2], waits[len(waits)*99/100], waits[len(waits)-1])
}
