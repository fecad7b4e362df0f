package driver

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	attachTimeout = 10 * time.Second
	// popupGrace is how long a step waits for a tab that the step before may have asked for.
	popupGrace = 2 * time.Second
)

// tabs are the session's pages, in the order that they opened.
type tabs struct {
	mu     sync.Mutex // held while the list is brought up to date, which calls Chrome; listeners never take it
	open   []*tab
	active *tab
}

type tab struct {
	*engine.Page

	dismissed  bool         // it has been asked to close; under tabs.mu
	console    atomic.Bool  // its messages are wanted
	navigating atomic.Bool  // the page has asked for another document, and has not got it yet
	asked      atomic.Int64 // how often it has
}

// A view is a tab with what the browser last said of it.
type view struct {
	*tab
	url, title string
}

// stir tells the active tab that an action may be making it load things.
func (t *tabs) stir() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.active != nil {
		t.active.Stir()
	}
}

// watchTabs takes up popups as they open, so that their dialogs are answered and their logs kept.
func (d *Driver) watchTabs(ctx context.Context, browser *engine.Browser) error {
	opened := make(chan struct{}, 1)
	browser.Listen(func(event any) {
		if created, ok := event.(*target.EventTargetCreated); ok && created.TargetInfo.Type == "page" {
			select {
			case opened <- struct{}{}:
			default: // the next list will have this one too
			}
		}
	})
	takeUp := func() {
		d.tabs.mu.Lock()
		defer d.tabs.mu.Unlock()
		_, _ = d.listLocked(d.life, browser) // the next action tries again
	}
	go browser.Contain(func() {
		for {
			select {
			case <-opened:
				takeUp()
			case <-browser.Done():
				return
			}
		}
	})
	_, err := cdpclient.Call(ctx, browser, target.SetDiscoverTargets, target.SetDiscoverTargetsParams{Discover: true})
	return err
}

// listLocked brings the list up to date. If the active tab has gone, the last one takes its place.
func (d *Driver) listLocked(ctx context.Context, browser *engine.Browser) ([]view, error) {
	found, err := cdpclient.Call(ctx, browser, target.GetTargets, target.GetTargetsParams{})
	if err != nil {
		return nil, err
	}
	pages := map[target.ID]*target.Info{}
	for _, info := range found.TargetInfos {
		if info.Type != "page" || info.Subtype != "" {
			continue
		}
		pages[info.TargetID] = info
		if !slices.ContainsFunc(d.tabs.open, func(t *tab) bool { return t.ID() == info.TargetID }) {
			attaching, cancel := engine.Within(ctx, attachTimeout, "a tab to answer")
			if p, err := browser.Attach(attaching, info.TargetID); err == nil { // it may have closed itself
				d.adoptLocked(attaching, p)
			}
			cancel()
		}
	}
	var views []view
	d.tabs.open = slices.DeleteFunc(d.tabs.open, func(t *tab) bool {
		if info := pages[t.ID()]; info != nil {
			views = append(views, view{t, info.URL, info.Title})
			return false
		}
		if t.Broken() && !t.dismissed { // it keeps its place, so that the next step fails with the reason
			views = append(views, view{tab: t, url: t.Response().URL})
			return false
		}
		d.mu.Lock()
		d.dialogs.remove(t)
		d.mu.Unlock()
		_ = t.Close(ctx) // this only lets go of it
		return true
	})
	if len(views) > 0 && !slices.Contains(d.tabs.open, d.tabs.active) {
		err = d.activateLocked(ctx, views[len(views)-1].tab)
	}
	return views, err
}

func (d *Driver) adoptLocked(ctx context.Context, p *engine.Page) *tab {
	t := &tab{Page: p}
	d.tabs.open = append(d.tabs.open, t)
	p.Listen(func(event any) { d.observe(t, event) })
	_ = p.SetFiles(ctx, engine.CopyFiles) // it may have closed itself
	d.mu.Lock()
	d.dialogs.add(t)
	logging := d.console.enabled
	d.mu.Unlock()
	if logging {
		t.console.Store(true)                       // first, for what it has said since it opened
		_ = p.Call(ctx, "Runtime.enable", nil, nil) // it may have closed itself
	}
	return t
}

