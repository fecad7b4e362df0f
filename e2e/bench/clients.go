package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"
	"golang.org/x/sync/errgroup"
)

// A client runs sessions on a side, so many at a time. Each of those starts one
// after another until length has passed, and so runs one if length is 0.
type client func(ctx context.Context, s side, atOnce int, length time.Duration) ([]session, error)

// A session's moments are in milliseconds since its batch began.
type session struct{ Start, Ready, End float64 }

func (s session) wait() float64  { return s.Ready - s.Start }
func (s session) work() float64  { return s.End - s.Ready }
func (s session) whole() float64 { return s.End - s.Start }

// A visit is one session. It calls ready when it has a page.
type visit func(ctx context.Context, s side, ready func()) error

func (v visit) client(ctx context.Context, s side, atOnce int, length time.Duration) ([]session, error) {
	return repeat(atOnce, length, func(ready func()) error { return v(ctx, s, ready) })
}

// except returns a visit that is other on one side, and v on the rest.
func (v visit) except(name string, other visit) visit {
	return func(ctx context.Context, s side, ready func()) error {
		if s.name == name {
			return other(ctx, s, ready)
		}
		return v(ctx, s, ready)
	}
}

func (b *bench) startClient(ctx context.Context, name string) (_ client, stop func(), _ error) {
	switch name {
	case "raw":
		return b.withRawCDP, func() {}, nil
	case "puppeteer":
		return b.startPuppeteer(ctx)
	}
	return visit(b.visitWithChromedp).client, func() {}, nil
}

// repeat is a client's loop round one visit.
func repeat(atOnce int, length time.Duration, visit func(ready func()) error) ([]session, error) {
	began := time.Now()
	now := func() float64 { return time.Since(began).Seconds() * 1000 }
	var mu sync.Mutex
	var sessions []session
	err := together(atOnce, func(int) error {
		for {
			one := session{Start: now()}
			if err := visit(func() { one.Ready = now() }); err != nil {
				return err
			}
			one.End = now()
			mu.Lock()
			sessions = append(sessions, one)
			mu.Unlock()
			if time.Since(began) >= length {
				return nil
			}
		}
	})
	return sessions, err
}

// withTab does work in a chromedp session, and leaves.
func withTab(ctx context.Context, s side, work func(tab context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ctx, disconnect := remote.NewAllocator(ctx, s.url)
	defer disconnect()
	var options []chromedp.ContextOption
	if s.shared() {
		options = append(options, chromedp.WithNewBrowserContext())
	}
	tab, closeTab := chromedp.NewContext(ctx, options...)
	defer closeTab()
	return work(tab)
}

func (b *bench) visitWithChromedp(ctx context.Context, s side, ready func()) error {
	return withTab(ctx, s, func(tab context.Context) error {
		if err := chromedp.Do(tab); err != nil {
			return err
		}
		ready()
		if err := chromedp.Do(tab, chromedp.Navigate(b.page)); err != nil {
			return err
		}
		title, err := chromedp.Run(tab, chromedp.Title())
		if err == nil && title != pageTitle {
			return fmt.Errorf("the page's title is %q", title)
		}
		return err
	})
}

// startPuppeteer keeps one Node process for all batches, so that no sample pays for its start.
func (b *bench) startPuppeteer(ctx context.Context) (_ client, stop func(), _ error) {
	cmd := exec.CommandContext(ctx, "node", "e2e/clients/scripts/bench-puppeteer.mjs", b.page, pageTitle)
	cmd.Stderr = os.Stderr
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, nil, err
	}
	orders, answers := json.NewEncoder(input), json.NewDecoder(output)
	kill := func() { _ = cmd.Process.Kill() }
	return func(_ context.Context, s side, atOnce int, length time.Duration) (sessions []session, err error) {
		defer time.AfterFunc(length+patience, kill).Stop()
		err = orders.Encode(struct {
			URL    string `json:"url"`
			Shared bool   `json:"shared"`
			AtOnce int    `json:"atOnce"`
			Length int64  `json:"length"`
		}{s.url, s.shared(), atOnce, length.Milliseconds()})
		if err == nil {
			err = answers.Decode(&sessions)
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("the script failed or ran out of time")
		}
		return sessions, err
	}, func() { kill(); _ = cmd.Wait() }, nil
}

// together runs work for 0 to count-1 at once, and returns one of its errors.
func together(count int, work func(i int) error) error {
	var group errgroup.Group
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
