package cdp

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	proto "github.com/chromedp/cdproto/target"
)

const (
	methodDownloadBehavior = "Browser.setDownloadBehavior"
	downloadInProgress     = "inProgress"
	downloadCompleted      = "completed"
	downloadCanceled       = "canceled"

	// maxStrayBytes bounds a download whose session is known only by where its file ends up.
	maxStrayBytes = 16 << 20
)

// DownloadQuota accounts for what Chrome writes to a session's folder.
// Reserve and Abandon are called under the Mux's lock, and must not wait for a disk.
type DownloadQuota interface {
	// Reserve holds room for a download, which is cancelled if there is none.
	Reserve(guid string, bytes int64) error
	// Keep counts a finished download, by its path within the folder. If there is no room, it removes the file.
	Keep(guid, name string, bytes int64) error
	// Abandon gives up a download's room.
	Abandon(guid string)
}

// downloadWatch is what the multiplexer knows of downloads. It listens to them
// itself, since a client need not ask for their events, nor stay to hear them.
type downloadWatch struct {
	listening bool
	byGUID    map[string]*download
	naming    map[string]*naming
	// The download of which a page last told its client.
	newGUID  string
	newOwner *Session
}

type download struct {
	owner   *Session // nil for a stray
	name    string   // the one that its site suggests
	path    string   // where it was moved to, on a profile
	refusal error
	ending  bool // Chrome has finished with it
	ended   bool
	held    []func() // its last events for clients, until it is known whether the file may stay
}

type downloadEvent struct {
	GUID              string   `json:"guid"`
	FrameID           proto.ID `json:"frameId,omitzero"`
	URL               string   `json:"url,omitzero"`
	SuggestedFilename string   `json:"suggestedFilename,omitzero"`
	TotalBytes        float64  `json:"totalBytes"`
	ReceivedBytes     float64  `json:"receivedBytes"`
	State             string   `json:"state"`
	FilePath          string   `json:"filePath,omitzero"`
}

// confineDownloads sends downloads to the session's own folder instead of a path
// outside it. Playwright names one whenever it connects, so a refusal would lock it out.
func confineDownloads(cmd *command, in *browserContext) error {
	s := cmd.conn.session
	behavior, err := param[string](cmd, "behavior")
	if err != nil {
		return err
	}
	asked, err := param[string](cmd, "downloadPath")
	if err != nil {
		return err
	}
	if in != nil && !slices.Contains(s.contexts, in) { // Its page is still there, but its disposal has begun.
		return errNoContext(in.id)
	}
	path, own := s.inFolder(asked)
	switch {
	case behavior != "allow" && behavior != "allowAndName":
		delete(cmd.members, "downloadPath")
	case s.config.HostFiles && (!own || asked == ""):
	case s.config.Dir == "":
		delete(cmd.members, "downloadPath")
		cmd.set("behavior", "deny")
	default:
		if !own {
			path = s.config.Dir
		}
		cmd.set("downloadPath", path)
		s.watchDownloads(in)
	}
	if in != nil && in.share {
		return s.noteDownloadSetting(cmd)
	}
	if in != nil && behavior == "allow" && s.mux.mode != Dedicated {
		in.namesDownloads = true
		s.mux.listenToDownloads(in)
	}
	cmd.forward(cmd.from)
	return nil
}

func setBrowserDownloadBehavior(cmd *command) error {
	in, err := scopeContext(cmd)
	if err == nil {
		err = keepUsualDownloads(cmd, in)
	}
	if err != nil {
		return err
	}
	return confineDownloads(cmd, in)
}

// usualDownloads is where a client has sent a context's downloads. It has the place of the folder in Chrome's preferences.
type usualDownloads struct {
	setOn          *targetSession // it ends with that
	behavior, path string
}

// keepUsualDownloads minds that the BiDi mapper asks for the default behaviour as it starts, only to get the events.
func keepUsualDownloads(cmd *command, in *browserContext) error {
	behavior, err := param[string](cmd, "behavior")
	if err != nil {
		return err
	}
	switch usual := in.usualDownloads; {
	case cmd.conn.binding == nil:
		path, err := param[string](cmd, "downloadPath")
		in.usualDownloads = &usualDownloads{cmd.from, behavior, path}
		return err
	case behavior == "default" && usual != nil && !usual.setOn.detached:
		cmd.set("behavior", usual.behavior)
		cmd.set("downloadPath", usual.path)
	}
	return nil
}

