package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/pool"
)

const (
	dirPlaceholder = "{dir}"
	dirVariable    = "BROWSERPOOL_PROFILE_DIR"
)

var errOutOfReach = errors.New("this user cannot write the profile's folder on this machine")

// profileNews is one line of an answer that stays open.
type profileNews struct {
	State, Node, Dir, URL string
	ExpiresAt             time.Time
	Error                 struct{ Message string }
}

func nextNews(ctx context.Context, lines *json.Decoder) (news profileNews, err error) {
	if err := lines.Decode(&news); err != nil {
		return news, cmp.Or(context.Cause(ctx), fmt.Errorf("lost the node: %w", err))
	}
	if news.State == "failed" {
		return news, errors.New(news.Error.Message)
	}
	return news, nil
}

// whileReserved runs use with the profile's folder. ctx bounds only the wait for that.
func (c *oneProfile) whileReserved(ctx context.Context, use func(dir string) error) error {
	request, giveBack := context.WithCancel(context.Background())
	defer giveBack()
	waiting := context.AfterFunc(ctx, giveBack)
	response, err := c.ask(request, http.MethodPost, "/reservation", url.Values{}, nil)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	lines := json.NewDecoder(response.Body)
	news, err := nextNews(ctx, lines)
	if err != nil {
		return err
	}
	outOfReach := fmt.Errorf("%w; run this where node %s does, as its user", errOutOfReach, news.Node)
	if !profile.Folder(news.Dir).InReach() {
		return outOfReach
	}
	slow := time.AfterFunc(2*time.Second, func() { fmt.Fprintln(os.Stderr, "waiting for the profile's sessions to end") })
	news, err = nextNews(ctx, lines)
	if slow.Stop(); err != nil || !waiting() {
		return cmp.Or(err, context.Cause(ctx))
	}
	lock, err := profile.Folder(news.Dir).Borrow()
	if err != nil {
		return outOfReach
	}
	defer lock.Unlock()
	go func() { _, _ = nextNews(request, lines) }() // takes the empty lines; the lock holds even if the node goes
	return use(news.Dir)
}

type profileReserveCommand struct {
	oneProfile
	Command []string `arg:"" sep:"none" help:"The command, after --. In it, {dir} stands for the profile's user-data-dir."`
}

func (c *profileReserveCommand) Run() error {
	ctx, stop := untilInterrupted()
	defer stop()
	err := c.whileReserved(ctx, c.runCommand)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		stop()
		os.Exit(exit.ExitCode()) //nolint:gocritic // what was deferred has been done
	}
	return err
}

func (c *profileReserveCommand) runCommand(dir string) error {
	var args []string
	for _, arg := range c.Command {
		args = append(args, strings.ReplaceAll(arg, dirPlaceholder, dir))
	}
	command := exec.Command(args[0], args[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	command.Env, command.SysProcAttr = append(os.Environ(), dirVariable+"="+dir), endsWithParent()
	runtime.LockOSThread() // the parent that it ends with is this thread
	defer runtime.UnlockOSThread()

	// A terminal sends its interrupt to the command too.
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	defer signal.Stop(terminated)
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan error)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case err := <-exited:
			return err
		case received := <-terminated:
			_ = command.Process.Signal(received) // it may just have exited
		}
	}
}

type profileLoginCommand struct {
	oneProfile
	Page    string        `arg:"" optional:"" help:"The page to begin on, such as https://example.com/login."`
	Link    bool          `help:"Give a link even though there is a display."`
	Timeout time.Duration `default:"15m" help:"How long a link lasts, up to 1h."`
	Option  []string      `sep:"none" placeholder:"NAME=VALUE" help:"Option of a link's session, such as proxy=HOST:PORT. Implies --link. Repeatable."`

	Chrome    string   `group:"In a window" placeholder:"PATH" help:"Chrome to show. Default: the first found that has windows."`
	ChromeArg []string `group:"In a window" sep:"none" placeholder:"FLAG" help:"Further launch flag for Chrome. Repeatable."`
	NoSandbox bool     `group:"In a window" help:"Run Chrome without its sandbox."`
}

func (c *profileLoginCommand) Run() error {
	if c.Page != "" && !strings.Contains(c.Page, "://") {
		c.Page = "https://" + c.Page
	}
	window := pool.Window{Chrome: c.Chrome, Args: c.ChromeArg, NoSandbox: c.NoSandbox, URL: cmp.Or(c.Page, "about:blank")}
	if err := cdp.CheckURL(window.URL, false); err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	if c.Link || len(c.Option) > 0 || !hasDisplay() {
		return c.byLink(ctx)
	}
	err := window.Check()
	if err == nil {
		err = c.whileReserved(ctx, func(dir string) error {
			fmt.Fprintln(os.Stderr, "Log in, then close the window.")
			return window.Show(ctx, dir)
		})
		if !errors.Is(err, errOutOfReach) {
			return c.report(err)
		}
	}
	fmt.Fprintf(os.Stderr, "There will be no window: %v.\n", err)
	return c.byLink(ctx)
}

func hasDisplay() bool {
	if runtime.GOOS == "darwin" {
		return os.Getenv("SSH_CONNECTION") == ""
	}
	return os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != ""
}

func (c *profileLoginCommand) byLink(ctx context.Context) error {
	query, err := parseOptionFlags(c.Option)
	if err != nil {
		return err
	}
	query.Set("url", c.Page)
	query.Set("timeout", c.Timeout.String())
	response, err := c.ask(ctx, http.MethodPost, "/login", query, nil)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	lines := json.NewDecoder(response.Body)
	news, err := nextNews(ctx, lines)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Open this link before %s, log in, and hand back. Whoever has it has the profile's logins.\n", news.ExpiresAt.Local().Format(time.TimeOnly))
	fmt.Println(news.URL)
	_, err = nextNews(ctx, lines)
	return c.report(err)
}

// parseOptionFlags turns the values of --option into a session's options.
func parseOptionFlags(flags []string) (url.Values, error) {
	query := url.Values{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		if !ok {
			return nil, errors.New("write each --option as NAME=VALUE")
		}
		query.Add(name, value)
	}
	return query, nil
}

func (c *profileLoginCommand) report(err error) error {
	if err == nil {
		fmt.Println("saved", c.Name)
	}
	return err
}
