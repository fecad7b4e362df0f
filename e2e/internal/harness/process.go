package harness

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Process is a running program. It is killed when the test ends, and its output
// is logged if the test failed. A report of the race detector fails the test.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr output
	exited         chan struct{}
	linesRead      int
}

// raceReport matches the first report of the race detector, to its end or that of the output.
var raceReport = regexp.MustCompile(`(?s)WARNING: DATA RACE.*?(={18}|$)`)

// Start runs cmd.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second // A child that outlives it may hold its output open.
	var err error
	if p.stdin, err = cmd.StdinPipe(); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatalf("start %s (deploy/setup.sh test installs the tools): %v", cmd, err)
	}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.exited
		if report := raceReport.FindString(p.Stderr()); report != "" {
			t.Errorf("%s has a data race:\n%s", cmd, report)
		}
		if t.Failed() {
			t.Logf("%s\nstdout:\n%s\nstderr:\n%s", cmd, tail(p.Stdout()), tail(p.Stderr()))
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stdout is all that it has written to standard output so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is all that it has written to standard error so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Exited reports whether it has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Signal sends it a signal.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %v to %s: %v", signal, p.cmd, err)
	}
}

// SendLine writes a line to its standard input.
func (p *Process) SendLine(line string) {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.stdin, line); err != nil {
		p.t.Fatalf("write to %s: %v", p.cmd, err)
	}
}

// ReadLine waits for the next line of its standard output.
func (p *Process) ReadLine() string {
	p.t.Helper()
	var lines []string
	Eventually(p.t, func() error {
		exited := p.Exited()
		if lines = strings.Split(p.Stdout(), "\n"); len(lines)-1 > p.linesRead || exited {
			return nil
		}
		return fmt.Errorf("%s has not printed line %d", p.cmd, p.linesRead+1)
	})
	if len(lines)-1 <= p.linesRead {
		p.t.Fatalf("%s ended (%v) before printing line %d", p.cmd, p.cmd.ProcessState, p.linesRead+1)
	}
	p.linesRead++
	return lines[p.linesRead-1]
}

// ExpectLine fails the test unless the next line of its standard output is want.
func (p *Process) ExpectLine(want string) {
	p.t.Helper()
	if got := p.ReadLine(); got != want {
		p.t.Fatalf("%s printed %q, want %q", p.cmd, got, want)
	}
}

// Wait ends its input, waits for it to exit, and returns its exit code: -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	_ = p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %v", p.cmd, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Finish is Wait for a program that must succeed and write nothing to standard error.
func (p *Process) Finish() {
	p.t.Helper()
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%s exited with code %d", p.cmd, code)
	}
	if p.Stderr() != "" {
		p.t.Fatalf("%s logged errors", p.cmd)
	}
}

// output is a buffer that may be read while a program writes to it.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

func tail(text string) string { return text[max(0, len(text)-6000):] }
