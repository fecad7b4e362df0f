package inspector

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"regexp"
	"sync"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	entry    = "inspector.html"
	hostName = "browserpool-host.js"

	// maxCachedBytes is several times what a visit to every panel loads. Files beyond it are fetched each time.
	maxCachedBytes = 64 << 20

	// policy lets the front end load nothing from elsewhere. Without allow-same-origin, the sandbox keeps
	// it from the dashboard's storage and windows, and makes its requests those of a foreign origin.
	policy = "default-src 'self' data: blob:; script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline'; worker-src 'self' data:; " +
		"object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	sandbox = "sandbox allow-scripts allow-downloads allow-modals allow-popups allow-popups-to-escape-sandbox"
)

//go:embed host.js
var hostScript []byte

var (
	fileName = regexp.MustCompile(`^(\w[\w@.-]*/)*\w[\w@.-]*\.\w+$`)
	// ownPolicy is in the entry page. It allows Google's servers, and would forbid the workers that host.js starts.
	ownPolicy = regexp.MustCompile(`<meta\s+http-equiv="Content-Security-Policy"[^>]*>`)
)

// A frontEnd is the files of DevTools that this node's Chrome carries.
type frontEnd struct {
	node *node.Node

	mu      sync.Mutex
	product string // the Chrome that the rest are of
	pass    string // lets a browser, which can send no access token, read the files and nothing else
	cached  map[string][]byte
	bytes   int
}

// currentPass is empty until a file has been asked for. It changes with Chrome's version, so browsers may cache by it.
func (f *frontEnd) currentPass() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.pass
}

func (f *frontEnd) serve(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	content, err := f.get(r.Context(), name)
	if err != nil {
		return err
	}
	header := w.Header()
	header.Set("Content-Type", cmp.Or(mime.TypeByExtension(path.Ext(name)), "text/plain; charset=utf-8"))
	header["Content-Security-Policy"] = []string{policy, sandbox}
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	if r.PathValue("secret") != "" {
		header.Set("Access-Control-Allow-Origin", "*") // the sandbox's origin has no name
		header.Set("Cache-Control", "private, max-age=86400")
	}
	_, _ = w.Write(content) // this fails only when the caller has left
	return nil
}

// get returns a file, which the caller must not change. An error is a refusal.
func (f *frontEnd) get(ctx context.Context, name string) ([]byte, error) {
	missing := fault.NotFound.Errorf("DevTools has no file %.100q", name)
	switch {
	case name == hostName:
		return hostScript, nil
	case !fileName.MatchString(name):
		return nil, missing
	}
	version, err := f.node.Pool.Version(ctx)
	if err != nil {
		return nil, session.NoBrowser(err)
	}
	if content := f.lookUp(version.Product, name); content != nil {
		return content, nil
	}
	content, err := f.node.Pool.DevToolsFile(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && name == entry:
		return nil, fault.NoDevTools.Errorf("the Chrome of node %s serves no DevTools; run browserpool inspect with the session's name, and open chrome://inspect in a Chrome of your own", f.node.Name)
	case errors.Is(err, fs.ErrNotExist):
		return nil, missing
	case err != nil:
		return nil, session.NoBrowser(err)
	case name == entry: // its own script is a module, and so runs later
		content = append(ownPolicy.ReplaceAll(content, nil), `<script src="./`+hostName+`"></script>`...)
	}
	f.keep(version.Product, name, content)
	return content, nil
}

func (f *frontEnd) lookUp(product, name string) []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.product != product || f.cached == nil {
		f.product, f.pass, f.cached, f.bytes = product, link.NewSecret(f.node), map[string][]byte{}, 0
	}
	return f.cached[name]
}

func (f *frontEnd) keep(product, name string, content []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.product == product && f.cached[name] == nil && f.bytes+len(content) <= maxCachedBytes {
		f.cached[name], f.bytes = content, f.bytes+len(content)
	}
}
