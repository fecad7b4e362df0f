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

// parseFileURL reads text as leniently as Chrome does. It returns nil for any other scheme.
func parseFileURL(text string) *url.URL {
	text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	if scheme, _, _ := strings.Cut(text, ":"); !strings.EqualFold(scheme, "file") {
		return nil
	}
	u := webfile.Resolve(new(url.URL), text)
	if len(u.Host) == len("C:") && u.Host[1] == ':' { // file://C:/, as scripts on Windows write it
		u.Host, u.Path, u.RawPath = "", "/"+u.Host+u.Path, ""
	}
	return u
}

// standIn returns the URL by which Chrome knows a file.
func (f *fileURLs) standIn(u *url.URL) string {
	rest := *u
	rest.Scheme, rest.Host, rest.User = "", "", nil
	return f.origin + rest.String()
}

// ask takes a local client's word that a file is to be a page. One that is missing is no error, since Chrome has a page for that.
func (f *fileURLs) ask(u *url.URL) (missing bool, err error) {
	served, err := f.folders()
	if err != nil {
		return false, err
	}
	path, err := pathOf(u)
	if err == nil {
		_, _, err = served.find(path)
	}
	if missing = errors.Is(err, fs.ErrNotExist); err != nil && !missing {
		return false, fmt.Errorf("cannot open %.500q: %w", u.Redacted(), err)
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

// read is for a page's request, of which there is only the server's word. So it keeps back a hidden file or
// folder, such as .env or .git, unless the user or a local client has named that.
func (f *fileURLs) read(path string) ([]byte, error) {
	served, err := f.folders()
	if err != nil {
		return nil, err
	}
	if hidden := lastHidden(path); hidden != "" {
		reveals := func(named string) bool {
			return strings.HasPrefix(named+string(filepath.Separator), hidden+string(filepath.Separator))
		}
		f.mu.Lock()
		revealed := slices.ContainsFunc(f.opened, func(file openedFile) bool { return reveals(file.path) })
		f.mu.Unlock()
		if !revealed && !slices.ContainsFunc(served, func(one folder) bool { return reveals(one.named) || reveals(one.real) }) {
			return nil, fmt.Errorf("it is hidden; add %.500q to %s to have it served", hidden, foldersVariable)
		}
	}
	return served.read(path)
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
	if u == nil {
		return nil, nil
	}
	missing, err := s.files.ask(u)
	if err != nil {
		return nil, err
	}
	if err := s.interceptOn(c.ctx, command.SessionID); err != nil {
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
	if u == nil {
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
	if u := fileURLIn(params); u != nil && f.used.Load() {
		params["url"] = encode(f.standIn(u))
	}
}

func fileURLIn(params members) *url.URL {
	var text string
	_ = decode(params["url"], &text) // or it is left for the server to refuse
	return parseFileURL(text)
}
