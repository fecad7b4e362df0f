package cdp

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/input"
)

const (
	hostFilesHint = "the server must run with --allow-host-files"
	stagingHint   = "send it with PUT /sessions/{name}/files/{file}, or go through browserpool-chrome or browserpool tunnel"
)

// CheckURL returns why a page may not be opened on url, or nil. hostFiles allows
// file: URLs.
func CheckURL(url string, hostFiles bool) error {
	scheme, rest := splitScheme(url)
	switch scheme {
	case "http", "https", "data", "blob", "javascript":
		return nil
	case "":
		return errInvalidURL
	case "view-source":
		if inner, _ := splitScheme(rest); inner == "http" || inner == "https" || inner == "file" {
			return CheckURL(rest, hostFiles)
		}
	case "about": // any other about: page is a chrome: page
		if page, _, _ := strings.Cut(strings.Replace(rest, "?", "#", 1), "#"); page == "blank" || page == "srcdoc" {
			return nil
		}
	case "chrome": // tests use these to lose a renderer; other pages can crash the browser
		if page := strings.Trim(rest, "/"); page == "crash" || page == "kill" {
			return nil
		}
	case "file":
		if hostFiles {
			return nil
		}
		return errorf(codeServer, "file: URLs would read the server's files; for your own, go through browserpool-chrome or browserpool tunnel; for the server's, %s", hostFilesHint)
	}
	// Scripts look for the code with which Chrome gives up on a scheme that it doesn't know.
	return errorf(codeServer, "this %.40s: URL is not allowed (net::ERR_ABORTED); use http, https, data, blob or about:blank", scheme)
}

// splitScheme reads a URL as Chrome does: it drops spaces and control characters
// at the ends and tabs and line ends anywhere. The scheme is "" if there is none.
func splitScheme(url string) (scheme, rest string) {
	url = strings.TrimFunc(url, func(r rune) bool { return r <= ' ' })
	scheme, rest, found := strings.Cut(url, ":")
	scheme = strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n' || r == '\r':
			return -1
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A'
		}
		return r
	}, scheme)
	if !found || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-.") != "" {
		return "", url
	}
	return scheme, rest
}

// checkURL allows Chrome's own pages, which can reach the host's files, only to
// a session that may do that and has no neighbours.
func (s *Session) checkURL(url string) error {
	if s.mux.mode == Dedicated && s.config.HostFiles || s.isExtensions(url) {
		return nil
	}
	return CheckURL(url, s.config.HostFiles)
}

func navigate(cmd *command) error {
	url, err := param[string](cmd, "url")
	if err != nil {
		return err
	}
	if err := cmd.conn.session.checkURL(url); err != nil {
		return err
	}
	return forwardWithLocale(cmd)
}

// maxUploadFiles bounds the look-ups on disk for one command.
const maxUploadFiles = 1000

// inFolder returns where a path leads, and whether that is in the session's own folder. A relative path starts there.
func (s *Session) inFolder(path string) (string, bool) {
	if s.config.Dir == "" {
		return path, false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.config.Dir, path)
	}
	if _, own := s.nameInFolder(path); !own {
		return path, false
	}
	return filepath.Clean(path), true
}

func (s *Session) nameInFolder(path string) (string, bool) {
	name, err := filepath.Rel(s.config.Dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

// findUploads returns the paths to give Chrome, which would take one that leads nowhere for an empty file.
func (s *Session) findUploads(paths []string) ([]string, error) {
	if len(paths) > maxUploadFiles {
		return nil, fmt.Errorf("a command takes at most %d files; name their folder instead", maxUploadFiles)
	}
	found := make([]string, len(paths))
	for i, path := range paths {
		var own bool
		if found[i], own = s.inFolder(path); !own && !s.config.HostFiles {
			return nil, fmt.Errorf("%.200q would be read from the server's disk; %s, or %s", path, stagingHint, hostFilesHint)
		}
		if _, err := os.Stat(found[i]); err != nil || path == "" {
			return nil, fmt.Errorf("there is no file %.200q on the server; %s", path, stagingHint)
		}
	}
	return found, nil
}

// resolveUploads gives an opened command the paths that Chrome is to read, if it names any. It runs without the lock.
func resolveUploads(cmd *command) error {
	s := cmd.conn.session
	switch cmd.method {
	case dom.CommandSetFileInputFiles:
		files, err := param[[]string](cmd, "files")
		if err != nil || len(files) == 0 {
			return err
		}
		files, err = s.findUploads(files)
		cmd.set("files", files)
		return err
	case input.CommandDispatchDragEvent:
		data, err := param[input.DragData](cmd, "data")
		if err != nil || len(data.Files) == 0 {
			return err
		}
		data.Files, err = s.findUploads(data.Files)
		cmd.set("data", data)
		return err
	}
	return nil
}

func setFileInputFiles(cmd *command) error {
	if cmd.uploadErr == nil {
		cmd.forward(cmd.from)
	}
	return cmd.uploadErr
}

// dispatchDragEvent checks links too: a page with no drop handler opens one.
func dispatchDragEvent(cmd *command) error {
	data, err := param[input.DragData](cmd, "data")
	if err := cmp.Or(cmd.uploadErr, err); err != nil {
		return err
	}
	s := cmd.conn.session
	for _, item := range data.Items {
		if item == nil || !strings.EqualFold(item.MimeType, "text/uri-list") {
			continue
		}
		for line := range strings.Lines(item.Data) {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			if err := s.checkURL(line); err != nil {
				return err
			}
		}
		if scheme, _ := splitScheme(item.Data); scheme != "" { // Chrome reads the list as one URL
			if err := s.checkURL(item.Data); err != nil {
				return err
			}
		}
	}
	cmd.forward(cmd.from)
	return nil
}

// getFileInfo minds that the BiDi mapper asks what an input has before it gives it other files. It is told their names in the session's folder.
func getFileInfo(cmd *command) error {
	s, refusal := cmd.conn.session, fmt.Errorf("%s tells of the server's files; %s", cmd.method, hostFilesHint)
	switch {
	case s.config.HostFiles:
		cmd.forward(cmd.from)
	case cmd.conn.binding == nil:
		return refusal
	default:
		cmd.ask(cmd.from, func(r reply) {
			info, err := result[dom.GetFileInfoResult](r)
			switch name, own := s.nameInFolder(info.Path); {
			case err != nil || info.Path == "": // a script made the file
				cmd.relay(r)
			case own:
				cmd.answer(dom.GetFileInfoResult{Path: name})
			default:
				cmd.fail(refusal)
			}
		})
	}
	return nil
}
