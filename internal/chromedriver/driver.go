package chromedriver

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
)

const (
	// startTimeout is how long a driver has to listen and make its session.
	startTimeout = time.Minute
	// handshakeTimeout is how long it has to accept a BiDi connection.
	handshakeTimeout = 20 * time.Second
	// maxRequests is how many commands a driver is given at once; others wait. It runs them one at a time.
	maxRequests = 4
	// host is what a driver is called in requests. It answers to no other name, and never learns its real address.
	host = "localhost"
)

var errClosed = errors.New("it was closed")

// A Conn is one CDP connection of the session. It stays its owner's to close.
type Conn = cdpclient.Transport

// Config describes one session's driver.
type Config struct {
	Conn Conn
	// Dir is the session's own folder, whose files a client may give to a page. It need not exist. The driver's
	// is beside it, in the node's scratch folder: a client can write in Dir, and must not change the stand-in.
	Dir string
	// HostFiles says that the client may name any file of the host.
	HostFiles bool
	// Downloads is where the driver tells the headless shell to save files. Empty means ".".
	Downloads    string
	Capabilities Capabilities
	Log          *slog.Logger
}

// A Driver is a running chromedriver with one session. It is safe for concurrent use.
type Driver struct {
	// Fixed once Start has returned.
	files     string // Config.Dir
	hostFiles bool
	base      string // the secret that begins every path
	bidi      bool
	id        string
	dial      func(ctx context.Context, _, _ string) (net.Conn, error)
	transport *http.Transport

	life context.Context
	end  context.CancelCauseFunc
	done chan struct{}
}

// Start runs a driver and makes its session. ctx bounds only the start. A refusal of the capabilities is an
// [*Error]. After any error nothing is left; otherwise the caller must Close the driver.
func (p Program) Start(ctx context.Context, cfg Config) (*Driver, error) {
	d, err := p.start(ctx, cfg)
	if _, refused := errors.AsType[*Error](err); err != nil && !refused {
		return nil, fmt.Errorf("start chromedriver: %w", err)
	}
	return d, err
}

func (p Program) start(ctx context.Context, cfg Config) (*Driver, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it had no session after %s", startTimeout))
	defer cancel()
	request, err := newSession(cfg.Capabilities, cfg.Downloads)
	if err != nil {
		return nil, err
	}
	d := &Driver{hostFiles: cfg.HostFiles, base: rand.Text(), bidi: cfg.Capabilities.WebSocketURL, done: make(chan struct{})}
	if d.files, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, err
	}
	dir := filepath.Join(filepath.Dir(d.files), "driver-"+rand.Text()[:10])
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	process, err := launch(p.Path, dir, "--url-base="+d.base)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	announced, err := process.awaitReady(ctx)
	if err != nil {
		return nil, errors.Join(err, process.close(), os.RemoveAll(dir))
	}
	dialer, address := process.port.dialer(announced)
	d.dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp4", address)
	}
	d.transport = &http.Transport{DialContext: d.dial, DisableCompression: true, MaxConnsPerHost: maxRequests, MaxIdleConnsPerHost: maxRequests}
	d.life, d.end = context.WithCancelCause(context.Background())
	go d.run(process, dir, cfg)

	if err := d.makeSession(ctx, request); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// run is the driver's life, which ends with its process, with its connection or with Close.
func (d *Driver) run(p *process, dir string, cfg Config) {
	defer close(d.done)
	pipe := cdp.NewPipe(p.socket, p.socket)
	var loops sync.WaitGroup
	for _, loop := range []func() error{
		func() error { return forwardCommands(d.life, pipe, cfg.Conn) },
		func() error { return forwardReplies(d.life, cfg.Conn, pipe) },
	} {
		loops.Go(func() { d.end(contain.Run(cfg.Log, loop)) })
	}
	select {
	case <-p.exited:
		d.end(fmt.Errorf("its process ended (%v)", p.cmd.ProcessState))
	case <-d.life.Done():
	}
	p.kill()
	_ = p.socket.SetDeadline(time.Now())
	loops.Wait()
	d.transport.CloseIdleConnections()
	if err := errors.Join(p.close(), os.RemoveAll(dir)); err != nil {
		cfg.Log.Warn("cannot remove what a chromedriver left", "error", err)
	}
}

func (d *Driver) makeSession(ctx context.Context, request []byte) error {
	response, err := d.send(ctx, http.MethodPost, "", bytes.NewReader(request)) //nolint:bodyclose // decode does
	if err != nil {
		return err
	}
	made, err := decode[struct {
		ID string `json:"sessionId"`
	}](response)
	d.id = made.ID
	return err
}

// send makes a request for a path under /session.
func (d *Driver) send(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+host+"/"+d.base+"/session"+path, body)
	if err != nil {
		return nil, errors.New("the command's method or path cannot be sent") // err would quote the secret
	}
	response, err := d.transport.RoundTrip(request)
	if err != nil {
		return nil, d.explain(ctx, err)
	}
	return response, nil
}

// explain returns the reason for a failed exchange, without the driver's address.
func (d *Driver) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	// A driver that has dropped a command is in no known state.
	d.end(err)
	return fmt.Errorf("%w: %w", ErrEnded, context.Cause(d.life))
}

// DialBiDi opens a BiDi connection to a session that has asked for one. The caller closes it.
// The driver itself refuses session.new on it, which could name a program, before and after session.end.
func (d *Driver) DialBiDi(ctx context.Context) (*websocket.Conn, error) {
	if !d.bidi {
		return nil, &Error{http.StatusBadRequest, "unsupported operation", "this session has no BiDi; ask for it with the capability webSocketUrl"}
	}
	dialer := websocket.Dialer{NetDialContext: d.dial, HandshakeTimeout: handshakeTimeout}
	conn, _, err := dialer.DialContext(ctx, "ws://"+host+"/session/"+d.id, nil) //nolint:bodyclose // it needs no closing
	if err != nil {
		return nil, d.explain(ctx, err)
	}
	return conn, nil
}

// Done is closed when the driver has ended, and its processes and files have gone.
func (d *Driver) Done() <-chan struct{} { return d.done }

// Err returns why the driver has ended, or nil.
func (d *Driver) Err() error { return context.Cause(d.life) }

// Close ends the driver without a word to the browser, and waits for Done. A second call is harmless.
func (d *Driver) Close() {
	d.end(errClosed)
	<-d.done
}
