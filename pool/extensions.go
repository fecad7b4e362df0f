package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/egress"
	"github.com/browserpool/browserpool/pool/internal/unpacked"
)

// loadingFlag lets our own connection load extensions in a Chrome that asks for it. The policy keeps clients from that.
const loadingFlag = "--enable-unsafe-extension-debugging"

// reroutingPermissions let an extension choose Chrome's proxy, or have WebRTC go round it.
var reroutingPermissions = []string{"proxy", "privacy"}

// Extensions are the operator's, as they were when the node started. Each browser gets a copy of its own, since Chrome writes to the folder.
//
// Deprecated: only browserpool's own packages have a use for it.
type Extensions struct {
	launcher *chrome.Launcher // of a full Chrome, which the pool's other browsers need not be
	byName   map[string]extension
	identity *egress.Identity
}

type extension struct {
	unpacked.Manifest
	name, dir string
}

// ExtensionSockets takes the websockets that a session's extensions open to some addresses, whatever its Egress and Proxy say.
//
// Deprecated: only browserpool's own packages have a use for it.
type ExtensionSockets struct {
	// Has reports whether a host and port is one of them.
	Has func(address string) bool
	// Serve answers a handshake.
	Serve http.HandlerFunc
}

// OpenExtensions copies the extensions in dirs, which is by name, and has cfg's Chrome try them. If that names none, the first full
// Chrome found is used. Without one, the error wraps [cdp.ErrNoExtensions]. The caller must Close them, after any pool that has them.
//
// Deprecated: only browserpool's own packages have a use for it.
func OpenExtensions(ctx context.Context, cfg Config, dirs map[string]string, log *slog.Logger) (_ *Extensions, err error) {
	for _, arg := range cfg.Args {
		if strings.HasPrefix(arg, "--proxy-") || arg == "--no-proxy-server" || disablesExtensions(arg) {
			name, _, _ := strings.Cut(arg, "=")
			return nil, fmt.Errorf("--chrome-arg=%s cannot hold for a Chrome with extensions; remove it, or --extension", name)
		}
	}
	path, lack := chrome.FindVisible(cfg.Chrome)
	if lack != nil || chrome.IsShell(path) {
		lack = cdp.ErrNoExtensions
	}
	e := &Extensions{byName: map[string]extension{}}
	if e.launcher, err = chrome.Open(chrome.Config{Path: path, Args: cfg.Args, NoSandbox: cfg.NoSandbox, DataDir: cfg.DataDir}, log); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = e.Close() // what is left goes with the next sweep
		}
	}()
	if err := e.read(dirs); err != nil {
		return nil, err
	}
	if lack != nil {
		return nil, lack
	}
	if e.identity, err = egress.NewIdentity(); err != nil {
		return nil, err
	}
	return e, e.try(ctx, log)
}

func disablesExtensions(flag string) bool { return strings.HasPrefix(flag, "--disable-extensions") }

func (e *Extensions) read(dirs map[string]string) (err error) {
	byID := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(dirs)) {
		x := extension{name: name, dir: filepath.Join(e.launcher.Dir(), "extension-"+name)}
		if x.Manifest, err = unpacked.Snapshot(name, dirs[name], x.dir); err != nil {
			return fmt.Errorf("the extension %s: %w", name, err)
		}
		if other, taken := byID[x.ID]; taken {
			return fmt.Errorf("the extensions %s and %s have the same key, so Chrome would take them for one; remove it from a manifest", other, name)
		}
		e.byName[name], byID[x.ID] = x, name
	}
	return nil
}

// try loads them all in a Chrome that has no network, since only Chrome can judge a manifest.
func (e *Extensions) try(ctx context.Context, log *slog.Logger) error {
	all := &extensionSet{from: e, names: e.Names()}
	launched, loaded, err := all.launch([]string{loadingFlag, "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"})
	if err != nil {
		return err
	}
	mux := cdp.NewMux(launched.transport(), cdp.Dedicated, log)
	ctx, cancel := context.WithTimeout(ctx, launchTimeout+sessionTimeout)
	var running sync.WaitGroup
	running.Go(func() { _ = mux.Run(ctx) }) // the calls fail too
	if _, err = mux.Start(ctx); err != nil {
		err = fmt.Errorf("cannot start a Chrome for extensions: %w; check --chrome and --chrome-arg", errors.Join(err, launched.explain()))
	} else {
		_, err = mux.NewSession(ctx, cdp.SessionConfig{Pages: noPages{}, Extensions: loaded})
	}
	cancel()
	running.Wait()
	return errors.Join(err, launched.close())
}

