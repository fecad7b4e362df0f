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
		m.downloads.listening = true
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
	if event.State != downloadCompleted {
		return false
	}
	staged := filepath.Join(m.commons.staging, filepath.Base(event.GUID))
	if d == nil {
		m.aside(nil, func() error { return os.Remove(staged) }, func(error) {}) // at the latest, it goes with the browser
		return true
	}
	d.ending = true
	share := m.likelyOpener()
	m.aside(d.owner, func() error {
		_, err := os.Lstat(staged)
		return err
	}, func(err error) {
		if err != nil {
			m.downloadEnded(d, event)
			return
		}
		if d.owner == nil && share != nil {
			d.owner = share.owner
		}
		m.unstage(d, staged, event)
	})
	return true
}

// unstage delivers a complete download to its session, or else removes it.
func (m *Mux) unstage(d *download, staged string, event downloadEvent) {
	finish := func(failure error) {
		m.aside(d.owner, func() error { return os.Remove(staged) }, func(error) { // it fails if the file was moved
			if event.FilePath = d.path; failure != nil {
				d.refusal, event.State = failure, downloadCanceled
			}
			m.downloadEnded(d, event)
		})
	}
	if !d.isWanted() {
		finish(errDownloadsOff)
		return
	}
	s, name := d.owner, event.GUID
	if !s.downloadSetting.byGUID && filepath.IsLocal(d.name) {
		name = d.name
	}
	path := filepath.Join(s.downloadSetting.dir, filepath.Base(name))
	d.path = path
	moved := s.disposal.add() // so that the session's folder is not made again after its end
	m.aside(s, func() error {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return os.Rename(staged, path) //nolint:forbidigo // Chrome wrote it
	}, func(err error) {
		if moved(reply{}); errors.Is(err, syscall.EXDEV) { // a folder of the host's, on another file system
			m.aside(s, func() error { return copyFile(staged, path) }, finish)
		} else {
			finish(err)
		}
	})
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
