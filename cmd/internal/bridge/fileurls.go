package bridge

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/webfile"
)

// maxOpened is how many of the files that were opened as pages are remembered, so that they can be reloaded.
const maxOpened = 4096

// fileURLs has this machine's file: URLs loaded from an origin that stands for it. Chrome is never given a
// file: URL, so no page gains a right to the node's disk, and clients are never shown the origin.
type fileURLs struct {
	// origin is under localhost, to be a secure context, and at a port that Chrome refuses
	// to dial, so that what escapes interception reaches nobody.
	origin  string
	folders func() (folders, error)
	// readable lets a page's scripts read files, as --allow-file-access-from-files does. It is fixed once there are clients.
	readable bool
	used     atomic.Bool // a local client has asked for a file

	mu     sync.Mutex
	opened []openedFile // oldest first
}

type openedFile struct {
	path    string
	awaited bool // a local client has asked for it, and Chrome has yet to
}

func (f *fileURLs) init() {
	f.origin = "http://file-" + strings.ToLower(rand.Text()) + ".localhost:1"
	f.folders = sync.OnceValues(func() (folders, error) { return servedFolders(os.Getenv(foldersVariable)) })
}

// fileStart is what comes before the path in a file: URL of this machine, read as leniently as Chrome does.
var fileStart = regexp.MustCompile(`(?i)^[\x00- ]*file:([/\\]{2}localhost)?[/\\]*`)

// standIn returns the URL by which Chrome knows a file. The rest is left for Chrome to escape.
func (f *fileURLs) standIn(address string) string {
	return fileStart.ReplaceAllLiteralString(address, f.origin+"/")
}

// ask takes a local client's word that a file is to be a page. One that is missing is no error, since Chrome has a page for that.
func (f *fileURLs) ask(address string) (missing bool, err error) {
	served, err := f.folders()
	if err != nil {
		return false, err
	}
	path, err := pathOf(address)
	if err == nil {
		_, _, err = served.find(path)
	}
	if missing = errors.Is(err, fs.ErrNotExist); err != nil && !missing {
		return false, fmt.Errorf("cannot open %.500q: %w", address, err)
	}
	f.remember(openedFile{path, true})
	f.used.Store(true)
	return missing, nil
}

func (f *fileURLs) remember(file openedFile) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened = slices.DeleteFunc(f.opened, func(other openedFile) bool { return other.path == file.path })
	f.opened = append(f.opened[max(0, len(f.opened)+1-maxOpened):], file)
}

// mayOpen reports whether a local client has just asked for a file, or else whether it may be reloaded.
func (f *fileURLs) mayOpen(path string, reloads bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.opened, func(file openedFile) bool { return file.path == path })
	if i < 0 {
		return false
	}
	awaited := f.opened[i].awaited
	f.opened[i].awaited = false
	return awaited || reloads
}

// pageParts are the extensions of what pages are made of.
var pageParts = strings.Fields(`.html .htm .xhtml .css .js .mjs .cjs .svg .png .apng .jpg .jpeg .gif .webp .avif .bmp .ico
	.woff .woff2 .ttf .otf .mp4 .m4a .m4v .webm .mp3 .ogg .oga .ogv .opus .wav .flac`)

// read is for a page's request, of which there is only the server's word. So it keeps back a hidden file or folder,
// such as .env or .git, and a file that is no part of a page, such as a key, unless something on this machine names that.
func (f *fileURLs) read(path, referrer string) ([]byte, error) {
	served, err := f.folders()
	if err != nil {
		return nil, err
	}
	if hidden := lastHidden(path); hidden != "" {
		reveals := func(named string) bool { _, inside := within(hidden, named); return inside }
		if !f.hasOpened(reveals) && !slices.ContainsFunc(served, func(one folder) bool { return reveals(one.named) || reveals(one.real) }) {
			return nil, fmt.Errorf("it is hidden; add %.500q to %s to have it served", hidden, foldersVariable)
		}
	}
	wanted := f.readable || slices.Contains(pageParts, strings.ToLower(filepath.Ext(path))) || served.lists(path) ||
		f.hasOpened(func(opened string) bool { return opened == path }) || f.linksTo(referrer, path)
	if !wanted {
		return nil, fmt.Errorf("it is not of a kind that pages are made of, and no tag in its page names it; add its folder to %s to have it served", foldersVariable)
	}
	return served.read(path)
}

func (f *fileURLs) hasOpened(match func(path string) bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.opened, func(file openedFile) bool { return match(file.path) })
}

// linksTo reports whether the page at address, as it is on this machine, refers to a file.
func (f *fileURLs) linksTo(address, path string) bool {
	page, err := pathOf(address)
	if err != nil {
		return false
	}
	markup, err := f.read(page, "")
	return err == nil && typeOf(page, markup) == "text/html" && refersTo(markup, webfile.Resolve(new(url.URL), address), path)
}

// An unmasking transport turns the origin back into file:// in all that the server says.
type unmasking struct {
	cdpclient.Transport
	files *fileURLs
}

func (u unmasking) Receive(ctx context.Context) ([][]byte, error) {
	messages, err := u.Transport.Receive(ctx)
	if u.files.used.Load() {
		origin := []byte(u.files.origin)
		for i, m := range messages {
			if bytes.Contains(m, origin) {
				messages[i] = bytes.ReplaceAll(m, origin, []byte("file://"))
			}
		}
	}
	return messages, err
}

// carryNavigation returns what is to see the reply to Page.navigate, if that is to a file.
func (c *client) carryNavigation(command *message, params members) (replied func(*message), err error) {
	s, u := c.session, fileURLIn(params)
	if u == "" {
		return nil, nil
	}
	missing, err := s.files.ask(u)
	if err != nil {
		return nil, err
	}
	if err := s.interceptOn(c.ctx, command.SessionID, ""); err != nil {
		return nil, err
	}
	params["url"] = encode(s.files.standIn(u))
	delete(params, "referrer") // Chrome sends a file none
	return func(reply *message) {
		if missing { // interception has no such reason to fail with
			reply.Result = bytes.Replace(reply.Result, []byte(`"net::ERR_FAILED"`), []byte(`"net::ERR_FILE_NOT_FOUND"`), 1)
		}
	}, nil
}

// carryNewPage is for Target.createTarget. A file's page starts blank, since its first request would not wait for interception.
func (s *Session) carryNewPage(params members) (replied func(*message), err error) {
	u := fileURLIn(params)
	if u == "" {
		return nil, nil
	}
	if _, err := s.files.ask(u); err != nil {
		return nil, err
	}
	if err := s.interceptor.start(); err != nil {
		return nil, err
	}
	params["url"] = encode("about:blank")
	return func(reply *message) { s.navigateNewPage(*reply, s.files.standIn(u)) }, nil
}

// carryResourceName is for a command that names something that a page has loaded.
func (f *fileURLs) carryResourceName(params members) {
	if u := fileURLIn(params); u != "" && f.used.Load() {
		params["url"] = encode(f.standIn(u))
	}
}

// fileURLIn returns "" unless a command's url is a file's.
func fileURLIn(params members) (address string) {
	if decode(params["url"], &address) != nil || !fileStart.MatchString(address) {
		return ""
	}
	return address
}
