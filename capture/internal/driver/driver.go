// Package driver carries out the actions of scripts in one session's browser.
//
// A Driver lasts as long as its session, on the node that has it. Between
// requests it goes on answering dialogs, filling logs and recording. Each action
// is a method that takes a struct of parameters, whose tags package script reads.
package driver

import (
	"context"
	"sync"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/reader"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy"
)

// A Driver takes one action at a time.
type Driver struct {
	life    context.Context // ends with the session
	session *proxy.Session

	// The actions' own.
	browser  *engine.Browser
	step     Step
	refs     reader.Refs
	diverted *engine.Delivery // a PDF that goto has led to, and that the headless shell could only download

	tabs tabs

	mu        sync.Mutex // for what events change
	dialogs   dialogs
	network   networkLog
	console   log[consoleEntry]
	downloads downloads
	recording *recording
}

// A Step is what an action needs to know of the script that it is in.
type Step struct {
	// Caller is the request's own hold on the session.
	Caller *proxy.Session
	// Acts says that the action changes the page, so it waits while a person has it.
	Acts bool
	// Kept says that the session outlasts the request, and so does its folder.
	Kept bool
	// Output says that a file that the action makes is wanted in its result.
	Output bool
}

// None is the parameters of an action that has none.
type None struct{}

// Wait is the parameter of an action that may have to wait for the page.
type Wait struct {
	Timeout float64 `json:"timeout" default:"30" range:"0.01 600 seconds"`
}

func (w Wait) within(ctx context.Context, what string) (context.Context, context.CancelFunc) {
	return engine.Within(ctx, Seconds(w.Timeout), what)
}

// New returns a Driver that ends with ctx.
func New(ctx context.Context, session *proxy.Session) *Driver {
	return &Driver{life: ctx, session: session}
}

// Begin must come before each action.
func (d *Driver) Begin(ctx context.Context, step Step) error {
	if d.step.Acts && d.recording != nil {
		d.recording.catchUp(ctx)
	}
	if d.step.Acts || step.Acts {
		d.tabs.stir()
	}
	if d.step = step; step.Acts {
		d.diverted = nil
	}
	if d.browser == nil {
		if err := d.connect(ctx); err != nil {
			return err
		}
	}
	if step.Acts {
		return d.awaitPerson(ctx)
	}
	return nil
}

func (d *Driver) connect(ctx context.Context) error {
	browser, err := engine.Connect(ctx, d.session)
	if err != nil {
		return err
	}
	if err = d.watchDownloads(ctx, browser); err == nil {
		err = d.watchTabs(ctx, browser)
	}
	if err != nil {
		browser.Close()
		return err
	}
	d.browser = browser
	context.AfterFunc(d.life, func() { browser.Contain(browser.Close) })
	return nil
}

// Message is the result of an action that has only something to say.
type Message struct {
	Message string `json:"message"`
	URL     string `json:"url,omitempty"`
}

// Ping may be called on a nil Driver.
func (d *Driver) Ping(ctx context.Context, _ None) (Message, error) {
	if d == nil {
		return Message{Message: "pong"}, nil
	}
	t, err := d.tab(ctx)
	if err != nil {
		return Message{}, err
	}
	return Message{"pong", t.url}, nil
}

// Close does nothing: the session is ended by whoever waits for this answer.
func (*Driver) Close(context.Context, None) (Message, error) {
	return Message{Message: "closing"}, nil
}

type (
	SleepParams struct {
		Duration float64 `json:"duration" default:"1" range:"0 600 seconds"`
	}
	Slept struct {
		Slept float64 `json:"slept"`
	}
)

// Sleep may be called on a nil Driver.
func (*Driver) Sleep(ctx context.Context, p SleepParams) (Slept, error) {
	return Slept{p.Duration}, wait.Sleep(ctx, Seconds(p.Duration))
}

// Seconds converts a script's unit of time.
func Seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// Timestamp is t as scripts report it: in seconds since 1970.
func Timestamp(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
