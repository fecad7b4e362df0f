package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/pool/internal/chrome"
)

// windowPoll is short because full Chrome deletes the cookies with no expiry as its last window closes.
const windowPoll = 200 * time.Millisecond

// A Window is a visible Chrome on this machine, for a person.
type Window struct {
	Chrome    string   // as for FindChrome, though never the headless shell
	Args      []string // further flags
	NoSandbox bool     // implied as root
	URL       string   // of its first page
}

// Check reports whether there is a Chrome to show.
func (w Window) Check() error {
	_, err := chrome.FindVisible(w.Chrome)
	return cmp.Or(err, chrome.CheckArgs(w.Args))
}

// Show opens the window on a profile that has been lent to this process, with its
// cookies. It returns once the person has closed it, or ctx has ended, and all is on disk.
func (w Window) Show(ctx context.Context, dir string) (err error) {
	path, err := chrome.FindVisible(w.Chrome)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "browserpool-window-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	log := slog.New(slog.DiscardHandler)
	// Sign-in pages turn away a browser that says that it is automated.
	args := append([]string{"--disable-blink-features=AutomationControlled"}, w.Args...)
	launcher, err := chrome.Open(chrome.Config{Path: path, Args: args, NoSandbox: w.NoSandbox, DataDir: scratch, Visible: true}, log)
	if err != nil {
		return err
	}
	defer launcher.Close()
	started, err := launcher.LaunchOn(dir, nil)
	if err != nil {
		return err
	}
	p := process{started}
	mux := cdp.NewMux(p.transport(), cdp.Dedicated, log)
	ran := make(chan error, 1)
	go func() { ran <- mux.Run(context.Background()) }()
	defer func() { err = errors.Join(err, p.close()); <-ran }()

	if err := w.attend(ctx, mux, profile.Folder(dir)); err != nil {
		return fmt.Errorf("cannot show Chrome: %w: %w", err, p.explain())
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitTimeout)
	defer cancel()
	return p.exit(leaving, mux)
}

func (w Window) attend(ctx context.Context, mux *cdp.Mux, folder profile.Folder) error {
	launch, cancel := context.WithTimeout(context.WithoutCancel(ctx), launchTimeout)
	defer cancel()
	if _, err := mux.Start(launch); err != nil {
		return err
	}
	session, err := mux.NewSession(launch, cdp.SessionConfig{Pages: anyPages{}, HostFiles: true})
	if err != nil {
		return err
	}
	shown := &whileOpen{Session: session}
	cookies, err := folder.Restore(launch, nil, shown)
	if err != nil {
		return err
	}
	conn, err := session.ConnectPage(launch, w.URL)
	if err != nil {
		return err
	}
	conn.Close()
	shown.opened = true
	for last := false; !last; {
		last = wait.Sleep(ctx, windowPoll) != nil
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
		err := cookies.Save(saving)
		cancel()
		if session.Pages() == 0 || session.Err() != nil {
			break
		}
		if err != nil && !errors.Is(err, errNoWindow) && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return folder.YieldCookies(nil) // a cookie may have come since the last look
}

var errNoWindow = errors.New("the last window has closed")

// whileOpen takes no cookies for the profile's that were read after its last window closed.
type whileOpen struct {
	*cdp.Session
	opened bool
}

func (w *whileOpen) Cookies(ctx context.Context) ([]cdp.Cookie, error) {
	cookies, err := w.Session.Cookies(ctx)
	if w.opened && w.Pages() == 0 {
		return nil, errNoWindow
	}
	return cookies, err
}

// anyPages lets a person open as many tabs as they like.
type anyPages struct{}

func (anyPages) AcquirePage(context.Context) (func(), error)    { return func() {}, nil }
func (anyPages) TryAcquirePage(context.Context) (func(), error) { return func() {}, nil }