func setPageDownloadBehavior(cmd *command) error {
	return confineDownloads(cmd, cmd.from.target.context)
}

type downloadParams struct {
	Context       string `json:"browserContextId,omitzero"`
	GUID          string `json:"guid,omitzero"`
	Behavior      string `json:"behavior,omitzero"`
	EventsEnabled bool   `json:"eventsEnabled,omitzero"`
}

// parameter is how a command names the context: Chrome's own default goes unnamed.
func (c *browserContext) parameter() string {
	if c.real {
		return ""
	}
	return c.id
}

// watchDownloads holds the session's downloads to its quota from now on.
func (s *Session) watchDownloads(in *browserContext) {
	if s.config.Downloads != nil && in != nil {
		s.hasQuota = true
		s.mux.listenToDownloads(in)
	}
}

func (m *Mux) listenToDownloads(in *browserContext) {
	if !m.downloads.listening {
		// One subscription covers every context. Chrome takes it only together with a behaviour, which the client's command then replaces.
		m.downloads.listening = true
		m.call(m.root, methodDownloadBehavior, downloadParams{Context: in.parameter(), Behavior: "default", EventsEnabled: true}, nil)
	}
}

// ownerOfDownload returns nil if that can't be told. The frame is a target, unless it is an iframe
// in its page's process. For that one, Chrome has just sent the same news to the page, if its client listens.
func (m *Mux) ownerOfDownload(begun downloadEvent) *Session {
	if t := m.targets[begun.FrameID]; t != nil {
		return t.owner()
	}
	if begun.GUID == m.downloads.newGUID {
		return m.downloads.newOwner
	}
	if m.mode == Dedicated {
		for s := range m.sessions {
			return s
		}
	}
	return nil
}

// heardOnRoot takes an event of the multiplexer's own subscription.
func (m *Mux) heardOnRoot(e envelope) error {
	switch string(e.method) {
	case "Browser.downloadWillBegin":
		return handle(e, m.downloadBegan)
	case "Browser.downloadProgress":
		return handle(e, m.downloadProgressed)
	}
	return nil
}

func (m *Mux) downloadBegan(event downloadEvent) {
	maps.DeleteFunc(m.downloads.byGUID, func(_ string, d *download) bool { return d.owner != nil && d.owner.disposing })
	owner := m.ownerOfDownload(event)
	m.downloads.byGUID[event.GUID] = &download{owner: owner, name: event.SuggestedFilename}
	m.namingBegan(event.GUID, owner)
	owner.noteDownload(event)
}

func (m *Mux) downloadProgressed(event downloadEvent) {
	if event.State == downloadCompleted {
		m.namingEnded(event.GUID)
	}
	d := m.downloads.byGUID[event.GUID]
	size := int64(max(event.TotalBytes, event.ReceivedBytes))
	if d != nil {
		m.acting = d.owner
	}
	switch {
	case d != nil && d.ending:
	case m.commons != nil && m.stagedDownloadProgressed(d, event):
	case d == nil:
	case event.State != downloadInProgress:
		m.downloadEnded(d, event)
	case d.owner == nil && size > maxStrayBytes:
		for s := range m.sessions {
			s.cancelDownload(event.GUID)
		}
	case d.owner != nil && d.owner.hasQuota:
		if d.refusal = cmp.Or(d.refusal, d.owner.config.Downloads.Reserve(event.GUID, size)); d.refusal != nil {
			d.owner.cancelDownload(event.GUID)
		}
	}
}

// cancelDownload tries each context, since events don't say which has the download.
func (s *Session) cancelDownload(guid string) {
	if !s.hasQuota {
		return
	}
	for _, c := range s.contexts {
		s.mux.call(s.mux.root, "Browser.cancelDownload", downloadParams{Context: c.parameter(), GUID: guid}, nil)
	}
}

