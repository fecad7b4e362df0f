// Package profiles tests logins that last: lasting profiles, their reservations and their homes in a fleet.
package profiles

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.MainWithRaceDetector(m) }

// startNode keeps full Chrome's own requests, which a profile's forward proxy would carry, on this machine.
// It keeps no shared Chrome, which few of these tests use.
func startNode(t testing.TB, flags ...string) *harness.Node {
	t.Helper()
	return harness.StartNode(t, append(flags, "--warm-pages=0", "--idle-pool-ttl=1ms", "--egress-deny=*.com,*.net,*.org,*.goog")...)
}

// A shop is a site on which one can log in, with a cookie that has no expiry and one that has.
type shop struct{ *harness.Site }

const (
	loggedIn  = "kept=1; visit=1|cart"
	loggedOut = "|"
)

func startShop(t testing.TB) shop {
	site := harness.StartSite(t)
	cookies := func(visitAge, keptAge int, script string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			http.SetCookie(w, &http.Cookie{Name: "visit", Value: "1", HttpOnly: true, MaxAge: visitAge})
			http.SetCookie(w, &http.Cookie{Name: "kept", Value: "1", MaxAge: keptAge})
			fmt.Fprintf(w, "<html><script>%s</script>", script)
		}
	}
	site.Handle("/in", cookies(0, 3600, `localStorage.item = "cart"`))
	site.Handle("/out", cookies(-1, -1, `localStorage.clear()`))
	site.HandleFunc("/who", func(w http.ResponseWriter, r *http.Request) {
		var sent []string
		for _, name := range []string{"kept", "visit"} {
			if cookie, err := r.Cookie(name); err == nil {
				sent = append(sent, cookie.String())
			}
		}
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprintf(w, `<html><body><script>document.body.append(%q + "|" + (localStorage.item ?? ""))</script>`, strings.Join(sent, "; "))
	})
	return shop{site}
}

// visit loads a path in a session of its own, and returns the page's text.
func (s shop) visit(t testing.TB, address, path string) string {
	t.Helper()
	conn := harness.Connect(t, address)
	defer conn.Close()
	return conn.NewPage(s.URL + path).Eval("document.body.innerText")
}

func (s shop) expect(t testing.TB, address, want string) {
	t.Helper()
	if got := s.visit(t, address, "/who"); got != want {
		t.Fatalf("the shop knows %q, want %q", got, want)
	}
}

type profileStatus struct {
	Name, State, Node string
	Sessions          int
}

func waitState(t testing.TB, node *harness.Node, name, state string, sessions int) (status profileStatus) {
	t.Helper()
	harness.Eventually(t, func() error {
		var list struct{ Profiles []profileStatus }
		answer := harness.Do(t, node.Request(http.MethodGet, "/profiles", nil)).Body
		_ = json.Unmarshal([]byte(answer), &list)
		for _, status = range list.Profiles {
			if status.Name == name && status.State == state && status.Sessions == sessions {
				return nil
			}
		}
		return fmt.Errorf("want %s %s with %d sessions: %s", name, state, sessions, answer)
	})
	return status
}

// browserOf finds the Chrome on a profile, if there is one.
func browserOf(t testing.TB, node *harness.Node, name string) (harness.BrowserStatus, bool) {
	t.Helper()
	var status struct {
		Browsers []struct {
			harness.BrowserStatus
			Profile, State string
		}
	}
	if err := json.Unmarshal([]byte(node.Get("/status")), &status); err != nil {
		t.Fatal(err)
	}
	for _, browser := range status.Browsers {
		if browser.Profile == name && browser.State != "closing" {
			return browser.BrowserStatus, true
		}
	}
	return harness.BrowserStatus{}, false
}

func mustBrowserOf(t testing.TB, node *harness.Node, name string) harness.BrowserStatus {
	t.Helper()
	browser, found := browserOf(t, node, name)
	if !found {
		t.Fatalf("no browser is on the profile %s", name)
	}
	return browser
}

func expectRefusal(t testing.TB, request *http.Request, status int, code string) {
	t.Helper()
	if got := harness.Do(t, request); got.Status != status || !strings.Contains(got.Body, `"`+code+`"`) {
		t.Fatalf("%s %s: %d %s, want %d %s", request.Method, request.URL.RequestURI(), got.Status, got.Body, status, code)
	}
}

// command starts "browserpool profile" on a machine with no display.
func command(t testing.TB, node *harness.Node, args ...string) *harness.Process {
	t.Helper()
	cmd := exec.Command(harness.Binary(t), append([]string{"profile"}, args...)...)
	cmd.Env = append(cmd.Environ(), "BROWSERPOOL_URL="+node.URL(), "DISPLAY=", "WAYLAND_DISPLAY=", "SSH_CONNECTION=elsewhere")
	return harness.Start(t, cmd)
}

// reserve asks for a reservation. Its command prints the folder, and lasts until its input ends.
func reserve(t testing.TB, node *harness.Node, name string) *harness.Process {
	t.Helper()
	return command(t, node, "reserve", name, "--", "sh", "-c", `echo "$BROWSERPOOL_PROFILE_DIR"; exec cat`)
}

// dialLater connects in the background. The function returned waits for that.
func dialLater(t testing.TB, address string) func() (*harness.Conn, error) {
	var conn *harness.Conn
	done := make(chan error, 1)
	go func() {
		var err error
		conn, err = harness.Dial(t, address)
		done <- err
	}()
	return func() (*harness.Conn, error) {
		err := <-done
		return conn, err
	}
}

func logged(node *harness.Node, message, key, value string) error {
	for _, record := range node.Logs(message) {
		if record.Text(key) == value {
			return nil
		}
	}
	return fmt.Errorf("the node has not logged %q with %s %s", message, key, value)
}
