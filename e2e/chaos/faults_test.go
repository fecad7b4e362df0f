//go:build chaos

package chaos

import (
	"math/rand/v2"
	"strconv"
	"syscall"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// settling is how long a node that has learnt that it lost its lease has to end the sessions that no longer fit.
const settling = time.Second

// abandonedChrome is dealt only once. Until its node finds out, the sessions on it keep the fleet from being seen full.
const abandonedChrome = "Chrome stopped for good"

// faults are dealt one at a time. Each reports whether it found something to act on.
//
// A fault of a node or of Redis returns once the fleet is ready again. So no node starts while the others have
// yet to put back their tokens, which is a case where the limits are not promised.
var faults = []struct {
	name    string
	inflict func(*fleet, *rand.Rand) bool
}{
	{"Chrome killed", func(f *fleet, r *rand.Rand) bool { return f.signalChrome(r, syscall.SIGKILL) != 0 }},
	{abandonedChrome, func(f *fleet, r *rand.Rand) bool { return f.signalChrome(r, syscall.SIGSTOP) != 0 }},
	{"Chrome stopped briefly", (*fleet).pauseChrome},
	{"node killed", func(f *fleet, r *rand.Rand) bool { return f.replaceNode(r, syscall.SIGKILL) }},
	{"node drained", func(f *fleet, r *rand.Rand) bool { return f.replaceNode(r, syscall.SIGTERM) }},
	{"node stopped briefly", func(f *fleet, r *rand.Rand) bool { return f.pauseNode(r, upTo(r, lease/2)) }},
	{"node stopped past its lease", func(f *fleet, r *rand.Rand) bool { return f.pauseNode(r, lease+upTo(r, lease/2)) }},
	{"Redis killed", (*fleet).killRedis},
	{"Redis stopped", (*fleet).pauseRedis},
}

// signalChrome signals a browser's main process alone, leaving its children to the node. It returns its id, or 0.
func (f *fleet) signalChrome(random *rand.Rand, signal syscall.Signal) int {
	first, choice := random.IntN(nodeCount), random.Int()
	for i := range nodeCount {
		node := f.nodes[(first+i)%nodeCount]
		f.waitOK(node, "/status")
		browsers := node.Status().Browsers
		if len(browsers) == 0 {
			continue
		}
		if pid := browsers[choice%len(browsers)].PID; f.watch(node)[pid] != "" && syscall.Kill(pid, signal) == nil {
			return pid
		}
	}
	return 0
}

func (f *fleet) pauseChrome(random *rand.Rand) bool {
	pid := f.signalChrome(random, syscall.SIGSTOP)
	time.Sleep(upTo(random, 2*time.Second))
	for _, node := range f.nodes {
		if f.watch(node)[pid] != "" {
			_ = syscall.Kill(pid, syscall.SIGCONT) // Its node may have killed it since it was listed.
		}
	}
	return pid != 0
}

func (f *fleet) replaceNode(random *rand.Rand, signal syscall.Signal) bool {
	place := random.IntN(nodeCount)
	node := f.nodes[place]
	browsers := f.watch(node)
	node.Signal(signal)
	if code := node.Wait(); signal == syscall.SIGTERM && code != 0 {
		f.t.Errorf("a drained node exited with code %d", code)
	}
	time.Sleep(upTo(random, lease))
	f.start(place)
	browsers.WaitGone(f.t)
	return true
}

func (f *fleet) pauseNode(random *rand.Rand, length time.Duration) bool {
	node := f.nodes[random.IntN(nodeCount)]
	stopped := time.Now()
	node.Signal(syscall.SIGSTOP)
	time.Sleep(length)
	node.Signal(syscall.SIGCONT)
	f.waitOK(node, "/status")
	if length >= lease {
		f.lapsed[node] = append(f.lapsed[node], span{stopped, time.Now().Add(settling)})
	}
	f.waitReady()
	return true
}

func (f *fleet) killRedis(random *rand.Rand) bool {
	f.redis.Stop()
	time.Sleep(upTo(random, lease+lease/2))
	f.redis.Restart()
	f.waitReady()
	return true
}

func (f *fleet) pauseRedis(random *rand.Rand) bool {
	pid, err := strconv.Atoi(f.store.InfoMap(f.t.Context(), "server").Item("Server", "process_id"))
	if err != nil || harness.ProcessesUnder(f.t, syscall.Getpid())[pid] == "" {
		f.t.Fatalf("Redis gave %d as its process id, which is no child of this test (error: %v)", pid, err)
	}
	signal := func(signal syscall.Signal) {
		if err := syscall.Kill(pid, signal); err != nil {
			f.t.Fatalf("send %v to Redis: %v", signal, err)
		}
	}
	signal(syscall.SIGSTOP)
	time.Sleep(upTo(random, lease+lease/2))
	signal(syscall.SIGCONT)
	f.waitReady()
	return true
}
