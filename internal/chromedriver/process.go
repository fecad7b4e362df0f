package chromedriver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// killTimeout is how long the rest of a killed driver's process group has to go.
	killTimeout = 10 * time.Second
	// maxSaidBytes is how much of a driver's own output is read or kept.
	maxSaidBytes = 4 << 10
)

// A process is a driver and the stand-in that it launches, in one process group.
type process struct {
	cmd    *exec.Cmd
	port   *port
	socket net.Conn // the other end of its standard output

	// The waiter's, until it closes exited.
	exited chan struct{}
	said   firstBytes // on standard error
}

// launch starts a driver that keeps all its files in dir, and doesn't wait for it. The caller must close the process.
func launch(path, dir string, args ...string) (_ *process, err error) {
	if err := os.WriteFile(filepath.Join(dir, standInName), []byte(standIn), 0o600); err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(path, args...), exited: make(chan struct{})}
	var stdout *os.File
	if p.socket, stdout, err = socketPair(); err != nil {
		return nil, err
	}
	defer stdout.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = dir, stdout, &p.said, killTimeout
	p.cmd.Env = append(environment(), "HOME="+dir, "TMPDIR="+dir, "MAC_CHROMIUM_TMPDIR="+dir)

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		p.socket.Close()
		return nil, err
	}
	return p, nil
}

// environment is all that a driver learns of ours, which holds access tokens and the passwords of Redis and buckets.
func environment() []string {
	// In the locale C it takes a path that is not ASCII for an empty one.
	kept := []string{"PATH=" + os.Getenv("PATH") + ":/usr/bin:/bin", "LC_ALL=C.UTF-8"}
	if libraries, ok := os.LookupEnv("LD_LIBRARY_PATH"); ok {
		kept = append(kept, "LD_LIBRARY_PATH="+libraries)
	}
	return kept
}

func socketPair() (ours net.Conn, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // or another child could inherit them: macOS has no SOCK_CLOEXEC
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, fmt.Errorf("make a socket: %w", err)
	}
	file, theirs := os.NewFile(uintptr(ends[0]), "driver"), os.NewFile(uintptr(ends[1]), "stdout")
	defer file.Close()
	if ours, err = net.FileConn(file); err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}

// run is the one goroutine that waits for the process.
func (p *process) run(started chan<- error) {
	// The parent-death signal fires when the thread that forked ends, and listen leaves that thread
	// unfit for other work. It is never unlocked, so it lasts as long as this goroutine and no longer.
	runtime.LockOSThread()
	var err error
	p.port, err = listen(p.cmd)
	started <- err
	if err != nil {
		return
	}
	_ = p.cmd.Wait() // ProcessState says as much
	p.killGroup()
	close(p.exited)
}

func (p *process) killGroup() { _ = unix.Kill(-p.cmd.Process.Pid, unix.SIGKILL) }

var readyLine = regexp.MustCompile(`started successfully(?: on port (\d+))?`)

// awaitReady reads the driver's greeting, and returns the port that it names. All later output is the stand-in's.
func (p *process) awaitReady(ctx context.Context) (port string, err error) {
	defer context.AfterFunc(ctx, func() { _ = p.socket.SetReadDeadline(time.Now()) })()
	for lines := bufio.NewScanner(io.LimitReader(p.socket, maxSaidBytes)); lines.Scan(); {
		if match := readyLine.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], nil
		}
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	p.kill()
	<-p.exited
	return "", fmt.Errorf("it ended without listening (%v)%s", p.cmd.ProcessState, p.said.quoted())
}

// kill ends the whole group, even a stopped one, without waiting.
func (p *process) kill() {
	select {
	case <-p.exited: // its number may be another's by now
	default:
		p.killGroup()
	}
}

// close returns when the whole group has gone. Nothing else may be reading the socket.
func (p *process) close() error {
	defer p.socket.Close()
	p.kill()
	<-p.exited
	// Every member holds the socket's other end.
	_ = p.socket.SetReadDeadline(time.Now().Add(killTimeout))
	if _, err := io.Copy(io.Discard, p.socket); errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("some of its processes are still there %s after SIGKILL", killTimeout)
	}
	return nil
}

// firstBytes keeps the start of a program's output.
type firstBytes struct{ kept []byte }

func (f *firstBytes) Write(data []byte) (int, error) {
	f.kept = append(f.kept, data[:min(len(data), maxSaidBytes-len(f.kept))]...)
	return len(data), nil
}

// quoted returns the end of a sentence, or "" if nothing was said.
func (f *firstBytes) quoted() string {
	if text := strings.TrimSpace(string(f.kept)); text != "" {
		return fmt.Sprintf(", saying %.300q", text)
	}
	return ""
}
