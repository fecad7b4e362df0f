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
	{"Chrome killed", func(f *fleet, r *rand.Rand) bool { return f.endChrome(r, syscall.SIGKILL) }},
	{abandonedChrome, func(f *fleet, r *rand.Rand) bool { return f.endChrome(r, syscall.SIGSTOP) }},
	{"Chrome stopped briefly", (*fleet).pauseChrome},
	{"node killed", func(f *fleet, r *rand.Rand) bool { return f.replaceNode(r, syscall.SIGKILL) }},
	{"node drained", func(f *fleet, r *rand.Rand) bool { return f.replaceNode(r, syscall.SIGTERM) }},
	{"node stopped briefly", func(f *fleet, r *rand.Rand) bool { return f.pauseNode(r, upTo(r, lease/2)) }},
	{"node stopped past its lease", func(f *fleet, r *rand.Rand) bool { return f.pauseNode(r, lease+upTo(r, lease/2)) }},
	{"Redis killed", (*fleet).killRedis},
	{"Redis stopped", (*fleet).pauseRedis},
}

// pickChrome returns the id of a browser's main process, or 0. A fault signals that alone, and leaves its children to the node.
func (f *fleet) pickChrome(random *rand.Rand) (int, place) {
	first, choice := random.IntN(nodeCount), random.Int()
	for i := range nodeCount {
		node := f.nodes[(first+i)%nodeCount]
		f.waitOK(node, "/status")
		browsers := node.Status().Browsers
		if len(browsers) == 0 {
			continue
		}
		if browser := browsers[choice%len(browsers)]; f.watch(node)[browser.PID] != "" {
			return browser.PID, place{node, browser.ID}
		}
	}
	return 0, place{}
}

// endChrome kills a Chrome, or stops it for its node to kill. The incident lasts as long as the process.
func (f *fleet) endChrome(random *rand.Rand, signal syscall.Signal) bool {
	pid, where := f.pickChrome(random)
	if pid == 0 {
		return false
	}
	end := f.begin(where, chromeEndings, chromeRefusals)
	sent := syscall.Kill(pid, signal) == nil
	go func() {
		defer end()
		for syscall.Kill(pid, 0) == nil && f.t.Context().Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
	}()
	return sent
}

// pauseChrome is no incident: it must cost no session.
func (f *fleet) pauseChrome(random *rand.Rand) bool {
	pid, _ := f.pickChrome(random)
	if pid == 0 || syscall.Kill(pid, syscall.SIGSTOP) != nil {
		return false
	}
	time.Sleep(upTo(random, 2*time.Second))
	for _, node := range f.nodes {
		if f.watch(node)[pid] != "" {
			_ = syscall.Kill(pid, syscall.SIGCONT) // Its node may have killed it since it was listed.
		}
	}
	return true
}

func (f *fleet) replaceNode(random *rand.Rand, signal syscall.Signal) bool {
	index := random.IntN(nodeCount)
	node := f.nodes[index]
	browsers := f.watch(node)
	defer f.begin(place{node: node}, goneEndings, nodeRefusals)()
	node.Signal(signal)
	if code := node.Wait(); signal == syscall.SIGTERM && code != 0 {
		f.t.Errorf("a drained node exited with code %d", code)
	}
	time.Sleep(upTo(random, lease))
	f.start(index)
	browsers.WaitGone(f.t)
	return true
}

func (f *fleet) pauseNode(random *rand.Rand, length time.Duration) bool {
	node := f.nodes[random.IntN(nodeCount)]
	defer f.begin(place{node: node}, pauseEndings, nodeRefusals)()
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
	defer f.begin(place{}, redisEndings, redisRefusals)()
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
	defer f.begin(place{}, redisEndings, redisRefusals)()
	signal(syscall.SIGSTOP)
	time.Sleep(upTo(random, lease+lease/2))
	signal(syscall.SIGCONT)
	f.waitReady()
	return true
}
