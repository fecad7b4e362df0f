package jobs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// finds checks that a list has just the things at these paths, and counts as many.
func (c client) finds(list string, want ...string) {
	c.t.Helper()
	var counted struct{ Counts struct{ Matching int } }
	body := c.file(list + "&count=true").Body
	err := json.Unmarshal([]byte(body), &counted)
	a := decode(c.t, body)
	same := slices.EqualFunc(slices.Concat(a.Jobs, a.Watches, a.Runs), want, func(got answer, want string) bool { return got.ID == path.Base(want) })
	if err != nil || !same || counted.Counts.Matching != len(want) {
		c.t.Errorf("%s is %s, want %q", list, body, want)
	}
}

func (c client) prints(args ...string) string {
	c.t.Helper()
	p := harness.Start(c.t, exec.Command(harness.Binary(c.t), append(args, "--url="+c.node.Addr)...))
	p.Finish()
	return p.Stdout()
}

func TestListsAreSearchedFilteredAndCounted(t *testing.T) {
	t.Parallel()
	for name, store := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, gone, c := startSite(t), nowhere(t), start(t, store(t)...)
			partly := c.submit(object{"urls": []string{site.page(1), gone + "/Second"}})
			script := "/jobs/" + c.call(http.StatusAccepted, http.MethodPost, "/jobs?label=build:812", object{
				"yaml": "name: Nightly Login\nsteps:\n- action: goto\n  url: " + strings.Replace(site.page("door"), "//", "//ann:hunter2@", 1),
			}).ID
			site.sell("<p>Price: 10</p>")
			mixed := c.watch(object{"name": "Größe", "urls": []string{site.URL + "/shop", gone + "/Other"}, "paused": true})
			idle := c.watch(object{"url": site.page(2), "startAt": "2150-01-01T00:00"})
			first := c.run(mixed, "failed", 0)
			site.sell("<p>Price: 12</p>")
			second := c.run(mixed, "changed", 0)
			c.ends(partly, "done")
			c.ends(script, "done")

			for _, words := range []string{"login+NIGHTLY", "page/door", "build:812", path.Base(script)} {
				c.finds("/jobs?search="+words, script)
			}
			c.finds("/jobs?search=hunter2")
			c.finds("/jobs?search=second&state=partly_failed", partly)
			c.finds("/jobs?state=done", script, partly)
			c.finds("/jobs?state=succeeded", script)
			c.finds("/jobs?state=with_failures", partly)
			c.finds("/watches?search=GR%C3%96%C3%9Fe+other&state=changed", mixed)
			c.finds("/watches?state=failed", mixed)
			c.finds("/watches?state=paused", mixed)
			c.finds("/watches?state=new", idle)
			c.finds(mixed+"/runs?state=failed", second, first)
			c.finds(mixed+"/runs?state=changed", second)
			if plain := c.file("/jobs").Body; strings.Contains(plain, "counts") {
				t.Errorf("a plain list is %s", plain)
			}
			for _, bad := range []string{"/jobs?state=paused", "/watches?state=done", "/jobs?state=done&state=failed", "/jobs?count=some", partly + "?state=gone"} {
				expectIn(t, c.call(http.StatusBadRequest, http.MethodGet, bad, nil).Error.Message, "must be")
			}

			id := path.Base(partly)
			expectIn(t, c.prints("job", "list", "--state=with_failures"), id+"  partly_failed")
			expectIn(t, c.prints("job", "list", "--search=nightly"), "Nightly Login")
			expectIn(t, c.prints("job", "show", id, "--state=failed"), "ERROR\n2     failed")
			expectIn(t, c.prints("job", "cancel", id), "had already ended", "1 of 2, 1 failed")
			expectIn(t, c.prints("job", "cancel", path.Base(c.submit(object{"url": site.URL + "/slow"}))), "stopped")
			expectIn(t, c.prints("watch", "list", "--state=failed"), "changed,failed")
		})
	}
}

func TestTheDashboardFindsOneAmongHundredsAndHidesNoFailure(t *testing.T) {
	t.Parallel()
	site, gone, c := startSite(t), nowhere(t), start(t, "--max-jobs=2")
	tall := `<body style="margin:0"><div style="height:8900px;background:linear-gradient(#def,#48c)"><h1>Top</h1></div><div style="height:100px;background:#f00"></div>`
	shot := func(html string, options object) object {
		return object{"format": "screenshot", "html": html, "viewport": object{"width": 600, "height": 400}, "options": options}
	}
	ids := map[string]string{
		"partly": c.submit(object{"format": "screenshot", "urls": []string{gone + "/a", site.page(1), gone + "/b", gone + "/c"}}),
		"tall":   c.submit(shot(tall, object{"fullPage": true})),
		"jpeg":   c.submit(shot("<h1>A JPEG</h1>", object{"type": "jpeg"})),
		"webp":   c.submit(shot("<h1>A WebP</h1>", object{"type": "webp", "encoding": "base64"})),
		"script": c.submit(object{"name": "Nightly login", "steps": []object{
			{"action": "goto", "url": site.page(2)}, {"action": "save_screenshot"}, {"action": "save_screenshot", "output_id": "receipt"},
		}}),
	}
	for _, job := range ids {
		c.ends(job, "done")
	}

	site.sell("<p>Price: 10</p>")
	ids["recovered"] = c.watch(site.shopWatch(object{"name": "Recovered", "format": "none"}))
	ids["mixed"] = c.watch(object{"name": "Mixed", "urls": []string{site.URL + "/shop", gone}, "paused": true, "format": "none"})
	c.run(ids["recovered"], "baseline", 0)
	c.run(ids["mixed"], "failed", 0)
	site.shop.Store(nil)
	c.run(ids["recovered"], "failed", 0)
	site.sell("<p>Price: 10</p>")
	c.run(ids["recovered"], "unchanged", 0)
	site.sell(strings.Repeat("<p>One more line</p>", 1200) + "<p>The last line</p>")
	c.run(ids["mixed"], "changed", 0)

	var last string
	for i := range 300 {
		last = c.submit(object{"action": "ping"})
		c.watch(object{"name": fmt.Sprintf("Shop %03d", i), "url": site.page(i), "paused": true})
	}
	c.ends(last, "done")
	urls := make([]string, 250)
	for i := range urls {
		urls[i] = fmt.Sprint(site.URL, "/slow?", i)
	}
	ids["long"] = c.submit(object{"urls": urls})
	c.send(http.StatusOK, http.MethodPost, ids["long"]+"/cancel", nil)

	encoded, _ := json.Marshal(ids)
	runDashboard(t, "dashboard-lists.mjs", site, c, string(encoded), *screenshots)
}

func TestTheDashboardSpendsLittleOnLargePicturesAndSearches(t *testing.T) {
	t.Parallel()
	site, c := startSite(t), start(t)
	wide := c.submit(object{"format": "screenshot", "html": `<body style="background:#f00">`, "viewport": object{"width": 4096, "height": 400}})
	c.ends(wide, "done")
	c.send(http.StatusOK, http.MethodPost, c.submit(object{"urls": slices.Repeat([]string{site.URL + "/slow"}, 2100)})+"/cancel", nil)
	runDashboard(t, "dashboard-costs.mjs", site, c, wide)
}

// runDashboard runs a script in a Chrome of its own, for as long as it prints a line now and then.
func runDashboard(t *testing.T, name string, site *site, c client, args ...string) {
	t.Helper()
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	script := harness.Start(t, harness.Script(name, append([]string{viewer, site.URL, "http://" + c.node.Addr}, args...)...))
	for line := ""; line != "done"; {
		line = script.ReadLine()
	}
	script.Finish()
}
