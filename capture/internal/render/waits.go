package render

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	timingsWait = 2 * time.Second
	// Waits that may be given up leave this share of the time that is left, and this long at most, for the capture.
	reserveShare = 4
	maxReserve   = 10 * time.Second
)

var (
	//go:embed scripts/tag.mjs
	tagScript string
	//go:embed scripts/dispatched.mjs
	dispatchedScript string
	//go:embed scripts/heard.mjs
	heardScript string
)

// GotoOptions are those of Puppeteer's goto.
type GotoOptions struct {
	WaitUntil      Stages   `json:"waitUntil,omitzero" doc:"By default quiet, or load if there is a selector, function or event to wait for."`
	Timeout        *float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" default:"30000" doc:"In milliseconds; 0 means none."`
	Referer        string   `json:"referer,omitzero"`
	ReferrerPolicy string   `json:"referrerPolicy,omitzero" enum:"no-referrer,no-referrer-when-downgrade,origin,origin-when-cross-origin,same-origin,strict-origin,strict-origin-when-cross-origin,unsafe-url"`
}

// Stages are written as one name or as a list.
type Stages []engine.Until

// Schema describes both forms.
func (Stages) Schema(huma.Registry) *huma.Schema {
	one := &huma.Schema{Type: huma.TypeString, Enum: []any{"quiet", "load", "domcontentloaded", "networkidle0", "networkidle2"}}
	return either(one, &huma.Schema{Type: huma.TypeArray, Items: one, MaxItems: new(5)})
}

// UnmarshalJSON takes both forms.
func (s *Stages) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]engine.Until)(s))
}

// A SelectorWait waits for an element.
type SelectorWait struct {
	Selector string   `json:"selector" minLength:"1" maxLength:"10000" doc:"CSS, XPath or one of Puppeteer's forms."`
	Visible  bool     `json:"visible,omitzero" doc:"It must be visible too."`
	Hidden   bool     `json:"hidden,omitzero" doc:"Wait for it to be hidden or gone instead."`
	Timeout  *float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" default:"30000" doc:"In milliseconds; 0 means none."`
}

// A FunctionWait waits for the caller's JavaScript.
type FunctionWait struct {
	Function string   `json:"fn" minLength:"1" doc:"A function, which may be async, or an expression."`
	Polling  Polling  `json:"polling,omitzero" doc:"Milliseconds between tries. With raf, mutation or nothing, that is 100 at most."`
	Timeout  *float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" default:"30000" doc:"In milliseconds; 0 means none."`
}

// Polling is a number of milliseconds, or zero for often.
type Polling float64

// Schema describes both forms.
func (Polling) Schema(huma.Registry) *huma.Schema {
	return either(&huma.Schema{Type: huma.TypeNumber, Minimum: new(0.0), Maximum: new(86_400_000.0)}, &huma.Schema{Type: huma.TypeString, Enum: []any{"raf", "mutation"}})
}

// UnmarshalJSON takes both forms.
func (p *Polling) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return nil
	}
	return json.Unmarshal(data, (*float64)(p))
}

// An EventWait waits for an event, or finds that the page has dispatched it already.
type EventWait struct {
	Event   string   `json:"event" minLength:"1" maxLength:"1000"`
	Timeout *float64 `json:"timeout,omitzero" minimum:"0" maximum:"86400000" default:"30000" doc:"In milliseconds; 0 means none."`
}

// A ScriptTag is added to the page.
type ScriptTag struct {
	URL     string `json:"url,omitzero"`
	Content string `json:"content,omitzero"`
	Type    string `json:"type,omitzero" doc:"Such as module."`
	ID      string `json:"id,omitzero"`
}

// A StyleTag is added to the page.
type StyleTag struct {
	URL     string `json:"url,omitzero"`
	Content string `json:"content,omitzero"`
}

