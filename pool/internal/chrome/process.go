package chrome

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A Process is one Chrome process tree, with its scratch folder.
type Process struct {
	// The two ends of the debugging pipe. Closing ToChrome asks Chrome to exit.
	FromChrome, ToChrome *os.File

	cmd    *exec.Cmd
	dir    string
	data   string // its user-data-dir
	stderr *os.File
	close  func() error

	hadPages atomic.Bool

	// The waiter's, until it closes exited.
	exited  chan struct{}
	status  string
	words   lastWords
	treeErr error
}

// Launch starts a Chrome with no page, adding args to the launcher's flags. It
// doesn't wait for Chrome to answer. The caller must Close the Process; after
// an error nothing is left.
func (l *Launcher) Launch(args []string) (*Process, error) { return l.LaunchOn("", args) }

// LaunchOn is Launch on a lasting user-data-dir, for which CheckFree has passed, unless that is empty.
func (l *Launcher) LaunchOn(data string, args []string) (*Process, error) {
	return l.launch(data, args, nil)
}

// LaunchPrepared is Launch after prepare has been given the browser's own folder and its user-data-dir, which it may have to make.
func (l *Launcher) LaunchPrepared(args []string, prepare func(dir, data string) error) (*Process, error) {
	return l.launch("", args, prepare)
}

func (l *Launcher) launch(data string, args []string, prepare func(dir, data string) error) (*Process, error) {
	p := &Process{dir: filepath.Join(l.dir, "browser-"+randomName()), exited: make(chan struct{})}
	p.data = cmp.Or(data, filepath.Join(p.dir, profileName))
	line := commandLine(slices.Concat(l.args, args))
	if data != "" {
		line = append(line, dumpsFlag+filepath.Join(p.dir, crashesName))
	}
	if l.visible {
		line = slices.DeleteFunc(line, func(flag string) bool { return slices.Contains(unseenFlags, flag) })
	}
	if err := p.start(l.path, line, prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("start Chrome: %w", err), p.free())
	}
	p.close = sync.OnceValue(func() error {
		p.Kill()
		<-p.exited
		return errors.Join(p.treeErr, p.free())
	})
	return p, nil
}

func (p *Process) start(path string, args []string, prepare func(dir, data string) error) error {
	temp, err := makeScratch(p.dir)
	if err == nil && prepare != nil {
		err = prepare(p.dir, p.data)
	}
	if err != nil {
		return err
	}
	if err := writePreferences(p.dir, p.data); err != nil {
		return err
	}
	var commands, replies, stderr *os.File // Chrome's ends
	defer func() { closeFiles(commands, replies, stderr) }()
	if commands, p.ToChrome, err = os.Pipe(); err != nil {
		return err
	}
	if p.FromChrome, replies, err = os.Pipe(); err != nil {
		return err
	}
	if p.stderr, stderr, err = os.Pipe(); err != nil {
		return err
	}
	growPipe(commands)
	growPipe(replies)

	p.cmd = exec.Command(path, append(args, profileFlag+p.data)...)
	// Settings hold access tokens and Redis's password, which Chrome has no use for.
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), isSetting),
		"TMPDIR="+temp, "MAC_CHROMIUM_TMPDIR="+temp, "BREAKPAD_DUMP_LOCATION="+filepath.Join(p.dir, crashesName))
	p.cmd.Stderr = stderr
	p.cmd.ExtraFiles = []*os.File{commands, replies}
	p.cmd.SysProcAttr = processAttributes()

	started := make(chan error)
	go p.run(started)
	return <-started
}

// run is the one goroutine that waits for the process.
func (p *Process) run(started chan<- error) {
	// The parent-death signal fires when the thread that forked ends, and Go ends
	// a thread when a goroutine exits while locked to it. Holding the thread keeps
	// every other goroutine off it for as long as Chrome lives.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err != nil {
		return
	}
	defer close(p.exited)

	var reading sync.WaitGroup
	reading.Go(func() { _, _ = io.Copy(&p.words, p.stderr) })

	p.status = "exit status 0"
	if err := p.cmd.Wait(); err != nil {
		p.status = err.Error()
	}
	p.treeErr = endProcesses(p.dir, p.PID())
	// The deadline is for a descendant that left the tree with the pipe in hand.
	_ = p.stderr.SetReadDeadline(time.Now().Add(time.Second))
	reading.Wait()
}

// PID is the id of the browser process, and of the process group that holds its children.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the browser process has exited and the rest of its tree has been ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait blocks until Exited is closed, and tells how Chrome ended, with its last
// words unless it has had pages. The result is never nil.
func (p *Process) Wait() error {
	<-p.exited
	words := p.words.explain
	if p.hadPages.Load() {
		words = p.words.locate
	}
	return fmt.Errorf("the browser exited (%s)%s", p.status, words())
}

// ExpectPages must be called before Chrome is given a page, whose content its last words could quote.
func (p *Process) ExpectPages() { p.hadPages.Store(true) }

// Kill ends the whole tree, even a stopped one, without waiting.
func (p *Process) Kill() { _ = p.cmd.Process.Kill() }

// Close kills the tree, waits for it, closes the pipe and removes the scratch
// folder. A second call is harmless.
func (p *Process) Close() error { return p.close() }

func (p *Process) free() error {
	closeFiles(p.FromChrome, p.ToChrome, p.stderr)
	return removeScratch(p.dir)
}

// closeFiles skips what is nil or already closed.
func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func isSetting(variable string) bool { return strings.HasPrefix(variable, "BROWSERPOOL_") }
