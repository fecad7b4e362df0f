package records

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A studio is a node, a site with pages of one colour, and a page in a Chrome of its own that plays videos.
type studio struct {
	t      *testing.T
	node   *harness.Node
	site   *harness.Site
	player *harness.Page
}

// drawn waits until what a script has done is on the screen.
const drawn = `(async () => { for (let i = 0; i < 4; i++) await new Promise(requestAnimationFrame) })()`

func startStudio(t *testing.T, flags ...string) *studio {
	t.Helper()
	s := &studio{t: t, site: harness.StartSite(t), node: harness.StartNode(t, flags...)}
	s.site.HandleFunc("/colour/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<!doctype html><body bgcolor=%q>", r.PathValue("name"))
	})
	s.site.Handle("/records/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.node.Addr}))
	s.player = harness.Connect(t, harness.StartBareChrome(t, harness.HeadlessShell(t))).NewPage(s.site.URL)
	return s
}

// on is for a subtest. They take turns at the player.
func (s studio) on(t *testing.T) *studio {
	s.t = t
	return &s
}

func (s *studio) page(colour string) string { return s.site.URL + "/colour/" + colour }

func (s *studio) connect(options ...string) (conn *harness.Conn, record string) {
	s.t.Helper()
	conn = harness.Connect(s.t, s.node.URL(append(options, "record=video")...))
	return conn, conn.RecordID()
}

func paint(page *harness.Page, colour string) {
	page.Eval(fmt.Sprintf("document.bgColor = %q; %s", colour, drawn))
}

// play seeks to each second, or to the end for one beyond it, and returns what it sees there: a colour and a size.
// Then it lets the last of the video play.
const play = `async (url, seconds) => {
	const video = Object.assign(document.createElement("video"), { muted: true });
	const next = (event) => new Promise((resolve, reject) => {
		video.addEventListener(event, resolve, { once: true });
		video.onerror = () => reject(new Error(video.error.message));
	});
	const colours = { red: [255, 0, 0], lime: [0, 255, 0], blue: [0, 0, 255], white: [255, 255, 255] };
	// A seek is reported a moment before its frame can be had.
	const sought = async () => {
		for (let tries = 0; tries < 1000; tries++) {
			try {
				const frame = new VideoFrame(video), into = video.currentTime * 1e6 - frame.timestamp;
				if (into > -1000 && into < (frame.duration ?? Infinity) + 1000) return frame;
				frame.close();
			} catch {}
			await new Promise((resolve) => setTimeout(resolve, 20));
		}
		throw new Error("no frame is shown at second " + video.currentTime + " of " + video.duration);
	};
	video.src = url;
	await next("loadeddata");
	const seen = [];
	for (const second of seconds) {
		video.currentTime = Math.min(second, video.duration);
		await next("seeked");
		const frame = await sought(), canvas = new OffscreenCanvas(9, 9).getContext("2d");
		canvas.drawImage(frame, 0, 0, 9, 9);
		const pixel = canvas.getImageData(7, 7, 1, 1).data;
		const name = Object.keys(colours).find((name) => colours[name].every((part, i) => Math.abs(part - pixel[i]) < 12));
		seen.push((name ?? pixel) + " " + frame.displayWidth + "x" + frame.displayHeight);
		frame.close();
	}
	video.currentTime = Math.max(0, video.duration - 0.1);
	await Promise.all([next("ended"), video.play()]);
	return seen;
}`

// watch returns what a page's video shows at each moment, as in "red 800x600". Before the video's start, that is "nothing".
func (s *studio) watch(record harness.SessionRecord, page int, moments ...time.Time) []string {
	s.t.Helper()
	i := slices.IndexFunc(record.Files, func(f harness.RecordFile) bool { return f.Page == page })
	if i < 0 {
		return slices.Repeat([]string{"nothing"}, len(moments))
	}
	file := record.Files[i]
	if file.Name != fmt.Sprintf("page-%d.webm", page) || file.Type != "video/webm" {
		s.t.Errorf("page %d has the file %+v", page, file)
	}
	var seconds []string
	for _, at := range moments {
		seconds = append(seconds, fmt.Sprint(max(at.Sub(file.StartedAt).Seconds(), 0)))
	}
	text, err := s.player.TryEval(fmt.Sprintf("(%s)(%q, [%s])", play, "/records/"+record.ID+"/files/"+file.Name, strings.Join(seconds, ",")))
	if err != nil {
		s.t.Fatal(err)
	}
	seen := harness.Decode[[]string](s.t, text)
	for i, at := range moments {
		if at.Before(file.StartedAt) {
			seen[i] = "nothing"
		}
	}
	return seen
}

func (s *studio) lastColour(record harness.SessionRecord, page int) string {
	s.t.Helper()
	colour, _, _ := strings.Cut(s.watch(record, page, time.Now().Add(time.Hour))[0], " ")
	return colour
}

// expectEnd checks a page's last picture, and that the record has just one gap with each of gaps in it.
func (s *studio) expectEnd(record harness.SessionRecord, page int, colour string, gaps ...string) {
	s.t.Helper()
	if got := s.lastColour(record, page); got != colour {
		s.t.Errorf("the video of page %d ends on %s, want %s; the gaps are %q", page, got, colour, record.Gaps)
	}
	if !slices.EqualFunc(record.Gaps, gaps, strings.Contains) {
		s.t.Errorf("the gaps are %q, want %q", record.Gaps, gaps)
	}
}

// unhurried repeats a scene with ever longer pauses until it passes. Nothing tells a client that a picture has been taken.
func unhurried(t *testing.T, scene func(pause time.Duration) error) {
	t.Helper()
	pause := 400 * time.Millisecond
	harness.Eventually(t, func() error {
		err := scene(pause)
		if err != nil {
			t.Logf("with pauses of %v: %v", pause, err)
		}
		pause *= 2
		return err
	})
}
