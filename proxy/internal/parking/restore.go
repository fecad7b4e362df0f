package parking

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Together these stay under the 30 s for which Playwright waits to connect.
const (
	sitePatience  = 15 * time.Second // for a tab's site to begin its answer
	loadPatience  = 5 * time.Second  // then for its load event, after which it goes on loading beside the client
	stuckPatience = 3 * time.Second  // then for any sign of life
)

const whenLoaded = `document.readyState === "complete" || new Promise((loaded) => addEventListener("load", () => loaded()))`

// A restoring puts a state into a browser that no client has had yet.
type restoring struct {
	*browser
	hosted *session.Hosted
	gaps   gaps

	mu       sync.Mutex
	unplaced []cdp.Visit
}

// restore returns the gaps, and whose localStorage it could not put back. It fails if the browser does, or ctx ends.
func restore(ctx context.Context, h *session.Hosted, s *state) ([]string, []cdp.Visit, error) {
	private := h.Lease.Session()
	ctx, cancel := context.WithTimeout(ctx, session.BrowserTimeout)
	defer cancel()
	if h.Cookies == "" { // a jar has later ones
		if err := private.SetCookies(ctx, s.Cookies); err != nil {
			return nil, nil, err
		}
	}
	b, err := connect(ctx, h, private.Connect)
	if err != nil {
		return nil, nil, err
	}
	defer b.close()
	r, tabs := &restoring{browser: b, hosted: h}, s.Tabs
	if h.Page != "" {
		tabs = nil // its client could not see them
	}
	if s.Blank {
		return nil, nil, r.tellOfLoss(ctx)
	}
	pages, err := r.openPages(ctx, len(tabs))
	if err != nil {
		return nil, nil, err
	}
	if err := r.fill(ctx, pages, tabs, s.Local); err != nil {
		return nil, nil, err
	}
	r.each(len(pages), func(i int) { r.load(ctx, pages[i], tabs[i].URL) })
	if len(pages) > 1 { // or whichever happened to load last would pass for the one that is worked in
		_ = within(ctx, stuckPatience, func(ctx context.Context) error { return pages[0].Call(ctx, "Page.bringToFront", nil, nil) })
	}
	return r.gaps.list, r.unplaced, cmp.Or(private.Err(), ctx.Err())
}

// openPages begins with the blank page that the browser starts with, if it has one.
func (r *restoring) openPages(ctx context.Context, count int) (pages []*stubPage, err error) {
	if count == 0 {
		return nil, nil
	}
	var first target.GetTargetsResult
	err = r.client.On("").Call(ctx, target.CommandGetTargets, target.GetTargetsParams{Filter: target.Filter{{Type: "page"}}}, &first)
	for i := 0; i < count && err == nil; i++ {
		var id target.ID
		var p page
		var stub *stubPage
		if i < len(first.TargetInfos) {
			id = first.TargetInfos[i].TargetID
		} else if id, err = r.newPage(ctx); err != nil {
			break
		}
		if p, err = r.attach(ctx, id); err == nil {
			stub, err = p.intercept(ctx)
		}
		pages = append(pages, stub)
	}
	return pages, err
}

// fill writes all the storage, before any site's script can run. A tab takes that of its own site.
func (r *restoring) fill(ctx context.Context, pages []*stubPage, tabs []tab, local []area) (err error) {
	jobs := make([][]job, len(tabs))
	var rest []job
	for _, a := range local {
		if i := slices.IndexFunc(tabs, func(t tab) bool { return cdp.OriginOf(t.URL) == siteOf(a.Visit) }); i >= 0 {
			jobs[i] = append(jobs[i], job{a, localStorage})
		} else {
			rest = append(rest, job{a, localStorage})
		}
	}
	failed := func(j job, err error) {
		r.gaps.add("the %s of %s was not restored (%s)", j.Kind, describe(j.Visit), cause(err))
		r.mu.Lock()
		defer r.mu.Unlock()
		if j.Kind == localStorage {
			r.unplaced = append(r.unplaced, j.Visit)
		}
	}
	r.each(len(tabs)+1, func(i int) {
		if i == len(tabs) {
			err = r.fillUnseen(ctx, rest, failed)
		} else if site := cdp.OriginOf(tabs[i].URL); site != "" && len(jobs[i])+len(tabs[i].Session) > 0 {
			for _, a := range tabs[i].Session {
				jobs[i] = append(jobs[i], job{a, sessionStorage})
			}
			pages[i].carry(ctx, site, jobs[i], failed)
		}
	})
	return err
}

