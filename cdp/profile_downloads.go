package cdp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	proto "github.com/chromedp/cdproto/target"
)

var errDownloadsOff = errors.New("the session has not allowed downloads; send Browser.setDownloadBehavior")

// downloadSetting is where a session on a profile wants its downloads.
type downloadSetting struct {
	dir    string
	byGUID bool // rather than by the name that the site suggests
}

// StageDownloads has a profile's downloads arrive in dir, from which each moves to its session's folder
// when it is complete: Chrome has one setting for the whole commons. Call it before the first session.
func (m *Mux) StageDownloads(ctx context.Context, dir string) error {
	decoy, err := roundTrip[struct {
		ID string `json:"browserContextId"`
	}](ctx, m, proto.CommandCreateBrowserContext, struct{}{})
	if err != nil {
		return err
	}
	m.locked(func() {
		m.commons.staging, m.commons.decoy = dir, decoy.ID
		m.downloads.listening, m.downloads.byGUID = true, map[string]*download{}
	})
	_, err = roundTrip[struct{}](ctx, m, methodDownloadBehavior, struct {
		downloadParams
		Path string `json:"downloadPath"`
	}{downloadParams{Behavior: "allowAndName", EventsEnabled: true}, dir})
	return err
}

// noteDownloadSetting takes a command that has been confined. Chrome must not apply it to the commons,
// which it would also reset when the client left. On the decoy, it still subscribes the client to the events.
func (s *Session) noteDownloadSetting(cmd *command) error {
	behavior, behaviorErr := param[string](cmd, "behavior")
	dir, dirErr := param[string](cmd, "downloadPath")
	if err := cmp.Or(behaviorErr, dirErr); err != nil {
		return err
	}
	if s.downloadSetting = nil; dir != "" {
		s.downloadSetting = &downloadSetting{dir, behavior == "allowAndName"}
	}
	if cmd.method != methodDownloadBehavior {
		cmd.done()
		return nil
	}
	cmd.set("browserContextId", s.mux.commons.decoy)
	cmd.forward(cmd.from)
	return nil
}

func (d *download) isWanted() bool {
	return d != nil && d.owner != nil && d.owner.downloadSetting != nil && !d.owner.disposing
}

// stagedDownloadProgressed reports whether it has dealt with the event, which may be about a context that a session created.
func (m *Mux) stagedDownloadProgressed(d *download, event downloadEvent) bool {
	if event.State == downloadInProgress {
		if isStray := d != nil && d.owner == nil; !d.isWanted() && (!isStray || event.ReceivedBytes > maxStrayBytes) {
			m.call(m.root, "Browser.cancelDownload", downloadParams{GUID: event.GUID}, nil) // finds nothing in another context
		}
		return false
	}
	if d != nil && d.path != "" {
		return true
	}
	staged := filepath.Join(m.commons.staging, filepath.Base(event.GUID))
	if _, err := os.Lstat(staged); err != nil || event.State != downloadCompleted {
		return false
	}
	if share := m.likelyOpener(); d != nil && d.owner == nil && share != nil {
		d.owner = share.owner
	}
	finish := func(err error) {
		_ = os.Remove(staged) // unless it was moved
		if event.FilePath = d.path; err != nil {
			d.refusal, event.State = err, downloadCanceled
		}
		m.downloadEnded(d, event)
	}
	switch {
	case d == nil:
		_ = os.Remove(staged) // at the latest, it goes with the browser
	case !d.isWanted():
		finish(errDownloadsOff)
	default:
		d.deliver(staged, event.GUID, finish)
	}
	return true
}

// deliver calls finish under the lock. It moves the file under the lock too, so that a session's folder is not made again after its end.
func (d *download) deliver(staged, guid string, finish func(error)) {
	to, name := d.owner.downloadSetting, guid
	if !to.byGUID && filepath.IsLocal(d.name) {
		name = d.name
	}
	d.path = filepath.Join(to.dir, filepath.Base(name))
	err := os.MkdirAll(to.dir, 0o700)
	if err == nil {
		err = os.Rename(staged, d.path)
	}
	if !errors.Is(err, syscall.EXDEV) {
		finish(err)
		return
	}
	mux, path := d.owner.mux, d.path
	go func() { // a folder of the host's, on another file system
		err := copyFile(staged, path)
		mux.locked(func() { finish(err) })
	}()
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
