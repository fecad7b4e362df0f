package extensions

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/limiter"
)

func TestWaiterFollowsTheRoomAmongNodesWithItsExtension(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p placer
		nodes := []limiter.NodeStatus{{Name: "a", Sessions: 1, Capacity: 2}, {Name: "b", Sessions: 1, Capacity: 4}, {Name: "c", Capacity: 4, Paused: true}}
		expect := func(want, why string) {
			t.Helper()
			if got := p.choose(nodes); got != want {
				t.Fatalf("it waits for %s, want %s: %s", got, want, why)
			}
		}
		expect("b", "the emptiest that is not paused")
		expect("b", "its patience lasts")
		time.Sleep(patience)
		expect("a", "b has not served it")
		nodes[0].Sessions = 2
		expect("b", "a is full")
		nodes[1].Sessions = 4
		time.Sleep(patience)
		expect("b", "none has room")
		nodes = nodes[:1]
		expect("a", "b has left")
	})
}
