package e2e

import (
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAClientWhoseMachineVanishesIsFound(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--dead-peer-timeout=2s", "--ping-interval=500ms")
	quiet, vanishing := harness.Connect(t, node.URL()), harness.Connect(t, node.URL())

	// A filter on the client's own socket drops all that arrives, so nothing is acknowledged or reset.
	raw, err := vanishing.Socket().NetConn().(syscall.Conn).SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	var refused error
	err = raw.Control(func(fd uintptr) {
		refused = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	})
	if err != nil || refused != nil {
		t.Fatal(err, refused)
	}
	awaitEndingCounted(t, node, "client_lost")
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	quiet.Must("", "Browser.getVersion", nil, nil)
}
