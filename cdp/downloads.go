package cdp

import proto "github.com/chromedp/cdproto/target"

// confineDownloads sends downloads to the session's own folder instead of the
// path that the client named. Playwright names one whenever it connects, so a
// refusal would lock it out.
func confineDownloads(cmd *command) error {
	config := cmd.conn.session.config
	if config.HostFiles {
		return nil
	}
	behavior, err := param[string](cmd, "behavior")
	if err != nil {
		return err
	}
	delete(cmd.members, "downloadPath")
	switch {
	case behavior != "allow" && behavior != "allowAndName":
	case config.Dir == "":
		cmd.set("behavior", "deny")
	default:
		cmd.set("downloadPath", config.Dir)
	}
	return nil
}

func setBrowserDownloadBehavior(cmd *command) error {
	if err := confineDownloads(cmd); err != nil {
		return err
	}
	return inContext(cmd)
}

func setPageDownloadBehavior(cmd *command) error {
	if err := confineDownloads(cmd); err != nil {
		return err
	}
	cmd.forward(cmd.from)
	return nil
}

type downloadEvent struct {
	GUID    string   `json:"guid"`
	FrameID proto.ID `json:"frameId"`
	State   string   `json:"state"`
}

// mayHear reports whether an event on a client's target session is about the
// client's own session. Only a browser target hears of others, and of its events
// only those about downloads can be told apart.
func (ts *targetSession) mayHear(e envelope) bool {
	m, s := ts.conn.mux, ts.conn.session
	if m.mode == Dedicated {
		return true
	}
	if ts.target.kind != kindBrowser {
		if string(e.method) == "Page.downloadWillBegin" {
			if download, err := eventParams[downloadEvent](e); err == nil {
				s.newDownload = download.GUID
			}
		}
		return true
	}
	download, err := eventParams[downloadEvent](e)
	if err != nil {
		return false
	}
	switch string(e.method) {
	case "Browser.downloadWillBegin":
		// The frame is a target, unless it is an iframe in its page's process. For
		// that one, Chrome has just sent the same news to the page.
		if t := m.targets[download.FrameID]; (t == nil || t.owner() != s) && download.GUID != s.newDownload {
			return false
		}
		if ts.downloads == nil {
			ts.downloads = map[string]struct{}{}
		}
		ts.downloads[download.GUID] = struct{}{}
		return true
	case "Browser.downloadProgress":
		_, ours := ts.downloads[download.GUID]
		if download.State != "inProgress" {
			delete(ts.downloads, download.GUID)
		}
		return ours
	}
	return false
}
