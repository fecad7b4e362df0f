package parking

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// tabPatience is how long a tab has to give up its storage. One that spins or shows a dialog never does.
const tabPatience = 5 * time.Second

// A reading is one look at a session's browser, which changes nothing in it.
type reading struct {
	*browser
	cdp.Whereabouts
	gaps gaps
}

// capture returns the state of h's browser. It goes to the inherited origins as well as those that the browser has visited.
// What it has not read when ctx ends is a gap. It fails if the browser has gone, or gives no cookies.
func capture(ctx context.Context, h *session.Hosted, inherited []heirloom) (*state, error) {
	private := h.Lease.Session()
	s := state{Version: formatVersion, SavedAt: time.Now().UTC(), Options: optionsOf(h)}
	b, err := connect(ctx, h, private.Porter)
	if err != nil {
		return nil, err
	}
	defer b.close()
	cookies, err := private.Cookies(ctx)
	if err != nil {
		return nil, err
	}
	r := &reading{browser: b, Whereabouts: private.Whereabouts()}
	if s.Cookies = jar.Fit(cookies); len(s.Cookies) < len(cookies) {
		r.gaps.add("%d cookies were not saved, since the rest are as many as a jar holds", len(cookies)-len(s.Cookies))
	}
	if r.Elsewhere > 0 {
		r.gaps.add("%d pages were not saved, since they are in contexts that the client created; use the default context", r.Elsewhere)
	}
	if r.Forgotten > 0 {
		r.gaps.add("the session was at too many origins, and the localStorage of the %d earliest may not have been saved", r.Forgotten)
	}
	var open []area
	s.Tabs, open = r.readTabs(ctx)
	s.Local = r.readRest(ctx, open, inherited)
	for _, old := range inherited { // or a restore that fell short would cost it for good
		if old.unplaced && old.Items != nil && !slices.ContainsFunc(s.Local, func(a area) bool { return a.Visit == old.Visit }) {
			s.Local = append(s.Local, old.area)
		}
	}
	if err := private.Err(); err != nil {
		return nil, err
	}
	s.Gaps = r.gaps.list
	return s.trim(maxStorageBytes), nil
}

// canReopen reports whether a tab's URL is one that a restore goes to.
func canReopen(url string) bool {
	return len(url) <= maxURLBytes && (cdp.OriginOf(url) != "" || strings.HasPrefix(url, "data:"))
}

