package driver

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
)

type (
	// ElementState is a test of the elements that match a selector.
	ElementState struct {
		Selector
		State string `json:"state" default:"visible" enum:"visible|hidden|attached|detached"`
	}
	// Text is a test of the page's visible text.
	Text struct {
		Text string `json:"text" required:"text"`
	}
	// URLPattern is a test of the page's URL.
	URLPattern struct {
		Matches string `json:"matches" required:"text"`
	}
)

func (d *Driver) HasElement(ctx context.Context, p ElementState) (bool, error) {
	var is bool
	err := d.at(ctx, p.Selector, func(_ *tab, place *reader.Place) (err error) {
		is, err = place.Is(ctx, reader.State(p.State))
		return err
	})
	if reader.Gone(err) && (p.State == "hidden" || p.State == "detached") {
		return true, nil
	}
	return is, err
}

// HasURL lets one star match slashes too.
func (d *Driver) HasURL(ctx context.Context, p URLPattern) (bool, error) {
	at, err := ask[Arrival](ctx, d, "info", nil)
	return glob(p.Matches, ".*").MatchString(at.URL), err
}

// glob compiles a pattern in which ** matches anything, and * what star does.
func glob(pattern, star string) *regexp.Regexp {
	wild := strings.NewReplacer(`\*\*`, ".*", `\*`, star).Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "")))
	compiled, err := regexp.Compile("^" + wild + "$")
	if err != nil { // it is too long to be any page's
		return regexp.MustCompile(`^\b$`)
	}
	return compiled
}

// await polls test for as long as w allows.
func await(ctx context.Context, w Wait, what string, test func(context.Context) (bool, error)) error {
	ctx, cancel := w.within(ctx, what)
	defer cancel()
	return engine.Poll(ctx, func() (bool, error) { return test(ctx) })
}

type WaitForElementParams struct {
	ElementState
	Wait
}

func (d *Driver) WaitForElement(ctx context.Context, p WaitForElementParams) (ElementState, error) {
	return p.ElementState, await(ctx, p.Wait, fmt.Sprintf("%.200q to be %s", p.query(), p.State), func(ctx context.Context) (bool, error) {
		return d.HasElement(ctx, p.ElementState)
	})
}

type (
	WaitForTextParams struct {
		Text
		Wait
	}
	FoundText struct {
		Text
		Found bool `json:"found"`
	}
)

func (d *Driver) WaitForText(ctx context.Context, p WaitForTextParams) (FoundText, error) {
	return FoundText{p.Text, true}, await(ctx, p.Wait, fmt.Sprintf("the text %.200q", p.Text.Text), func(ctx context.Context) (bool, error) {
		return d.HasText(ctx, p.Text)
	})
}

type WaitForURLParams struct {
	URL string `json:"url" required:"text"`
	Wait
}

func (d *Driver) WaitForURL(ctx context.Context, p WaitForURLParams) (at Arrival, err error) {
	pattern := glob(p.URL, "[^/]*")
	err = await(ctx, p.Wait, fmt.Sprintf("a URL like %.200q, in which * stops at a slash and ** does not", p.URL), func(ctx context.Context) (bool, error) {
		info, err := ask[PageInfo](ctx, d, "info", nil)
		at = Arrival{URL: info.URL, Title: info.Title}
		return pattern.MatchString(info.URL) && info.ReadyState != "loading", err
	})
	return at, err
}

type Idle struct {
	Idle bool `json:"idle"`
}

func (d *Driver) WaitForNetworkIdle(ctx context.Context, p Wait) (Idle, error) {
	ctx, cancel := p.within(ctx, "the network to go quiet")
	defer cancel()
	t, err := d.tab(ctx)
	if err != nil {
		return Idle{}, err
	}
	return Idle{true}, t.WaitQuiet(ctx)
}
