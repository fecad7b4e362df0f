package disk

import (
	"context"
	"flag"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/internal/wait"
)

var (
	seed   = flag.Uint64("seed", 1, "fixes the faults and their times")
	rounds = flag.Int("rounds", 3, "kills of each kind of node")
)

// A writer changes one stored format, and remembers what was acknowledged.
type writer interface {
	// write makes one change, and may fail in any way.
	write(*round, *rand.Rand)
	// check finds all that was acknowledged, whole, on a node with room.
	check(testing.TB, *harness.Node)
}

// A round is one life of a node.
type round struct {
	t      testing.TB
	node   *harness.Node
	filled atomic.Bool // the disk has been tampered with
}

func TestAllThatWasAcknowledgedOutlastsAFullDiskAndAKill(t *testing.T) {
	t.Parallel()
	t.Run("alone", func(t *testing.T) { crashAtRandom(t, rand.New(rand.NewPCG(*seed, 1))) })
	t.Run("with Redis and a key", func(t *testing.T) {
		crashAtRandom(t, rand.New(rand.NewPCG(*seed, 2)), "--redis="+testenv.StartRedis(t).URL(), "--encryption-key=a-key-for-this-test-alone")
	})
}

func crashAtRandom(t *testing.T, random *rand.Rand, flags ...string) {
	t.Parallel()
	v := mount(t)
	flags = append(flags, "--lease=1s", "--idle-profile-ttl=0", "--max-jobs=2")
	writers := []writer{jarWriter(), archiveWriter(), watchWriter(), &jobWriter{}, &profileWriter{site: startSite(t)}}
	node := v.start(flags...)
	for i := range *rounds {
		r := &round{t: t, node: node}
		if i == 0 { // so that each has something to lose
			for _, w := range writers {
				w.write(r, random)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		for _, w := range writers {
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			running.Go(func() {
				for wait.Sleep(ctx, time.Duration(own.IntN(10))*time.Millisecond) == nil {
					w.write(r, own)
				}
			})
		}

		// A greedy program also takes whatever the node frees.
		fillAt, leave, greedy := time.Duration(random.IntN(900))*time.Millisecond, random.Int64N(4)*random.Int64N(16<<10), random.IntN(2) == 0
		killAt := max(fillAt+time.Duration(random.IntN(900)-200)*time.Millisecond, 0)
		t.Logf("round %d: fill at %v, leaving %d bytes (greedy: %t); kill at %v", i, fillAt, leave, greedy, killAt)
		running.Go(func() {
			for pause := fillAt; wait.Sleep(ctx, pause) == nil; pause = time.Millisecond {
				r.filled.Store(true)
				if v.fill(leave); !greedy {
					return
				}
			}
		})
		time.Sleep(killAt)
		tree := harness.ProcessesUnder(t, node.PID())
		node.Signal(syscall.SIGKILL)
		node.Wait()
		tree.WaitGone(t)
		stop()
		running.Wait()
		v.free()

		node = v.start(flags...)
		for _, w := range writers {
			w.check(t, node)
		}
		if t.Failed() {
			t.Fatalf("in round %d of seed %d", i, *seed)
		}
	}
}
