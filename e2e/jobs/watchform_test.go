package jobs

import (
	"context"
	"encoding/json"
	"fmt"
	"image/jpeg"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestTheWatchFormInABrowser(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	site.sell(`<div id="offer" style="position: absolute; top: 0; right: 0; width: 200px">
		<div class="css-1x2y3z price" style="height: 40px">24.99</div><p>&lt;b>Three left&lt;/b></p></div>
		<div style="position: absolute; top: 0; right: 200px; width: 100px; height: 40px">Behind</div>
		<div id="consent" style="position: fixed; top: 0; right: 200px; width: 200px; height: 90px; background: white"></div><script>top.ran = true</script>`)
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	for _, part := range []string{"refusals", "preview", "saving"} {
		t.Run(part, func(t *testing.T) {
			script := harness.Start(t, harness.Script("dashboard-watchform.mjs", viewer, site.URL, "http://"+start(t).node.Addr, part, *screenshots))
			for line := ""; line != "done"; { // it tells of each step
				line = script.ReadLine()
			}
			script.Finish()
		})
	}
}

type previewed struct {
	Text      string
	Error     failure
	Unmatched []string
	Picture   struct {
		Image    []byte
		Width    int
		Elements []struct{ Selector, Text string }
	}
}

func (c client) preview(body object) (p previewed) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.send(http.StatusOK, http.MethodPost, "/watches/preview", body).Body), &p); err != nil {
		c.t.Fatal(err)
	}
	return p
}

func TestAPreviewHasARunsTextAndASelectorForEachElement(t *testing.T) {
	t.Parallel()
	site, c := startSite(t), start(t)
	site.sell(`<ul class="list mt-4"><li>one</li><li class="active">two</li><li><b>three</b></li></ul>
		<div id="ember1234"><p class="w-1/2">four</p></div><p id="1st">five</p><p id="twin">six</p><p id="twin">seven</p>
		<form><p data-testid="stock">eight</p><input type="hidden" name="children"></form>
		<div><template shadowrootmode="open"><p>nine</p><div><p>ten</p></div></template></div>`)
	watch := site.shopWatch(object{"format": "none", "device": "iPhone 15", "schedule": "unfinished"})
	p := c.preview(watch)
	if want := "Kettle\none\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\nten\npeople\n"; strings.ReplaceAll(p.Text, "- ", "") != want {
		t.Errorf("the text is %q, want %q", p.Text, want)
	}
	if size, err := jpeg.DecodeConfig(strings.NewReader(string(p.Picture.Image))); err != nil || size.Width < p.Picture.Width-1 || size.Width > p.Picture.Width+1 {
		t.Errorf("the picture is %+v (%v), want it %d wide", size, err, p.Picture.Width)
	}

	var elements []object
	named := map[string]string{}
	for _, e := range p.Picture.Elements {
		elements, named[e.Text] = append(elements, object{"selector": e.Selector}), e.Selector
	}
	var scraped struct {
		Data []struct {
			Selector string
			Results  []struct{ Text string }
		}
	}
	err := json.Unmarshal([]byte(c.send(http.StatusOK, http.MethodPost, "/scrape", object{"url": watch["url"], "elements": elements}).Body), &scraped)
	if err != nil || len(scraped.Data) != len(elements) {
		t.Fatalf("%d selectors gave %+v (%v)", len(elements), scraped, err)
	}
	for _, found := range scraped.Data {
		if len(found.Results) != 1 || strings.Contains(found.Selector, "ember") || strings.Contains(found.Selector, "active") {
			t.Errorf("%q matches %+v", found.Selector, found.Results)
		}
	}
	if named["Kettle"] != "h1" || named["eight"] != `[data-testid="stock"]` || named["three"] != ".list b" {
		t.Errorf("the selectors are %q", named)
	}

	// What a run has compared shows in its diff.
	watch["include"], watch["schedule"] = []string{named["two"], named["seven"], named["nine"], ".gone"}, nil
	if p = c.preview(watch); strings.TrimPrefix(p.Text, "- ") != "two\nseven\nnine\n" || fmt.Sprint(p.Unmatched) != "[.gone]" {
		t.Errorf("the text is %q, without %q", p.Text, p.Unmatched)
	}
	path := c.watch(watch)
	c.run(path, "baseline", 0)
	site.sell(`<p class="gone">Sold out</p>`)
	expectIn(t, c.file(c.get(c.run(path, "changed", 0)).Pages[0].Diff).Body, "@@\n-"+strings.ReplaceAll(strings.TrimSpace(p.Text), "\n", "\n-")+"\n+Sold out\n")

	visits := site.visits.Load()
	if p = c.with("X-Forwarded-For", "192.0.2.1").preview(watch); p.Error.Code != "address_refused" || p.Picture.Image != nil || site.visits.Load() != visits {
		t.Errorf("a stranger's preview of a private address gave %+v", p.Error)
	}
}

