package driver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/dom"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// maxInlineBytes is the size of the largest file that a result may hold.
	maxInlineBytes = 64 << 20
	// downloadGrace is how long a step waits for a download that the step before may have asked for.
	downloadGrace  = 2 * time.Second
	downloadFolder = "downloads"
)

// A File is one that an action made. It is in the session's folder, in the result, or both.
type File struct {
	Size    int64  `json:"size"`
	Path    string `json:"path,omitempty"` // in the session's folder
	Href    string `json:"href,omitempty"` // the route that serves it
	content string
}

// Content returns the file as a data: URL, or "" if it is only in the session's folder.
func (f File) Content() string { return f.content }

func dataURL(mediaType string, content []byte) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(content)
}

// deliver stores content as name, if there is one, and keeps it in the result unless it can be fetched later.
func (d *Driver) deliver(ctx context.Context, name, mediaType string, content []byte) (File, error) {
	file := File{Size: int64(len(content))}
	if name != "" {
		if err := d.session.PutFile(ctx, name, bytes.NewReader(content)); err != nil {
			return file, err
		}
		file = d.stored(name, file.Size)
	}
	if file.Href == "" || d.step.Output {
		file.content = dataURL(mediaType, content)
	}
	return file, nil
}

func (d *Driver) stored(name string, size int64) File {
	file := File{Size: size, Path: name}
	if d.step.Kept {
		file.Href = (&url.URL{Path: path.Join("/sessions", d.session.Name(), "files", name)}).EscapedPath()
	}
	return file
}

func checkPath(field, name string) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q must be a relative path, such as report.pdf, since it is in the session's folder and not elsewhere on the server", field)
	}
	return nil
}

type (
	UploadParams struct {
		Selector
		FilePath      string  `json:"file_path" required:"text"`
		Content       *string `json:"content,omitempty"`
		ContentBase64 *string `json:"content_base64,omitempty"`
		Wait
	}
	Uploaded struct {
		Selector
		File string `json:"file"`
		Size int64  `json:"size"`
	}
)

func (p UploadParams) Check() error {
	if p.Content != nil && p.ContentBase64 != nil {
		return errors.New(`give "content" or "content_base64", not both`)
	}
	if content := p.content(); content != nil {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return fmt.Errorf(`"content_base64" cannot be decoded (%w); use standard base64`, err)
		}
	}
	return cmp.Or(p.Selector.Check(), checkPath("file_path", p.FilePath))
}

func (p UploadParams) content() io.Reader {
	switch {
	case p.Content != nil:
		return strings.NewReader(*p.Content)
	case p.ContentBase64 != nil:
		return base64.NewDecoder(base64.StdEncoding, strings.NewReader(*p.ContentBase64))
	}
	return nil
}

func (d *Driver) Upload(ctx context.Context, p UploadParams) (Uploaded, error) {
	result := Uploaded{Selector: p.Selector, File: path.Base(p.FilePath)}
	if content := p.content(); content != nil {
		if err := d.session.PutFile(ctx, p.FilePath, content); err != nil {
			return result, err
		}
	}
	file, err := d.session.OpenFile(ctx, p.FilePath)
	if err != nil {
		return result, err
	}
	defer file.Close()
	if result.Size, err = io.Copy(io.Discard, file); err != nil {
		return result, err
	}
	return result, d.aim(ctx, p.Selector, p.Wait, "aimUpload", nil, func(ctx context.Context, _ *tab, found aimed) error {
		input, err := found.place.Object(ctx, pageScript, "fileInput", nil, p.query())
		if err == nil {
			_, err = cdpclient.Call(ctx, found.place, dom.SetFileInputFiles, dom.SetFileInputFilesParams{Files: []string{p.FilePath}, ObjectID: input})
		}
		return err
	})
}

// downloads follows the latest download.
type downloads struct {
	last, reported *download
}

type download struct {
	browser.EventDownloadWillBegin
	state browser.DownloadProgressState
	size  int64
}

func (d *Driver) watchDownloads(ctx context.Context, b *engine.Browser) error {
	b.Listen(func(event any) {
		d.mu.Lock()
		defer d.mu.Unlock()
		switch event := event.(type) {
		case *browser.EventDownloadWillBegin:
			d.downloads.last = &download{EventDownloadWillBegin: *event, state: browser.DownloadProgressStateInProgress}
		case *browser.EventDownloadProgress:
			if last := d.downloads.last; last != nil && last.GUID == event.GUID {
				last.state, last.size = event.State, int64(event.ReceivedBytes)
			}
		}
	})
	_, err := cdpclient.Call(ctx, b, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllowAndName, DownloadPath: downloadFolder, EventsEnabled: new(true),
	})
	return err
}

func (d *Driver) lastDownload() *download {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.downloads.last
}

// awaitDownload returns the latest download, after a short wait if that is still known.
func (d *Driver) awaitDownload(ctx context.Context, known *download) *download {
	ctx, cancel := context.WithTimeout(ctx, downloadGrace)
	defer cancel()
	_ = engine.Poll(ctx, func() (bool, error) { return d.lastDownload() != known, nil }) // there need not be one
	return d.lastDownload()
}

type (
	Download struct {
		URL      string `json:"url"`
		Filename string `json:"filename"` // as the site suggests
		File
	}
	LastDownload struct {
		Download *Download `json:"download"`
	}
)

// Content is that of the file, if there is one.
func (l LastDownload) Content() string {
	if l.Download == nil {
		return ""
	}
	return l.Download.content
}

func (d *Driver) GetLastDownload(ctx context.Context, p Wait) (LastDownload, error) {
	last := d.awaitDownload(ctx, d.downloads.reported)
	if d.downloads.reported = last; last == nil {
		return LastDownload{}, nil
	}
	var now download
	err := await(ctx, p, "the download to finish", func(context.Context) (bool, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		now = *d.downloads.last
		return now.state != browser.DownloadProgressStateInProgress, nil
	})
	if err != nil {
		return LastDownload{}, err
	}
	got := &Download{shorten(now.URL), now.SuggestedFilename, d.stored(path.Join(downloadFolder, now.GUID), now.size)}
	switch {
	case now.state == browser.DownloadProgressStateCanceled:
		err = fault.StepFailed.Errorf("the download of %.200q was cut off, or did not fit in the session's folder", got.Filename)
	case got.Href != "":
	case got.Size > maxInlineBytes:
		err = fault.TooLarge.Errorf("the download is over %d MiB; use ?session=NAME, and fetch it from the session's folder", maxInlineBytes>>20)
	default:
		got.content, err = d.readFile(ctx, got.Path)
	}
	return LastDownload{got}, err
}

func (d *Driver) readFile(ctx context.Context, name string) (string, error) {
	file, err := d.session.OpenFile(ctx, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return dataURL("application/octet-stream", content), err
}
