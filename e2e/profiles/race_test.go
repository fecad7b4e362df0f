package profiles

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// doorman stands in for Chrome, and for a reservation's command. Each holder of a profile's folder notes its process
// id on the way in, then reports any earlier holder that is still alive.
const doorman = `#!/bin/sh
for arg; do case $arg in --user-data-dir=*/profiles/*)
	echo $$ >> %[1]q/holders
	for pid in $(cat %[1]q/holders); do
		case $pid:$(ps -o stat= -p $pid) in $$:*|*:|*:*Z*) ;; *) echo "$$ came in while $pid had the folder" >> %[1]q/overlaps;; esac
	done
esac; done
[ "$1" = hold ] && exec sleep "$2"
exec %[2]q "$@"
`

func TestTwoChromesNeverHoldOneFolder(t *testing.T) {
	t.Parallel()
	notes, data := t.TempDir(), t.TempDir()
	chrome := filepath.Join(notes, "chrome")
	if err := os.WriteFile(chrome, fmt.Appendf(nil, doorman, notes, harness.HeadlessShell(t)), 0o700); err != nil {
		t.Fatal(err)
	}
	// Two nodes of a fleet and one outside it have the same data folder.
	site, redis := startShop(t), testenv.StartRedis(t)
	flags := []string{"--chrome=" + chrome, "--data-dir=" + data, "--idle-profile-ttl=0"}
	var nodes []*harness.Node
	for _, fleet := range []string{redis.URL(), redis.URL(), ""} {
		nodes = append(nodes, startNode(t, append(flags, "--redis="+fleet)...))
	}
	site.visit(t, nodes[0].URL("profile=shop"), "/in")
	waitState(t, nodes[0], "shop", "closed", 0)

	// All who wait on one side are refused together while the other side has the folder, so they ask until they get it.
	var killed atomic.Int32
	var victims sync.Map
	acts := []func(node *harness.Node, patience time.Duration){
		func(node *harness.Node, _ time.Duration) {
			harness.Eventually(t, func() error {
				conn, err := harness.Dial(t, node.URL("profile=shop"))
				if err == nil {
					// Its Chrome may be killed, so this waits for no load.
					_ = conn.Call("", "Target.createTarget", harness.Params{"url": "about:blank"}, nil)
					conn.Close()
				} else if !strings.Contains(err.Error(), "profile_busy") && !strings.Contains(err.Error(), "browser_unavailable") {
					t.Error(err)
				}
				return err
			})
		},
		func(node *harness.Node, patience time.Duration) {
			harness.Eventually(t, func() error {
				holder := command(t, node, "reserve", "shop", "--", chrome, "hold", fmt.Sprint(patience.Seconds()/2), "--user-data-dir={dir}")
				if holder.Wait() == 0 {
					return nil
				}
				if !strings.Contains(holder.Stderr(), "in use outside this node") {
					t.Error(holder.Stderr())
				}
				return errors.New(holder.Stderr())
			})
		},
		giveUpConnecting,
		giveUpReserving,
		func(node *harness.Node, _ time.Duration) {
			harness.Eventually(t, func() error {
				conn, err := harness.Dial(t, node.URL("profile=shop"))
				if err != nil {
					return err
				}
				defer conn.Close()
				for _, node := range nodes {
					browser, found := browserOf(t, node, "shop")
					if _, again := victims.LoadOrStore(browser.PID, nil); found && !again && syscall.Kill(-browser.PID, syscall.SIGKILL) == nil {
						killed.Add(1)
					}
				}
				return nil
			})
		},
	}
	var racers sync.WaitGroup
	for i := range 50 {
		racers.Go(func() {
			time.Sleep(rand.N(4 * time.Second))
			acts[i%len(acts)](nodes[i%len(nodes)], rand.N(200*time.Millisecond))
		})
	}
	racers.Wait()

	holders, _ := os.ReadFile(filepath.Join(notes, "holders"))
	t.Logf("%d kills, %d holders of the folder", killed.Load(), len(strings.Fields(string(holders))))
	if overlaps, err := os.ReadFile(filepath.Join(notes, "overlaps")); err == nil {
		t.Errorf("%s", overlaps)
	}
	if killed.Load() == 0 {
		t.Error("no holder was killed")
	}
	for _, node := range nodes {
		waitState(t, node, "shop", "closed", 0)
	}
	site.expect(t, nodes[1].URL("profile=shop"), loggedIn)
}

func giveUpConnecting(node *harness.Node, patience time.Duration) {
	dialer := websocket.Dialer{HandshakeTimeout: patience + time.Millisecond}
	if socket, response, err := dialer.Dial(node.URL("profile=shop"), nil); err == nil {
		_, _ = response.Body.Close(), socket.Close()
	}
}

func giveUpReserving(node *harness.Node, patience time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if response, err := http.DefaultClient.Do(node.Request(http.MethodPost, "/profiles/shop/reservation", nil).WithContext(ctx)); err == nil {
		<-ctx.Done()
		_ = response.Body.Close()
	}
}
