package render

import (
	"errors"
	"fmt"
	"image/png"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestWarmPageRendersAsAColdOne(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, testWarmPageRendersAsAColdOne)
}

func testWarmPageRendersAsAColdOne(t *testing.T, chrome string) {
	site := harness.StartSite(t)
	warm := fixture{t, harness.StartNode(t, "--chrome="+chrome), site}
	cold := fixture{t, harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0"), site}
	page := cold.page("/warm/", `<meta name="viewport" content="width=device-width"><body><script>document.body.append([
			innerWidth, innerHeight, screen.width, devicePixelRatio, navigator.maxTouchPoints, navigator.userAgent, navigator.languages,
			(1234.5).toLocaleString(), new Date(0).getHours(), history.length, document.visibilityState].join(" "))</script>`)
	size := func(shot harness.Response) [2]int {
		image, err := png.DecodeConfig(strings.NewReader(shot.Body))
		if err != nil {
			t.Fatal(err)
		}
		return [2]int{image.Width, image.Height}
	}
	for _, fields := range []body{
		{},
		{"device": "iPhone 15"},
		{"viewport": body{"width": 500, "height": 400, "deviceScaleFactor": 2}, "locale": "de-DE", "timezone": "Asia/Tokyo"},
	} {
		// Only the blank page knows whether it is older than the request.
		render := func(f fixture, route string) harness.Response {
			fields["html"] = fmt.Sprintf(`<script>location.replace("%s" + (performance.timeOrigin < %d))</script>`, page, time.Now().UnixMilli())
			return f.must(route, fields)
		}
		warmly := func(route string) (got harness.Response) {
			harness.Eventually(t, func() error {
				before := site.Hits("/warm/true")
				if got = render(warm, route); site.Hits("/warm/true") == before {
					return errors.New("no page was older than its request")
				}
				return nil
			})
			return got
		}
		fields["timings"], fields["waitForFunction"] = true, body{"fn": `() => location.pathname.startsWith("/warm/") && document.readyState == "complete"`}
		shot := warmly("/screenshot")
		warm.equal(size(shot), size(render(cold, "/screenshot")))
		warm.contains(shot.Header.Get("Server-Timing"), "first-byte;dur=", "dom-content-loaded;dur=", " load;dur=")
		warm.equal(warmly("/content").Body, render(cold, "/content").Body)
	}
}