func (l *Load) checkWaits() error {
	switch {
	case l.WaitForSelector != nil && l.WaitForSelector.Visible && l.WaitForSelector.Hidden:
		return fault.BadRequest.Errorf(`field "waitForSelector" has both visible and hidden; choose one`)
	case l.WaitForEvent != nil && !l.scripted():
		return fault.BadRequest.Errorf(`field "waitForEvent" needs JavaScript; leave out "setJavaScriptEnabled"`)
	case l.written() && l.Goto.Referer+l.Goto.ReferrerPolicy != "":
		return fault.BadRequest.Errorf(`a referer in field "gotoOptions" needs "url"; with "html", use "setExtraHTTPHeaders"`)
	}
	return nil
}

func (l *Load) stages() Stages {
	switch {
	case len(l.Goto.WaitUntil) > 0:
		return l.Goto.WaitUntil
	case l.WaitForSelector != nil, l.WaitForFunction != nil, l.WaitForEvent != nil:
		return Stages{engine.Load}
	default:
		return Stages{engine.Quiet}
	}
}

// arrive loads the page and waits for it to be ready.
func (t *Tab) arrive(ctx context.Context) error {
	l, waits := t.load, ctx
	// Quiet that nobody asked for is not worth a failure.
	unasked := len(l.Goto.WaitUntil) == 0 && slices.Contains(l.stages(), engine.Quiet)
	patient, cancel := withReserve(ctx)
	defer cancel()
	if l.BestAttempt {
		waits = patient
	}
	if l.WaitForEvent != nil {
		if err := t.RunFirst(ctx, dispatchedScript, l.written()); err != nil {
			return err
		}
	}

	loading, stop := engine.Within(waits, limit(l.Goto.Timeout), "the page to load; raise gotoOptions.timeout, or set bestAttempt")
	defer stop()
	stages := l.stages()
	if slices.Contains(stages, engine.Quiet) {
		t.WatchIdleness()
	}
	if unasked {
		stages = Stages{engine.DOMContentLoaded}
		if err := t.WatchTimers(ctx, l.written()); err != nil {
			return err
		}
	}
	files := engine.ShowFiles
	if l.written() {
		files = engine.CopyFiles
	}
	if err := t.SetFiles(ctx, files); err != nil {
		return err
	}
	err := t.pardon(t.navigate(loading, stages))
	if err == nil && unasked {
		err = t.quietIfPossible(loading)
	}
	if err != nil && (!fault.Timeout.Is(err) || !l.BestAttempt || !t.HasDocument()) {
		return err
	}
	if err != nil {
		t.incomplete = true
		// Chrome holds commands back while a navigation is under way.
		if err := t.Call(ctx, page.CommandStopLoading, nil, nil); err != nil {
			return err
		}
	}

	if t.ShowsPDF() { // there is no more to wait for
		return t.Failure(ctx)
	}
	if err := reader.New(t.Page, reader.NoFrames).Mend(ctx); err != nil && !engine.Navigated(err) {
		return err
	}
	for _, wait := range []func(context.Context) error{t.addTags, t.waitForTimeout, t.waitForFunction, t.waitForSelector, t.waitForEvent} {
		switch err := wait(waits); {
		case err == nil:
		case l.BestAttempt && (fault.Timeout.Is(err) || fault.PageError.Is(err)):
			t.incomplete = true
		default:
			return err
		}
	}
	if l.Timings {
		painting, cancel := context.WithTimeout(patient, timingsWait)
		defer cancel()
		_ = t.WaitUntil(painting, engine.Load, engine.FirstContentfulPaint) // a blank page is never painted
	}
	return t.pardon(t.Failure(ctx))
}

// pardon lets bestAttempt go on with a page whose end never came.
func (t *Tab) pardon(err error) error {
	if engine.CutShort(err) && t.load.BestAttempt {
		t.incomplete = true
		return nil
	}
	return err
}

// withReserve returns a context that ends in time for something to be done after it.
func withReserve(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	left := time.Until(deadline)
	return engine.Within(ctx, (left - min(left/reserveShare, maxReserve)).Round(time.Millisecond), "the page; raise the timeout option")
}

