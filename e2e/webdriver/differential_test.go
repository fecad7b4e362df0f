package webdriver

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image/png"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A scenario is one run of commands on one server. Each observation is also checked
// against the right one, so that two runs cannot agree on a failure.
type scenario struct {
	*rawSession
	site, home, otherSite string
	untrusted             string // a site with a self-signed certificate
	seen                  []string
}

// Not parallel: it runs two Chromes and their neighbours.
func TestWebDriverAndBiDiObserveWhatTheyWouldOnChromedriversOwnChrome(t *testing.T) {
	// The headless shell keeps all of a page's frames in one process unless it is told otherwise.
	const isolateSites = "--site-per-process"
	for name, chrome := range map[string]string{"shell": harness.HeadlessShell(t), "full": harness.FullChrome(t)} {
		t.Run(name, func(t *testing.T) {
			site := startScenarioSite(t)
			untrusted := httptest.NewUnstartedServer(site)
			untrusted.Config.ErrorLog = log.New(io.Discard, "", 0) // Refused handshakes are expected.
			untrusted.StartTLS()
			defer untrusted.Close()
			observe := func(t *testing.T, server, options string) (seen []string) {
				for _, part := range []struct {
					name, capabilities string
					play               func(*scenario)
				}{
					{"classic", `"goog:loggingPrefs":{"browser":"ALL","performance":"ALL"}`, (*scenario).classic},
					{"bidi", `"webSocketUrl":true,"unhandledPromptBehavior":"ignore"`, (*scenario).bidirectional},
				} {
					t.Run(part.name, func(t *testing.T) {
						s := &scenario{rawSession: openRaw(t, server, part.capabilities+options), site: site.URL, untrusted: untrusted.URL, home: site.URL + "/differential/"}
						s.otherSite = strings.Replace(site.URL, "127.0.0.1", "localhost", 1)
						defer func() { seen = append(seen, s.seen...) }()
						part.play(s)
					})
				}
				return seen
			}
			var own, pooled []string
			t.Run("own", func(t *testing.T) {
				// These flags give pages the look that they have in the pool.
				own = observe(t, startOwnDriver(t), fmt.Sprintf(`,"goog:chromeOptions":{"binary":%q,"args":["--headless","--no-sandbox",
					"--disable-dev-shm-usage","--hide-scrollbars","--force-color-profile=srgb",%q]}`, harness.BareChrome(t, chrome), isolateSites))
			})
			t.Run("pooled", func(t *testing.T) {
				node := harness.StartNode(t, "--chrome="+chrome, "--chrome-arg="+isolateSites, "--allow-host-files", "--max-browsers=1", "--max-sessions=8", "--max-pages=40")
				neighbours := harness.Start(t, harness.Script("compare-neighbours.mjs", node.URL(), site.URL, "", t.TempDir()))
				neighbours.ExpectLine("busy")
				pooled = observe(t, "http://"+node.Addr, "")
				neighbours.Finish()
			})
			if difference := cmp.Diff(own, pooled); difference != "" {
				t.Errorf("observations differ (-own +pooled):\n%s", difference)
			}
		})
	}
}

func startScenarioSite(t *testing.T) *harness.Site {
	site := harness.StartSite(t)
	site.Handle("/compare/", http.FileServerFS(os.DirFS("../testdata")))
	site.Handle("/differential/", http.FileServerFS(os.DirFS("testdata")))
	site.HandleFunc("/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	site.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "echo ", r.Header.Get("X-Added")) })
	site.HandleFunc("/private", func(w http.ResponseWriter, r *http.Request) {
		user, _, ok := r.BasicAuth()
		if !ok {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "hello ", user)
	})
	return site
}

// startOwnDriver returns the URL of a chromedriver that has nothing to do with a node.
func startOwnDriver(t *testing.T) string {
	cmd := exec.Command("chromedriver", "--port=0")
	cmd.Dir, cmd.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	driver := harness.Start(t, cmd)
	t.Cleanup(func() { _ = syscall.Kill(-driver.PID(), syscall.SIGKILL) })
	var match []string
	harness.Eventually(t, func() error {
		if match = regexp.MustCompile(`successfully on port (\d+)\.`).FindStringSubmatch(driver.Stdout()); match == nil {
			return errors.New("chromedriver is not listening")
		}
		return nil
	})
	return "http://127.0.0.1:" + match[1]
}

// passing matches what differs between any two runs: ids, times and stack traces.
var passing = regexp.MustCompile(`[0-9A-F]{32}(?:\.e\.\d+)?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|-?\d{10,}(?:\.-?\d+)*|"stacktrace":"[^"]*"|renderer: -?[\d.]+`)

// see records an answer, which must hold want.
func (s *scenario) see(want string, answer rawAnswer) rawAnswer {
	s.t.Helper()
	var value any
	if err := json.Unmarshal(answer.Value, &value); err != nil {
		s.t.Fatalf("%v in %s, where %s was wanted", err, answer, want)
	}
	var sorted strings.Builder
	encoder := json.NewEncoder(&sorted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	got := passing.ReplaceAllString(fmt.Sprint(answer.Status, " ", sorted.String()), "*")
	if !strings.Contains(got, want) {
		s.t.Errorf("got %.1500swant %s", got, want)
	}
	s.seen = append(s.seen, got)
	return answer
}

// note is see for something that the test has worked out.
func (s *scenario) note(want string, got ...any) {
	s.t.Helper()
	s.see(want, rawAnswer{http.StatusOK, fmt.Appendf(nil, "%q", fmt.Sprintln(got...))})
}

// until is see for a state that comes some time after its cause.
func (s *scenario) until(want string, ask func() rawAnswer) (answer rawAnswer) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if answer = ask(); !strings.Contains(passing.ReplaceAllString(answer.String(), "*"), want) {
			return fmt.Errorf("got %.600s, want %s", answer, want)
		}
		return nil
	})
	return s.see(want, answer)
}

// notePicture records a PNG's size and the colour of its middle.
func (s *scenario) notePicture(want, encoded string) {
	s.t.Helper()
	picture, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	if err != nil {
		s.t.Fatal(err)
	}
	size := picture.Bounds().Size()
	r, g, b, _ := picture.At(size.X/2, size.Y/2).RGBA()
	s.note(want, size, r>>8, g>>8, b>>8)
}

// notePDF records a PDF's count of pages and their size.
func (s *scenario) notePDF(want, encoded string) {
	s.t.Helper()
	pdf, _ := base64.StdEncoding.DecodeString(encoded)
	s.note(want, bytes.Count(pdf, []byte("/Type /Page\n")), string(regexp.MustCompile(`/MediaBox \[.*?\]`).Find(pdf)))
}
