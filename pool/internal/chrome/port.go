package chrome

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"time"

	"github.com/browserpool/browserpool/pool/internal/upstream"
)

// barredPorts are among those to which Chrome lets no page connect (ERR_UNSAFE_PORT).
// On any other, a session's page could load the debugging port's own origin, from which Chrome (156) takes a
// websocket, and read the host's files through that. It needs no renderer to do so.
var barredPorts = []string{"1719", "1720", "1723", "3659", "4045", "6566", "6665", "6666", "6667", "6668", "6669", "6697"}

// portNews is what Chrome says once it has tried for its port. If that is taken, it tries ::1.
var portNews = regexp.MustCompile(`DevTools listening on ws://(\S+)/devtools/|Cannot start http server for devtools`)

// A portChrome has a debugging port, for what the pipe doesn't serve. It can start no renderer and reach no host.
type portChrome struct {
	*Process
	port upstream.Address
}

// launchWithPort waits until Chrome listens. The caller must Close it.
func (l *Launcher) launchWithPort(ctx context.Context) (*portChrome, error) {
	for _, i := range rand.Perm(len(barredPorts)) { // so that the nodes of one machine seldom want the same
		address := net.JoinHostPort("127.0.0.1", barredPorts[i])
		if free, err := new(net.ListenConfig).Listen(ctx, "tcp", address); err != nil || free.Close() != nil {
			continue
		}
		p, err := l.Launch([]string{"--remote-debugging-port=" + barredPorts[i], "--renderer-cmd-prefix=false", "--host-resolver-rules=MAP * ~NOTFOUND"})
		if err != nil {
			return nil, err
		}
		got, err := p.debuggingAddress(ctx)
		if got == address {
			port, _ := upstream.Parse(address) // it is well formed
			return &portChrome{p, port}, nil
		}
		if err := errors.Join(err, p.Close()); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("none of the ports %v of 127.0.0.1 is free, and pages could reach any other", barredPorts)
}

// debuggingAddress waits for Chrome to say where it listens. That is empty if it could not.
func (p *Process) debuggingAddress(ctx context.Context) (string, error) {
	for poll := time.Tick(10 * time.Millisecond); ; {
		if news := portNews.FindStringSubmatch(p.words.soFar()); news != nil {
			return news[1], nil
		}
		select {
		case <-poll:
		case <-p.exited:
			return "", p.Wait()
		case <-ctx.Done():
			return "", fmt.Errorf("wait for the browser's debugging port: %w", ctx.Err())
		}
	}
}