// quietIfPossible waits for quiet, but not until ctx has ended.
func (t *Tab) quietIfPossible(ctx context.Context) error {
	patient, cancel := withReserve(ctx)
	defer cancel()
	if err := t.WaitQuiet(patient); !fault.Timeout.Is(err) {
		return err
	}
	return t.WaitUntil(ctx, engine.DOMContentLoaded)
}

func (t *Tab) navigate(ctx context.Context, stages Stages) error {
	l := t.load
	if l.written() {
		return t.SetContent(ctx, l.HTML, stages...)
	}
	words := strings.Split(l.Goto.ReferrerPolicy, "-")
	for i, word := range words[1:] {
		words[i+1] = strings.ToUpper(word[:1]) + word[1:]
	}
	policy := page.ReferrerPolicy(strings.Join(words, ""))
	if policy == "" && l.Goto.Referer != "" {
		policy = page.ReferrerPolicyUnsafeURL // it is sent as it was given
	}
	return t.NavigateWith(ctx, page.NavigateParams{URL: l.address(), Referrer: l.Goto.Referer, ReferrerPolicy: policy}, stages...)
}

func (t *Tab) addTags(ctx context.Context) error {
	ctx, cancel := engine.Within(ctx, defaultWait, "addStyleTag and addScriptTag to load; check their URLs")
	defer cancel()
	for _, tag := range t.load.StyleTags {
		// With scripts off, no listener hears it load.
		err := t.Run(ctx, tagScript, nil, "style", tag, t.load.scripted())
		if err == nil && !t.load.scripted() && tag.URL != "" {
			err = t.WaitQuiet(ctx)
		}
		if err != nil {
			return err
		}
	}
	for _, tag := range t.load.ScriptTags {
		if err := t.Run(ctx, tagScript, nil, "script", tag, true); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tab) waitForTimeout(ctx context.Context) error {
	if t.load.WaitForTimeout == 0 {
		return nil
	}
	return wait.Sleep(ctx, milliseconds(t.load.WaitForTimeout))
}

func (t *Tab) waitForSelector(ctx context.Context) error {
	wait, state := t.load.WaitForSelector, reader.Attached
	switch {
	case wait == nil:
		return nil
	case wait.Visible:
		state = reader.Visible
	case wait.Hidden:
		state = reader.Hidden
	}
	ctx, cancel := engine.Within(ctx, limit(wait.Timeout), fmt.Sprintf("%.200q to be %s; check the selector, or raise waitForSelector.timeout", wait.Selector, state))
	defer cancel()
	return engine.Poll(ctx, func() (bool, error) { return reader.Is(ctx, t.Page, wait.Selector, state) })
}

func (t *Tab) waitForFunction(ctx context.Context) error {
	function := t.load.WaitForFunction
	if function == nil {
		return nil
	}
	ctx, cancel := engine.Within(ctx, limit(function.Timeout), "waitForFunction to give a true value; check it, or raise its timeout")
	defer cancel()
	// The function is the caller's own code, and is meant to be run.
	expression := "(async value => !!(await (typeof value === 'function' ? value() : value)))((\n" + strings.TrimRight(function.Function, "; \t\r\n") + "\n))"
	return engine.Poll(ctx, func() (done bool, err error) {
		if err = t.Evaluate(ctx, expression, &done); err == nil && !done {
			err = wait.Sleep(ctx, milliseconds(float64(function.Polling)))
		}
		return done, err
	})
}

func (t *Tab) waitForEvent(ctx context.Context) error {
	wait := t.load.WaitForEvent
	if wait == nil {
		return nil
	}
	ctx, cancel := engine.Within(ctx, limit(wait.Timeout), fmt.Sprintf("the event %.200q; check its name, or raise waitForEvent.timeout", wait.Event))
	defer cancel()
	return engine.Poll(ctx, func() (heard bool, err error) {
		if err := t.Run(ctx, heardScript, &heard, wait.Event); err != nil || heard {
			return heard, err
		}
		var dispatched []string
		err = t.Evaluate(ctx, `[...globalThis[Symbol.for("events")] ?? []]`, &dispatched)
		return slices.Contains(dispatched, wait.Event), err
	})
}