func (d *Driver) observe(t *tab, event any) {
	main := cdp.FrameID(t.ID())
	switch event := event.(type) {
	case *page.EventFrameRequestedNavigation:
		if event.FrameID == main && event.Disposition == page.ClientNavigationDispositionCurrentTab {
			t.navigating.Store(true)
			t.asked.Add(1)
		}
	case *page.EventFrameNavigated:
		t.navigating.CompareAndSwap(event.Frame.ID == main, false)
	case *page.EventNavigatedWithinDocument:
		t.navigating.CompareAndSwap(event.FrameID == main, false)
	case *page.EventFrameStoppedLoading:
		t.navigating.CompareAndSwap(event.FrameID == main, false)
	case *page.EventJavascriptDialogClosed: // the page may have been told to stay
		t.navigating.CompareAndSwap(!event.Result, false)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.dialogs.observe(event)
	d.network.observe(event)
	d.recording.observe(t, event)
	if t.console.Load() {
		observeConsole(&d.console, event)
	}
}

func (d *Driver) activateLocked(ctx context.Context, t *tab) error {
	before := d.tabs.active
	if d.tabs.active = t; before == nil || t.Broken() {
		return nil
	}
	// Full Chrome draws nothing in a tab that is behind another.
	if _, err := cdpclient.Call(ctx, t, page.BringToFront, cdp.Empty{}); err != nil {
		return err
	}
	d.mu.Lock()
	r := d.recording
	d.mu.Unlock()
	if r != nil {
		return r.follow(ctx, t)
	}
	return nil
}

func (d *Driver) openLocked(ctx context.Context) (view, error) {
	p, err := d.browser.NewPage(ctx)
	if err != nil {
		return view{}, err
	}
	t := d.adoptLocked(ctx, p)
	return view{tab: t, url: "about:blank"}, d.activateLocked(ctx, t)
}

// tab returns the active tab, and opens one if there is none.
func (d *Driver) tab(ctx context.Context) (view, error) {
	views, active, err := d.list(ctx)
	if err != nil {
		return view{}, err
	}
	return views[active], nil
}

// list returns at least one tab, and the index of the active one.
func (d *Driver) list(ctx context.Context) (views []view, active int, err error) {
	d.tabs.mu.Lock()
	defer d.tabs.mu.Unlock()
	if views, err = d.listLocked(ctx, d.browser); err == nil && len(views) == 0 {
		views = make([]view, 1)
		views[0], err = d.openLocked(ctx)
	}
	return views, slices.Index(d.tabs.open, d.tabs.active), err
}

// numbered returns the tab at index, or else the active one.
func (d *Driver) numbered(ctx context.Context, index *int) (view, int, error) {
	var views []view
	var chosen int
	deadline := time.Now().Add(popupGrace)
	err := engine.Poll(ctx, func() (_ bool, err error) {
		if views, chosen, err = d.list(ctx); index != nil {
			chosen = *index
		}
		return chosen < len(views) || time.Now().After(deadline), err
	})
	switch {
	case err != nil:
		return view{}, 0, err
	case chosen >= len(views):
		return view{}, 0, fault.StepFailed.Errorf("there is no tab %d; list_tabs shows the %d that there are, counted from 0", chosen, len(views))
	}
	return views[chosen], chosen, nil
}

type (
	Tab struct {
		Index  int    `json:"index"`
		URL    string `json:"url"`
		Title  string `json:"title"`
		Active bool   `json:"active"`
	}
	Tabs struct {
		Tabs  []Tab `json:"tabs"`
		Count int   `json:"count"`
	}
)

func (d *Driver) ListTabs(ctx context.Context, _ None) (Tabs, error) {
	views, active, err := d.list(ctx)
	result := Tabs{Count: len(views)}
	for i, v := range views {
		result.Tabs = append(result.Tabs, Tab{i, v.url, v.title, i == active})
	}
	return result, err
}

type NewTabParams struct {
	URL string `json:"url,omitempty"`
	Loading
}

func (p NewTabParams) Check() error {
	if p.URL == "" {
		return nil
	}
	return checkURL(p.URL)
}

func (d *Driver) NewTab(ctx context.Context, p NewTabParams) (Tab, error) {
	if _, err := d.tab(ctx); err != nil { // a browser begins with one, which keeps the index 0
		return Tab{}, err
	}
	d.tabs.mu.Lock()
	opened, err := d.openLocked(ctx)
	index := len(d.tabs.open) - 1
	d.tabs.mu.Unlock()
	if err != nil || p.URL == "" {
		return Tab{index, opened.url, "", true}, err
	}
	at, err := d.Goto(ctx, GotoParams{URL: p.URL, Loading: p.Loading})
	return Tab{index, at.URL, at.Title, true}, err
}

type SwitchTabParams struct {
	Index int `json:"index" required:"any" range:"0 9999"`
}

func (d *Driver) SwitchTab(ctx context.Context, p SwitchTabParams) (Tab, error) {
	t, _, err := d.numbered(ctx, &p.Index)
	if err != nil {
		return Tab{}, err
	}
	d.tabs.mu.Lock()
	err = d.activateLocked(ctx, t.tab)
	d.tabs.mu.Unlock()
	if err == nil {
		// A popup may still be on its way, and a page that never finishes is no reason to fail.
		loading, cancel := context.WithTimeout(ctx, popupGrace)
		defer cancel()
		_ = t.WaitUntil(loading, engine.DOMContentLoaded)
		t, err = d.tab(ctx)
	}
	return Tab{p.Index, t.url, t.title, true}, err
}

type (
	CloseTabParams struct {
		Index *int `json:"index,omitempty" range:"0 9999"`
	}
	ClosedTab struct {
		Closed    int `json:"closed"`
		Remaining int `json:"remaining"`
	}
)

func (d *Driver) CloseTab(ctx context.Context, p CloseTabParams) (ClosedTab, error) {
	t, index, err := d.numbered(ctx, p.Index)
	if err != nil {
		return ClosedTab{}, err
	}
	remaining, err := d.closeTab(ctx, t.tab)
	return ClosedTab{index, remaining}, err
}

// closeTab waits until the browser no longer lists t, and returns the number of tabs left.
func (d *Driver) closeTab(ctx context.Context, t *tab) (remaining int, err error) {
	if err := t.Close(ctx); err != nil && !fault.PageError.Is(err) { // it may have closed itself
		return 0, err
	}
	err = engine.Poll(ctx, func() (bool, error) {
		d.tabs.mu.Lock()
		defer d.tabs.mu.Unlock()
		t.dismissed = true
		views, err := d.listLocked(ctx, d.browser)
		remaining = len(views)
		return !slices.Contains(d.tabs.open, t), err
	})
	return remaining, err
}