// readTabs returns the tabs, and the localStorage of their frames, even if that is empty.
func (r *reading) readTabs(ctx context.Context) (tabs []tab, local []area) {
	var open []target.Info
	for _, info := range r.Tabs {
		switch scheme, _, _ := strings.Cut(info.URL, ":"); {
		case canReopen(info.URL) && len(open) < maxTabs:
			open = append(open, info)
		case canReopen(info.URL):
			r.gaps.add("a tab was not saved, since only %d are", maxTabs)
		case len(info.URL) > maxURLBytes:
			r.gaps.add("a tab was not saved, since its URL is over %d KiB", maxURLBytes>>10)
		case info.URL != "" && scheme != "about":
			r.gaps.add("a tab was not saved, since a %.20s: URL cannot be opened again", scheme)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, tabPatience)
	defer cancel()
	readings := make([]tabReading, len(open))
	r.each(len(open), func(i int) {
		t := &readings[i]
		t.reading, t.URL = r, open[i].URL
		if cdp.OriginOf(t.URL) == "" {
			return
		}
		if err := t.readTarget(ctx, open[i].TargetID); err != nil {
			r.gaps.add("the sessionStorage of a tab at %s was not saved (%s); it may have crashed, failed to load, been busy or shown a dialog", cdp.OriginOf(t.URL), cause(err))
		}
	})
	for _, t := range readings {
		tabs, local = append(tabs, t.tab), append(local, t.local...)
	}
	return tabs, local
}

// readRest adds the localStorage of origins that no tab has open: those of pages first, in case time runs out.
func (r *reading) readRest(ctx context.Context, open []area, inherited []heirloom) (local []area) {
	seen := map[cdp.Visit]bool{}
	for _, a := range open {
		if !seen[a.Visit] && !isEmpty(string(a.Items)) {
			local = append(local, a)
		}
		seen[a.Visit] = true
	}
	visits, untouched := slices.Clone(r.Visits), map[cdp.Visit]area{}
	for _, old := range inherited {
		if !slices.Contains(r.Visits, old.Visit) {
			visits, untouched[old.Visit] = append(visits, old.Visit), old.area
		}
	}
	var pages, frames []job
	for _, v := range visits {
		switch j := (job{area{Visit: v}, localStorage}); {
		case seen[v]:
		case v.Top == "":
			pages = append(pages, j)
		default:
			frames = append(frames, j)
		}
		seen[v] = true
	}
	slices.SortStableFunc(frames, func(a, b job) int { return cmp.Compare(a.Top, b.Top) })
	read := r.carryUnseen(ctx, append(pages, frames...), func(j job, err error) {
		if old := untouched[j.Visit]; old.Items != nil {
			local = append(local, old)
		} else {
			r.gaps.add("the localStorage of %s was not saved (%s)", describe(j.Visit), cause(err))
		}
	})
	return append(local, read...)
}

// A tabReading asks Chrome for a tab's storage, and runs no script in it.
type tabReading struct {
	*reading
	tab
	local []area
}

type frameTree struct {
	Frame struct {
		ID string `json:"id"`
	} `json:"frame"`
	Children []frameTree `json:"childFrames"`
}

// readTarget reads a page or a frame with all that is in it. It fails if the target's own document cannot be read.
func (t *tabReading) readTarget(ctx context.Context, id target.ID) error {
	p, err := t.attach(ctx, id)
	if err != nil {
		return err
	}
	var all struct {
		Tree frameTree `json:"frameTree"`
	}
	if err := p.Call(ctx, "Page.getFrameTree", nil, &all); err != nil {
		return err
	}
	if err := t.readFrame(ctx, p, all.Tree.Frame.ID); err != nil {
		return err
	}
	return t.readChildren(ctx, p, all.Tree)
}

// readChildren passes over a frame that fails at once: it has gone, or has no origin and so no storage.
func (t *tabReading) readChildren(ctx context.Context, p page, tree frameTree) error {
	for _, child := range tree.Children {
		_ = t.readFrame(ctx, p, child.Frame.ID)
		_ = t.readChildren(ctx, p, child)
	}
	for _, info := range t.Frames {
		if string(info.ParentFrameID) == tree.Frame.ID {
			_ = t.readTarget(ctx, info.TargetID)
		}
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("in a frame: %w", err)
	}
	return nil
}

func (t *tabReading) readFrame(ctx context.Context, p page, frame string) error {
	var storage struct {
		Key   string `json:"storageKey"`
		Local bool   `json:"isLocalStorage"`
	}
	err := p.Call(ctx, "Storage.getStorageKeyForFrame", struct {
		Frame string `json:"frameId"`
	}{frame}, &storage)
	if err != nil {
		return err
	}
	visit, top := cdp.Visit{Origin: cdp.OriginOf(storage.Key)}, cdp.OriginOf(t.URL)
	if visit.Origin != top {
		visit.Top = top
	}
	// A caret begins a partition. The page's own origin has one only inside another site's frame, where no stub goes.
	if visit.Origin == "" || visit.Top == "" && strings.Contains(storage.Key, "^") ||
		slices.ContainsFunc(t.local, func(a area) bool { return a.Visit == visit }) {
		return nil
	}
	for _, storage.Local = range []bool{false, true} {
		var got struct {
			Entries jsontext.Value `json:"entries"`
		}
		if err := p.Call(ctx, "DOMStorage.getDOMStorageItems", struct {
			ID any `json:"storageId"`
		}{storage}, &got); err != nil {
			return err
		}
		if a := (area{visit, json.RawMessage(got.Entries)}); storage.Local {
			t.local = append(t.local, a)
		} else if !isEmpty(string(a.Items)) {
			t.Session = append(t.Session, a)
		}
	}
	return nil
}