// downloadEnded counts the file, if it is in a session's folder.
func (m *Mux) downloadEnded(d *download, event downloadEvent) {
	d.ending = true
	if d.owner != nil && d.owner.hasQuota {
		d.owner.config.Downloads.Abandon(event.GUID)
	}
	for s := range m.sessions {
		if !s.hasQuota || event.State != downloadCompleted || !filepath.IsAbs(event.FilePath) {
			continue
		}
		if name, own := s.nameInFolder(event.FilePath); own {
			file := filepath.ToSlash(name)
			m.aside(s, func() error { return s.config.Downloads.Keep(event.GUID, file, int64(event.ReceivedBytes)) }, func(err error) {
				d.owner, d.refusal = s, err
				m.tellOfEnd(d, event.GUID, file)
			})
			return
		}
	}
	m.tellOfEnd(d, event.GUID, "")
}

func (m *Mux) tellOfEnd(d *download, guid, file string) {
	if d.owner != nil && (file != "" || d.refusal != nil) {
		d.owner.reportDownload(guid, file, d)
	}
	d.ended = true
	for _, tell := range d.held {
		tell()
	}
	// By this reply, Chrome has told every client too.
	m.call(m.root, methodPing, nil, func(reply) { delete(m.downloads.byGUID, guid) })
}

// ReportDownloads has the connection sent Browserpool.downloadEnded for each download that
// reaches the session's folder or doesn't fit, ahead of Chrome's own last event about it.
//
// Deprecated: only browserpool's own packages have a use for it.
func (c *Conn) ReportDownloads() error { return c.ifOpen(func() { c.hearsOfFiles = true }) }

func (s *Session) reportDownload(guid, file string, d *download) {
	report := struct {
		GUID              string `json:"guid"`
		SuggestedFilename string `json:"suggestedFilename"`
		File              string `json:"file,omitzero"`
		Error             string `json:"error,omitzero"`
	}{GUID: guid, SuggestedFilename: d.name, File: file}
	if d.refusal != nil {
		report.File, report.Error = "", d.refusal.Error()
		s.mux.aside(s, func() error {
			s.config.Log.Info("download cancelled", "error", report.Error)
			return nil
		}, func(error) {})
	}
	for c := range s.conns {
		if c.hearsOfFiles {
			c.root.emit(ownDomain+"downloadEnded", encode(report))
		}
	}
}

// mayHear reports whether an event on a client's target session is to be passed on now. Only
// a browser target hears of other sessions, and of its events only those about downloads can be told apart.
func (ts *targetSession) mayHear(e envelope) bool {
	m, s := ts.conn.mux, ts.conn.session
	ours := m.mode == Dedicated || ts.target.kind != kindBrowser
	switch string(e.method) {
	case "Page.downloadWillBegin", "Page.downloadProgress", "Browser.downloadWillBegin", "Browser.downloadProgress":
	default:
		return ours
	}
	event, err := eventParams[downloadEvent](e)
	switch {
	case err != nil:
		return ours
	case string(e.method) == "Page.downloadWillBegin":
		m.downloads.newGUID, m.downloads.newOwner = event.GUID, s
		s.noteDownload(event)
		return true
	case string(e.method) == "Browser.downloadWillBegin":
		if !ours && m.ownerOfDownload(event) != s {
			return false
		}
		if ts.downloads == nil {
			ts.downloads = map[string]struct{}{}
		}
		ts.downloads[event.GUID] = struct{}{}
		s.noteDownload(event)
		return true
	}
	if _, begun := ts.downloads[event.GUID]; !begun && !ours {
		return false
	}
	if event.State == downloadInProgress {
		return true
	}
	delete(ts.downloads, event.GUID)
	d := m.downloads.byGUID[event.GUID]
	if d == nil {
		return true
	}
	method := string(e.method)
	tell := func() {
		if event.FilePath = cmp.Or(d.path, event.FilePath); d.refusal != nil {
			event.State, event.FilePath = downloadCanceled, ""
		}
		if !ts.detached {
			ts.emit(method, encode(event))
		}
	}
	if d.ended {
		tell()
	} else {
		d.held = append(d.held, tell)
	}
	return false
}