func TestAPickedSelectorMatchesNothingInAFrame(t *testing.T) {
	t.Parallel()
	site, c := startSite(t), start(t)
	site.sell(`<p class="price">24.99</p><address>Here</address><pre>Ours</pre>
		<iframe srcdoc="<p class=price>9.99</p><address>There</address><pre>Theirs</pre>"></iframe>`)
	watch := site.shopWatch(object{"format": "none"})
	var picked []string
	for _, e := range c.preview(watch).Picture.Elements {
		if slices.Contains([]string{"24.99", "Here", "Ours"}, e.Text) {
			picked = append(picked, e.Selector)
		}
	}
	watch["include"] = picked
	if text := c.preview(watch).Text; text != "24.99\nHere\nOurs\n" {
		t.Errorf("%q gave %q", picked, text)
	}
}

func TestAPreviewStopsWhenItsCallerLeaves(t *testing.T) {
	t.Parallel()
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	dropped, drop := context.WithCancel(t.Context())
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		leave()
		<-r.Context().Done()
		drop()
	}))
	t.Cleanup(silent.Close)
	body := fmt.Sprintf(`{"url": %q, "request": {"gotoOptions": {"timeout": 0}}}`, silent.URL)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+start(t, "--capture-timeout=1h").node.Addr+"/watches/preview", strings.NewReader(body))
	if answer, err := http.DefaultClient.Do(request); err == nil {
		answer.Body.Close()
		t.Fatalf("it was answered with %s", answer.Status)
	}
	select {
	case <-dropped.Done():
	case <-time.After(time.Minute):
		t.Error("the page is still loading")
	}
}

func TestAFailedRunKeepsAScreenshotOfAnyPageThatItHad(t *testing.T) {
	t.Parallel()
	site, c := startSite(t), start(t)
	unending := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "<!doctype html><h1>One moment</h1>", strings.Repeat(" ", 4096))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(unending.Close)
	// expect returns the screenshot's path.
	expect := func(watch, code string, pictured bool) string {
		t.Helper()
		var run struct {
			Pages []struct {
				Screenshot, Archive string
				Error               failure
			}
		}
		_ = json.Unmarshal([]byte(c.file(c.run(watch, "failed", 0)).Body), &run)
		page := run.Pages[0]
		if page.Error.Code != code || page.Archive != "" || (page.Screenshot != "") != pictured {
			t.Fatalf("the page is %+v, want %s", page, code)
		}
		if pictured {
			if _, err := jpeg.Decode(strings.NewReader(c.file(page.Screenshot).Body)); err != nil {
				t.Errorf("the screenshot after %s: %v", code, err)
			}
		}
		return page.Screenshot
	}
	expect(c.watch(object{"paused": true, "url": site.page(1), "include": ".gone", "format": "pdf"}), "element_not_found", true)
	expect(c.watch(object{"paused": true, "url": site.page(1), "request": object{"waitForSelector": object{"selector": ".gone", "timeout": 1}}}), "timeout", true)
	expect(c.watch(object{"paused": true, "url": unending.URL, "connection": object{"timeout": "8s"}}), "timeout", true)
	expect(c.watch(object{"paused": true, "url": nowhere(t)}), "site_unreachable", false)

	// Failures give way to each other in the history, and not to them the run that has an archive.
	site.sell("")
	watch := c.watch(site.shopWatch(object{"history": 2}))
	baseline := c.run(watch, "baseline", 0)
	site.shop.Store(nil)
	first := expect(watch, "error_status", true)
	expect(watch, "error_status", true)
	c.send(http.StatusNotFound, http.MethodGet, first, nil)
	c.file(c.get(baseline).Pages[0].Archive)

	// That a page has lost its text is found only once it has been left.
	watch = c.watch(site.shopWatch(object{"format": "none"}))
	site.sell("")
	c.run(watch, "baseline", 0)
	site.sell("<style>h1, aside, p { display: none }</style>")
	expect(watch, "page_error", true)
}