// noPages closes the pages that an extension opens in a trial.
type noPages struct{}

func (noPages) AcquirePage(context.Context) (func(), error)    { return nil, errors.ErrUnsupported }
func (noPages) TryAcquirePage(context.Context) (func(), error) { return nil, errors.ErrUnsupported }

// Names lists them in order. A nil Extensions has none.
func (e *Extensions) Names() []string {
	if e == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(e.byName))
}

// Close removes the copies. It does nothing to a nil Extensions.
func (e *Extensions) Close() error {
	if e == nil {
		return nil
	}
	return e.launcher.Close()
}

// Extensions lists the names that a [Request] may give.
//
// Deprecated: only browserpool's own packages have a use for it.
func (p *Pool) Extensions() []string { return p.cfg.Extensions.Names() }

// An extensionSet is those that one browser runs.
type extensionSet struct {
	from      *Extensions
	names     []string
	hostFiles bool
}

// extensionsFor returns nil for a request that names none.
func (p *Pool) extensionsFor(request Request) (*extensionSet, error) {
	switch {
	case len(request.Extensions) == 0:
		return nil, nil
	case request.Mode != cdp.Dedicated || slices.ContainsFunc(request.Args, disablesExtensions):
		return nil, errors.New("extensions need a dedicated Chrome, with no flag that disables them")
	case runtime.GOOS != "linux" && !request.Session.HostFiles:
		return nil, errors.New("only on Linux can an extension be kept from the server's files; run the server there, or with --allow-host-files")
	}
	for _, name := range request.Extensions {
		if !slices.Contains(p.Extensions(), name) {
			return nil, fmt.Errorf("this node has no extension %.64q", name)
		}
	}
	return &extensionSet{p.cfg.Extensions, request.Extensions, request.Session.HostFiles}, nil
}

// checkConfinable is for a session whose traffic must all pass its forward proxy.
func (s *extensionSet) checkConfinable() error {
	for _, name := range s.names {
		for _, permission := range s.from.byName[name].Permissions {
			if slices.Contains(reroutingPermissions, permission) {
				return fmt.Errorf("the extension %s is %w: with the permission %q it could go round the session's proxy; have the operator remove that from its manifest",
					name, ErrEgressRefused, permission)
			}
		}
	}
	return nil
}

// divert has the extensions' sockets go to their taker. A page cannot give a websocket another's Origin.
func (s *extensionSet) divert(to ExtensionSockets) *egress.Diversion {
	if to.Has == nil {
		return nil
	}
	d := &egress.Diversion{Has: to.Has, Serve: to.Serve, Identity: s.from.identity}
	for _, name := range s.names {
		d.Origins = append(d.Origins, "chrome-extension://"+s.from.byName[name].ID)
	}
	return d
}

// args give the whole browser the forward proxy, since extensions run in the default context, which can have none of its own.
// They follow those that are given, and Chrome honours only the last of a repeated flag.
func (s *extensionSet) args(forward *egress.Server, given []string) []string {
	const trustFlag = "--ignore-certificate-errors-spki-list="
	trust := trustFlag
	for _, arg := range given {
		if strings.HasPrefix(arg, trustFlag) && arg != trustFlag {
			trust = arg + ","
		}
	}
	return []string{loadingFlag, "--proxy-server=" + forward.URL(), "--proxy-bypass-list=<-loopback>", trust + s.from.identity.Fingerprint}
}

// launch starts a Chrome that has copies of the extensions, for its session to load.
func (s *extensionSet) launch(args []string) (_ link, copies []cdp.Extension, err error) {
	launched, err := s.from.launcher.LaunchPrepared(args, func(dir, data string) error {
		var ids []string
		for _, name := range s.names {
			x, to := s.from.byName[name], filepath.Join(dir, "extensions", name)
			if err := unpacked.Copy(x.dir, to); err != nil {
				return err
			}
			copies, ids = append(copies, cdp.Extension{Option: name, Dir: to, ID: x.ID, Name: x.Name, Version: x.Version}), append(ids, x.ID)
		}
		if s.hostFiles {
			return nil
		}
		return chrome.ConfineExtensions(data, ids)
	})
	if err != nil {
		return nil, nil, err
	}
	return process{launched}, copies, nil
}
