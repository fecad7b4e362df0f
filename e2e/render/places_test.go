package render

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestRenderRunsOnAnotherNodeInFullChrome(t *testing.T) {
	redis := "--redis=" + testenv.StartRedis(t).URL()
	f := start(t, redis, "--capacity=0")
	harness.StartNode(t, redis, "--warm-pages=0", "--chrome="+harness.FullChrome(t))

	// A frame of another site runs in another process, and must not be taken for a request that never ends.
	frame := strings.Replace(f.page("/frame", "framed"), "127.0.0.1", "localhost", 1)
	got := f.must("/content", body{"url": f.page("/framing", fmt.Sprintf(clock, 4900, "")+`<iframe src="`+frame+`"></iframe>`), "format": "text"})
	f.equal(strings.TrimSpace(got.Body), "framed")
	f.equal(f.site.Hits("/frame"), 1)
	f.equal(got.Header.Get("X-Response-IP"), "127.0.0.1")
	f.equal(f.image(f.must("/screenshot", body{"html": tall, "selector": ".red"}).Body, "png", 120, 80)(0, 0), red)
}

func TestRenderTakesASessionsOptions(t *testing.T) {
	f := start(t)
	f.site.HandleFunc("/me", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "cookie: ", r.Header.Get("Cookie")) })
	for _, query := range []string{"?profile=work", "?cookies=team"} {
		f.must("/content"+query, body{"url": f.site.URL + "/login"})
		f.node.WaitCounts(harness.Counts{})
		f.contains(f.must("/content"+query, body{"url": f.site.URL + "/me"}).Body, "cookie: user=a")
	}
	f.lacks(f.must("/content?mode=dedicated", body{"url": f.site.URL + "/me"}).Body, "user=a")
}
