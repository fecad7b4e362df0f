package records

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var filmedSessions = flag.Int("filmed-sessions", 12, "how many sessions TestFilmingNeverHarmsANeighbour runs on each Chrome")

func TestFilmingChangesNothingThatAClientOrPageObserves(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		s := startStudio(t, "--chrome="+chrome)
		plain := harness.Connect(t, s.node.URL())
		want := s.observe(plain)
		plain.Close()

		conn, id := s.connect()
		if diff := cmp.Diff(want, s.observe(conn)); diff != "" {
			t.Errorf("without video, and with it:\n%s", diff)
		}
		conn.Close()
		if record := s.node.WaitRecord(id); strings.Contains(want[0], "hidden") {
			s.expectEnd(record, 2, "lime", "page 1 stands still while the page is in the background")
		} else {
			s.expectEnd(record, 2, "lime")
		}
	})
}

// observe uses two pages, of which full Chromium hides the first.
func (s *studio) observe(conn *harness.Conn) (seen []string) {
	const state = `JSON.stringify([document.visibilityState, document.hasFocus(), innerWidth, innerHeight, outerWidth, outerHeight, devicePixelRatio, navigator.onLine, heard])`
	open := func(colour string) *harness.Page {
		page := conn.NewPage(s.page(colour))
		page.Eval(drawn + `.then(() => {
			window.heard = [];
			document.onvisibilitychange = () => heard.push(document.visibilityState);
		})`)
		return page
	}
	back := open("red")
	paint(back, "blue")
	conn.Must(back.SessionID, "Page.enable", nil, nil)
	back.Eval("onbeforeunload = (event) => event.preventDefault()")
	conn.Must(back.SessionID, "Page.close", nil, nil)
	conn.WaitEvent("Page.javascriptDialogOpening")
	conn.Must(back.SessionID, "Page.handleJavaScriptDialog", harness.Params{"accept": false}, nil)

	conn.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
	front := open("red")
	conn.Must(front.SessionID, "Network.enable", nil, nil)
	conn.Must(front.SessionID, "Network.emulateNetworkConditions", harness.Params{"offline": true, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}, nil)
	conn.Must(front.SessionID, "Emulation.setDeviceMetricsOverride", harness.Params{"width": 1500, "height": 700, "deviceScaleFactor": 1, "mobile": false}, nil)
	paint(front, "lime")
	frames := back.Eval(`new Promise((resolve) => {
		requestAnimationFrame(() => requestAnimationFrame(() => resolve("it has frames")));
		if (document.hidden) setTimeout(resolve, 1200, "it has no frames");
	})`)
	seen = append(seen, back.Eval(state), frames)

	for _, params := range []harness.Params{nil, {"captureBeyondViewport": true}} {
		var shot struct{ Data string }
		conn.Must(front.SessionID, "Page.captureScreenshot", params, &shot)
		seen = append(seen, shot.Data)
	}
	seen = append(seen, fmt.Sprint(len(conn.Events("Page.screencastFrame")), len(conn.Events("Page.screencastVisibilityChanged"))))
	conn.Must(front.SessionID, "Page.startScreencast", harness.Params{"format": "png", "maxWidth": 300}, nil)
	seen = append(seen, harness.Decode[struct{ Data string }](s.t, string(conn.WaitEvent("Page.screencastFrame").Params)).Data)
	conn.Must(front.SessionID, "Page.stopScreencast", nil, nil)
	seen = append(seen, front.Eval(state))

	var recording struct{ Stream, Data string }
	conn.Must(front.SessionID, "Page.startScreenRecording", harness.Params{"maxWidth": 200, "maxHeight": 200}, nil)
	conn.Must(front.SessionID, "Page.stopScreenRecording", nil, &recording)
	conn.Must(front.SessionID, "IO.read", harness.Params{"handle": recording.Stream, "size": 12}, &recording)
	seen = append(seen, recording.Data)

	for _, method := range []string{"Target.targetCreated", "Target.attachedToTarget", "Target.detachedFromTarget", "Target.targetDestroyed", "Page.javascriptDialogOpening"} {
		seen = append(seen, fmt.Sprint(method, len(conn.Events(method))))
	}
	return seen
}

func TestFilmingNeverHarmsANeighbour(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := harness.StartSite(t), harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1", "--max-sessions=5", "--max-pages=40", "--pages-per-browser=40")
		neighbour := harness.Connect(t, node.URL()).NewPage(site.URL)
		const clients = 3
		var running sync.WaitGroup
		for client := range clients {
			running.Go(func() {
				for i := client; i < *filmedSessions; i += clients {
					if err := endAbruptly(t, node.URL("record="+[]string{"video", "video,on-failure"}[i/len(abruptEnds)%2]), site.URL, i); err != nil {
						t.Errorf("session %d: %v", i, err)
						return
					}
				}
			})
		}
		running.Wait()
		neighbour.ExpectTitle(harness.SiteTitle)
	})
}

// abruptEnds are what a client sends last. PAGE, TARGET and ELSEWHERE stand for its target session, its page and another site.
var abruptEnds = [][]string{
	{},
	{`"method":"Page.crash","sessionId":"PAGE"`},
	{`"method":"Target.closeTarget","params":{"targetId":"TARGET"}`},
	{`"method":"Page.navigate","params":{"url":"ELSEWHERE"},"sessionId":"PAGE"`, `"method":"Page.close","sessionId":"PAGE"`},
	{`"method":"Page.enable","sessionId":"PAGE"`, `"method":"Runtime.evaluate","params":{"expression":"alert()"},"sessionId":"PAGE"`},
	{`"method":"Page.captureScreenshot","params":{"captureBeyondViewport":true},"sessionId":"PAGE"`, `"method":"Browser.close"`},
}

// endAbruptly has a moving page open popups that close themselves, and leaves while they do.
func endAbruptly(t *testing.T, address, site string, seed int) error {
	conn, err := harness.Dial(t, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	page, err := conn.TryNewPage(site)
	if err != nil {
		return err
	}
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	if _, err = page.TryEval(fmt.Sprintf(`
		document.body.animate({ opacity: [0, 1] }, { duration: 300, iterations: Infinity });
		open("", "", "popup").close();
		for (const wait of [0, %d]) open("", "", "popup")?.eval("document.bgColor = 'red'; setTimeout(close, " + wait + ")");`, random.IntN(300))); err != nil {
		return err
	}
	names := strings.NewReplacer("PAGE", page.SessionID, "TARGET", page.TargetID, "ELSEWHERE", strings.Replace(site, "127.0.0.1", "localhost", 1))
	for i, command := range abruptEnds[seed%len(abruptEnds)] {
		if err := conn.Send(fmt.Appendf(nil, `{"id":%d,%s}`, 900000+i, names.Replace(command))); err != nil {
			return err
		}
	}
	time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
	return nil
}