func TestAWatchIsAddedOnceAndNotOverwrittenThroughAnyNode(t *testing.T) {
	t.Parallel()
	site, redis := startSite(t), "--redis="+testenv.StartRedis(t).URL()
	nodes := []client{start(t, redis), start(t, redis, "--max-jobs=0", "--capacity=0")}
	body := object{"url": site.page(1), "paused": true, "webhook": site.page(2), "request": object{"waitForSelector": object{"timeout": 60000, "selector": "body > h1"}}}
	var presses sync.WaitGroup
	for i := range 6 {
		presses.Go(func() { nodes[i%2].with("Idempotency-Key", "k").watch(body) })
	}
	presses.Wait()
	c, keyed := nodes[1], nodes[1].with("Idempotency-Key", "k")
	watch := keyed.watch(body)
	etag := c.file(watch).Header.Get("ETag")
	body["name"] = "Another"
	if reused := keyed.send(http.StatusUnprocessableEntity, http.MethodPost, "/watches", body); "/"+reused.Header.Get("Location") != watch || len(c.get("/watches").Watches) != 1 {
		t.Errorf("a changed request gave %+v, and the watches are %+v", reused, c.get("/watches").Watches)
	}

	c.run(watch, "baseline", 0)
	c.send(http.StatusOK, http.MethodPost, watch+"/resume", nil)
	next := nodes[0].with("If-Match", "W/"+etag).send(http.StatusOK, http.MethodPatch, watch, object{"name": "First"}).Header.Get("ETag")
	if late := c.with("If-Match", etag).call(http.StatusPreconditionFailed, http.MethodPatch, watch, object{"name": "Second"}); late.Error.Code != "watch_changed" {
		t.Errorf("the later edit gave %+v", late.Error)
	}
	expectIn(t, c.file(watch).Body, `"name":"First"`)
	c.with("If-Match", next).send(http.StatusOK, http.MethodPatch, watch, object{"name": "Second"})

	c.send(http.StatusNoContent, http.MethodDelete, watch, nil)
	if keyed.watch(body) == watch {
		t.Error("the key still stands for the watch that was deleted")
	}
}

// Each selector is refused on saving if Chrome refuses it, and only then.
func TestSavingAWatchJudgesASelectorAsChromeDoes(t *testing.T) {
	t.Parallel()
	site, c := startSite(t), start(t)
	selectors := strings.Split(strings.TrimSpace(selectorSamples), "\n")
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	script := harness.Start(t, harness.Script("judge-selectors.mjs", append([]string{viewer, site.URL, "http://" + c.node.Addr}, selectors...)...))
	script.ExpectLine("done")
	script.Finish()
}

const selectorSamples = `
div[[
div[
a[href
a[href^="x" i]
a[href=/x]
a[data-n=1]
a[b|=c]
[*|href]
*|p
svg|a
#1a
#\31 a
.1a
.a.
..a
.md\:w-1\/2
.价格 > é
.a--b__c
a >
> a
a > > b
a,,b
a,
a)
a{}
a b+c~d , e
a /* c */ b
<div>
$("a")
& > a
a*
p:contains("x")
p:has-text("x")
p:first
p:hover:FIRST-CHILD
p::before
p::text
p::-webkit-scrollbar
li:has(> a, + b):not(.x, [y])
li:has()
li:not(a[[)
li:not(.x
:is(h1, :unknown) :where()
li:nth-child(2n + 1 of .a, .b)
li:nth-child( -n+3 )
li:nth-last-of-type(even)
li:nth-child(first)
li:nth-child()
:lang(en):dir(rtl):state(on)
:host(.a) ::slotted(b)
css=a[[
pierce/a > b
text/it's [[ fine
aria/Buy[role="button"]
cart >>> a > b, c >>>> d
cart >>> a[[
button::-p-text(it's (new)).big > b
::-p-text("a)b") + p
::-p-text(open
::-p-nothing(a)
::-p-xpath(//h1[)
div::-p-xpath(.//a[@b="c"])
//h1
//div[
//div[@id="a]
//div/
//a[@href and not(contains(., 'x'))][last() - 1]/following-sibling::*[1]/text()
(//li)[2] | //a/@href | //b/..
//div[div div 2 > .5 or * * 2 != -1]
//a[ends-with(@href, "x")]
//a/nowhere::b
//*[local-name()='svg']//comment()
xpath=count(//a)
xpath=id("a")/b
xpath///h1[]
`
