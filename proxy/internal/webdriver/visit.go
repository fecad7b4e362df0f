package webdriver

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	cdpbrowser "github.com/chromedp/cdproto/browser"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/chromedriver"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/mask"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// maxCommands of one session are read and carried out at once. Others wait their turn.
	maxCommands = 4
	// maxSockets is how many of se:cdp and BiDi one session may have open.
	maxSockets = 16
	// maxQuotedBytes is how much of a driver's refusal goes into an ending.
	maxQuotedBytes = 500
)

var (
	endQuit       = fault.Saying(fault.EndClientLeft, "the client quit the session")
	endLastWindow = fault.Saying(fault.EndPageClosed, "the session's last window was closed")
)

// A visit is a WebDriver client's hold on a session, kept for it on the host.
type visit struct {
	// These are fixed.
	door     *door
	id       string
	session  *session.Session
	hosted   *session.Hosted
	setup    setup
	commands chan struct{} // has an element for each under way
	sockets  chan struct{} // the same

	want    func() // closes wanted
	wanted  chan struct{}
	started chan struct{} // closed once driver is set
	driver  *chromedriver.Driver
	over    chan struct{} // closed when the driver and the hold have gone
}

// drivers lets a hosted session's end wait for those of its visits. Each has a read lock for its life.
type drivers struct{ sync.RWMutex }

func (d *drivers) await() {
	d.Lock()
	defer d.Unlock()
}

func (d *door) newVisit(id string, s *session.Session, given setup) *visit {
	v := &visit{
		door: d, id: id, session: s, hosted: s.Hosted(), setup: given,
		commands: make(chan struct{}, maxCommands), sockets: make(chan struct{}, maxSockets),
		wanted: make(chan struct{}), started: make(chan struct{}), over: make(chan struct{}),
	}
	v.want = sync.OnceFunc(func() { close(v.wanted) })
	return v
}

// run is the visit's life, which ends with its session.
func (v *visit) run() {
	defer close(v.over)
	defer v.door.visits.retire(v)
	defer v.session.Close()
	select {
	case <-v.session.Context().Done():
	case <-v.wanted:
		_ = v.session.Guard().Do(func() { v.endFor(v.drive()) }) // either way, the session has its ending
	}
}

// drive runs a driver until it or the session ends, and returns why.
func (v *visit) drive() error {
	ctx, alive := v.session.Context(), v.door.drivers.Of(v.hosted)
	alive.RLock()
	defer alive.RUnlock()
	if err := v.hosted.Context().Err(); err != nil { // its folder may have been removed
		return err
	}
	program, err := v.door.supply.program(ctx)
	if err != nil {
		return err
	}
	conn, err := v.session.ConnectAside(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	v.driver, err = program.Start(ctx, chromedriver.Config{
		Conn: conn, Dir: v.hosted.Lease.Dir(), HostFiles: v.door.HostFiles, Downloads: v.downloads(), Capabilities: v.setup.Driver, Log: v.session.Log,
	})
	if err != nil {
		return err
	}
	defer v.driver.Close()
	if v.setup.Downloads != "" {
		if err := v.allowDownloads(ctx); err != nil {
			return err
		}
	}
	v.session.Log.Debug("driver started")
	close(v.started)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-v.driver.Done():
		return v.driver.Err()
	}
}

// endFor ends the session for its driver's failure, unless that only followed from the browser's end.
func (v *visit) endFor(err error) {
	if v.hosted.Context().Err() != nil || v.hosted.Lease.Session().Err() != nil {
		<-v.session.Context().Done()
	}
	refusal, refused := errors.AsType[*chromedriver.Error](err)
	switch {
	case v.session.Ending() != nil:
	case refused:
		v.session.End(fault.Saying(fault.EndDriverGone, "chromedriver would not start the session: "+mask.Cut(mask.Text(refusal.Message), maxQuotedBytes)))
	default:
		v.session.Log.Warn("chromedriver failed", "error", err)
		v.session.End(fault.EndDriverGone)
	}
}

// awaitDriver starts the driver if need be. An error is a refusal, or ctx's.
func (v *visit) awaitDriver(ctx context.Context) (*chromedriver.Driver, error) {
	v.want()
	select {
	case <-v.started:
		return v.driver, nil
	case <-v.session.Context().Done():
		return nil, ended(v.session.Ending())
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// end returns when nothing is left of the visit.
func (v *visit) end(why *fault.Ending) {
	v.session.End(why)
	<-v.over
}

// downloads is where they go: the session's folder, unless the client names another that it may use.
func (v *visit) downloads() string {
	if v.door.HostFiles && filepath.IsAbs(v.setup.Downloads) {
		return v.setup.Downloads
	}
	return "."
}

func (v *visit) servesFiles() bool { return v.setup.Downloads != "" && v.downloads() == "." }

// allowDownloads does for any Chrome what the driver does only for the headless shell, and what BiDi's mapper
// undoes as it starts. The behaviour lasts as long as the connection, which is left to end with the session.
func (v *visit) allowDownloads(ctx context.Context) error {
	conn, err := v.session.ConnectAside(ctx)
	if err != nil {
		return err
	}
	return conn.Ask(ctx, func(ctx context.Context, browser cdpclient.Caller) error {
		_, err := cdpclient.Call(ctx, browser, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: v.downloads()})
		return err
	})
}