func (r *restoring) fillUnseen(ctx context.Context, jobs []job, failed func(job, error)) error {
	if len(jobs) == 0 {
		return nil
	}
	porter, err := connect(ctx, r.hosted, r.hosted.Lease.Session().Porter)
	if err != nil {
		return err
	}
	defer porter.close()
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(siteOf(a.Visit), siteOf(b.Visit)) })
	porter.carryUnseen(ctx, jobs, failed)
	return nil
}

// load sends a tab to its URL, and leaves it in a state in which a client can attach to it.
func (r *restoring) load(ctx context.Context, p *stubPage, url string) {
	site := cdp.OriginOf(url)
	err := within(ctx, sitePatience, func(ctx context.Context) error {
		err := cmp.Or(p.Call(ctx, "Fetch.disable", nil, nil), p.Call(ctx, "Page.enable", nil, nil))
		if err != nil {
			return err
		}
		return p.navigate(ctx, url)
	})
	if err != nil {
		r.gaps.add("a tab at %s did not load (%s)", cmp.Or(site, "a data: URL"), cause(err))
		_ = within(ctx, loadPatience, func(ctx context.Context) error { return p.standIn(ctx, url, err) }) // or it shows Chrome's own error
	} else if within(ctx, loadPatience, func(ctx context.Context) error { return p.evaluate(ctx, whenLoaded, nil) }) != nil && p.isStuck(ctx) {
		r.gaps.add("a tab at %s did not answer once it had opened, and its script was stopped", cmp.Or(site, "a data: URL"))
		for _, method := range []string{"Page.stopLoading", "Runtime.terminateExecution"} {
			_ = within(ctx, stuckPatience/2, func(ctx context.Context) error { return p.Call(ctx, method, nil, nil) }) // nothing more can be done
		}
	}
	_ = p.Call(ctx, "Page.resetNavigationHistory", nil, nil) // or going back leads to the stub
}

func (p *stubPage) isStuck(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, stuckPatience)
	defer cancel()
	return p.evaluate(ctx, "0", nil) != nil && ctx.Err() != nil
}

// standIn shows a stub under the URL that did not load. So the tab keeps its URL and its
// sessionStorage, a reload tries the site again, and no navigation is left for a client to wait on.
func (p *stubPage) standIn(ctx context.Context, url string, why error) error {
	site := cdp.OriginOf(url)
	if err := p.Call(ctx, "Page.stopLoading", nil, nil); site == "" {
		return err
	}
	if _, err := p.intercept(ctx); err != nil {
		return err
	}
	if err := p.bypassWorkers(ctx); err != nil { // another tab may have started one by now
		return err
	}
	if err := p.navigate(ctx, stubURL(site)); err != nil {
		return err
	}
	if err := p.evaluate(ctx, whenLoaded, nil); err != nil {
		return err
	}
	return cmp.Or(
		p.tell(ctx, "Not loaded", fmt.Sprintf("browserpool restored this tab, but %s did not load (%s). Reload to try again.", site, cause(why))),
		p.evaluate(ctx, fmt.Sprintf("history.replaceState(null, '', %s)", literal(url)), nil))
}

// tellOfLoss keeps a session that has nothing from passing for one that has been restored.
func (r *restoring) tellOfLoss(ctx context.Context) error {
	if r.hosted.NoInitialPage || r.hosted.Page != "" {
		return nil
	}
	pages, err := r.openPages(ctx, 1)
	if err != nil {
		return err
	}
	return pages[0].tell(ctx, "Session lost", "browserpool has nothing to restore: "+lostUnsaved+".")
}

func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx)
}
