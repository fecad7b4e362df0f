package bridge

import (
	"context"
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
)

const (
	// frameTimeout is how long a page has to say whose frame a request is from, if its referrer does not.
	frameTimeout = 10 * time.Second
	// maxFileReports are made in a session, of files that were kept from a page.
	maxFileReports = 20
)

// A fileRequest is what is needed of Fetch.requestPaused.
type fileRequest struct {
	RequestID    fetch.RequestID `json:"requestId"`
	FrameID      string          `json:"frameId"`
	ResourceType string          `json:"resourceType"`
	Request      struct {
		URL     string `json:"url"`
		Headers struct {
			Referer string `json:"Referer"`
			Origin  string `json:"Origin"`
		} `json:"headers"`
	} `json:"request"`
}

func (r fileRequest) isDocument() bool { return r.ResourceType == "Document" }

// opensPage reports whether it is for the top frame.
func (r fileRequest) opensPage(from *interceptedPage) bool {
	return r.isDocument() && r.FrameID == string(from.target)
}

// onlyEmbeds reports whether Chrome lets a file's page make it with no flag. A module has an Origin, as has anything else that needs CORS.
func (r fileRequest) onlyEmbeds(path string) bool {
	switch r.ResourceType {
	case "Document", "Font":
		return true
	case "Stylesheet", "Script", "Image":
		return r.Request.Headers.Origin == ""
	case "Media": // which subtitles are too, and a script can read those
		return r.Request.Headers.Origin == "" && !strings.EqualFold(filepath.Ext(path), ".vtt")
	}
	return false
}

func (s *Session) answerRequest(from *interceptedPage, event message) {
	var r fileRequest
	if event.ParamsInto(&r) != nil {
		return
	}
	on := s.conn.On(from.session)
	if r.Request.URL == "file:///favicon.ico" { // which Chrome asks of a site, and not of a disk
		_ = on.Send(s.ctx, fetch.CommandFulfillRequest, fetch.FulfillRequestParams{RequestID: r.RequestID, ResponseCode: http.StatusNoContent}, nil)
		return
	}
	path, err := s.checkRequest(from, r)
	if err == nil {
		s.interceptor.reads <- struct{}{}
		var content []byte
		if content, err = s.files.read(path, r.Request.Headers.Referer); err == nil {
			if r.opensPage(from) {
				s.files.remember(openedFile{path: path})
			}
			_ = on.Send(s.ctx, fetch.CommandFulfillRequest, s.files.answer(r, path, content), nil) // these fail only once the session has ended
		}
		<-s.interceptor.reads
	}
	if err == nil {
		return
	}
	reason := network.ErrorReasonFailed
	if !errors.Is(err, fs.ErrNotExist) {
		address, _, _ := strings.Cut(r.Request.URL, "?")
		reason = network.ErrorReasonAccessDenied
		s.reportFile("a page may not load %.500q: %v", address, err)
	}
	_ = on.Send(s.ctx, fetch.CommandFailRequest, fetch.FailRequestParams{RequestID: r.RequestID, ErrorReason: reason}, nil)
}

func (s *Session) reportFile(format string, args ...any) {
	if s.fileReports.Add(1) <= maxFileReports {
		s.server.report(format, args...)
	}
}

// checkRequest returns the path that is asked for, if that is by a file's page, or is to open a page that has been open.
func (s *Session) checkRequest(from *interceptedPage, r fileRequest) (path string, err error) {
	if path, err = pathOf(r.Request.URL); err != nil {
		return "", err
	}
	referrer := r.Request.Headers.Referer
	var allowed bool
	switch {
	case strings.HasPrefix(referrer, "file:///"): // a page can hide its origin, but cannot claim another
		allowed = true
	case r.opensPage(from):
		allowed = s.files.mayOpen(path, referrer == "")
	default:
		allowed = s.inFilesFrame(from, r)
	}
	switch {
	case !allowed:
		return "", errors.New("nothing shows that a file's page asked for it")
	case !r.onlyEmbeds(path) && !s.files.readable:
		return "", errors.New("as in Chrome, modules, workers and scripts that read a file need --allow-file-access-from-files")
	}
	return path, nil
}

type frameTree struct {
	Frame struct {
		ID     string `json:"id"`
		URL    string `json:"url"`
		Origin string `json:"securityOrigin"`
	} `json:"frame"`
	Children []frameTree `json:"childFrames"`
}

// inFilesFrame asks the page whether a file is in the frame that wants a resource, or around the empty one that wants a document.
func (s *Session) inFilesFrame(from *interceptedPage, r fileRequest) bool {
	ctx, cancel := context.WithTimeout(s.ctx, frameTimeout)
	defer cancel()
	var got struct {
		Tree frameTree `json:"frameTree"`
	}
	var found func(tree frameTree, inFile bool) bool
	found = func(tree frameTree, inFile bool) bool {
		isFile := tree.Frame.Origin == "file://" || inFile && tree.Frame.URL == "about:srcdoc"
		if tree.Frame.ID == r.FrameID {
			return isFile || inFile && r.isDocument() && (tree.Frame.URL == "" || tree.Frame.URL == "about:blank")
		}
		return slices.ContainsFunc(tree.Children, func(child frameTree) bool { return found(child, isFile) })
	}
	return s.conn.On(from.session).Call(ctx, page.CommandGetFrameTree, nil, &got) == nil && found(got.Tree, false)
}

// showsAsPage are the types of document that keep the origin of the page that frames or opens them.
var showsAsPage = []string{"text/html", "application/xhtml+xml", "image/svg+xml", "application/pdf"}

// answer has headers that make a page as like a file's as they can.
func (f *fileURLs) answer(r fileRequest, path string, content []byte) fetch.FulfillRequestParams {
	kind := typeOf(path, content)
	policy := "frame-ancestors 'self'"
	if !slices.Contains(showsAsPage, kind) && !f.readable {
		policy += "; sandbox allow-scripts allow-downloads" // or a script could read any file by framing it
	}
	switch kind {
	case "text/html":
		content = f.referencesInHTML(content)
	case "text/css":
		content = f.references(content)
	}
	if strings.HasPrefix(kind, "text/") && r.isDocument() && utf8.Valid(content) && !namesCharset.Match(content[:min(len(content), 1024)]) {
		kind += "; charset=utf-8" // Chrome detects that only in a file
	}
	headers := []*fetch.HeaderEntry{
		{Name: "Content-Type", Value: kind}, {Name: "Cache-Control", Value: "no-store"},
		{Name: "Referrer-Policy", Value: "same-origin"}, {Name: "Content-Security-Policy", Value: policy},
	}
	if !f.readable { // or a file that is loaded as a script would be quoted in its error
		headers = append(headers, &fetch.HeaderEntry{Name: "X-Content-Type-Options", Value: "nosniff"})
	}
	return fetch.FulfillRequestParams{RequestID: r.RequestID, ResponseCode: http.StatusOK, ResponseHeaders: headers, Body: content}
}

// typeOf goes by the name, and like Chrome takes no file for HTML by its content alone.
func typeOf(path string, content []byte) string {
	kind := mime.TypeByExtension(filepath.Ext(path))
	if strings.EqualFold(filepath.Ext(path), ".cjs") { // which few systems know
		kind = "text/javascript"
	}
	if kind == "" {
		kind = strings.Replace(http.DetectContentType(content), "text/html", "text/plain", 1)
	}
	kind, _, _ = strings.Cut(kind, ";")
	return kind
}

var namesCharset = regexp.MustCompile(`(?i)charset\s*=`)
