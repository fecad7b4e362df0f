package pool

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

func TestProtocolIsFetchedOnceAndAFailureIsRetriedLater(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		r.setFault(func(*fakeChrome, fakeCommand) bool { return false })
		for range 3 {
			if _, err := r.Protocol(t.Context()); err == nil {
				t.Error("no error")
			}
		}
		r.setFault(nil)
		pass(protocolPause)
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() {
				time.Sleep(time.Duration(i) * fakeLaunchTime / 3)
				if text, err := r.Protocol(t.Context()); string(text) != "fetch 2" {
					t.Errorf("got %q, %v", text, err)
				}
			})
		}
		callers.Wait()
	})
}

func TestEnumsAreThoseOfTheChromeThatRuns(t *testing.T) {
	// It has a kind of vision that the built-in description lacks, and lacks one that that has.
	const description = `{"domains":[{"domain":"Emulation","commands":[
		{"name":"setEmulatedVisionDeficiency","parameters":[{"name":"type","type":"string","enum":["none","xRay"]}]}]}]}`
	var builtIn struct{ Chrome string }
	text, err := os.ReadFile("../cdp/protocol.json")
	must(t, errors.Join(err, json.Unmarshal(text, &builtIn)))

	for name, c := range map[string]struct {
		major, description string
		taken, refused     string
		fetches            int
	}{
		"another version":         {"9999", description, "xRay", "protanopia", 1},
		"the built-in version":    {builtIn.Chrome, description, "protanopia", "xRay", 0},
		"an unusable description": {"9999", "<html>", "protanopia", "xRay", 1},
	} {
		t.Run(name, func(t *testing.T) {
			source := &fakeSource{product: "Chrome/" + c.major + ".0.1.2", description: c.description}
			withRigOn(t, source, Config{PagesPerBrowser: 1}, func(t *testing.T, r rig) {
				exclusive := shared(1)
				exclusive.Mode = cdp.Exclusive
				leases := []*Lease{r.acquire(shared(1), "b1"), r.acquire(shared(1), "b2"), r.acquire(exclusive, "b3")}
				pass(fakeLaunchTime) // which a fetch takes
				for _, l := range leases {
					conn, err := l.Session().ConnectPage(t.Context(), "")
					must(t, err)
					if refusal := emulateVision(t, conn, c.taken); refusal != "" {
						t.Errorf("%s refused %s: %s", l.Browser(), c.taken, refusal)
					}
					if refusal := emulateVision(t, conn, c.refused); !strings.Contains(refusal, "type must be one of") {
						t.Errorf("%s answered %s with %q, want a refusal", l.Browser(), c.refused, refusal)
					}
				}
			})
			if source.fetches != c.fetches {
				t.Errorf("the description was fetched %d times, want %d", source.fetches, c.fetches)
			}
		})
	}
}

// emulateVision returns the message of the reply's error, if it has one.
func emulateVision(t *testing.T, conn *cdp.Conn, kind string) string {
	t.Helper()
	must(t, conn.Send(t.Context(), fmt.Appendf(nil, `{"id":1,"method":"Emulation.setEmulatedVisionDeficiency","params":{"type":%q}}`, kind)))
	messages, err := conn.Receive(t.Context())
	must(t, err)
	var reply struct{ Error struct{ Message string } }
	must(t, json.Unmarshal(messages[0], &reply))
	return reply.Error.Message
}
