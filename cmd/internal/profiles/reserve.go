package profiles

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/browserpool/browserpool/internal/profile"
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

// A newsReader reads an answer that stays open.
type newsReader struct {
	io.Closer
	lines *json.Decoder
}

// openNews posts a request that lasts for as long as life, and reads the first line of its answer. The end of ctx
// explains a failure. Without one, the caller must close the reader.
func (p Profile) openNews(ctx, life context.Context, part string, query url.Values) (r newsReader, first profileNews, err error) {
	response, err := p.ask(life, http.MethodPost, part, query, nil)
	if err != nil {
		return r, first, cmp.Or(context.Cause(ctx), err)
	}
	r = newsReader{response.Body, json.NewDecoder(response.Body)}
	if first, err = r.next(ctx); err != nil {
		response.Body.Close()
	}
	return r, first, err
}

func (r newsReader) next(ctx context.Context) (news profileNews, err error) {
	if err := r.lines.Decode(&news); err != nil {
		return news, cmp.Or(context.Cause(ctx), fmt.Errorf("lost the node: %w", err))
	}
	if news.State == "failed" {
		return news, errors.New(news.Error.Message)
	}
	return news, nil
}

// whileReserved runs use with the profile's folder. ctx bounds only the wait for that.
func (p Profile) whileReserved(ctx context.Context, use func(dir string) error) error {
	request, giveBack := context.WithCancel(context.Background())
	defer giveBack()
	waiting := context.AfterFunc(ctx, giveBack)
	answer, news, err := p.openNews(ctx, request, "/reservation", url.Values{})
	if err != nil {
		return err
	}
	defer answer.Close()
	outOfReach := fmt.Errorf("%w; run this where node %s does, as its user", errOutOfReach, news.Node)
	if !profile.Folder(news.Dir).InReach() {
		return outOfReach
	}
	slow := time.AfterFunc(2*time.Second, func() { fmt.Fprintln(os.Stderr, "waiting for the profile's sessions to end") })
	news, err = answer.next(ctx)
	if slow.Stop(); err != nil || !waiting() {
		return cmp.Or(err, context.Cause(ctx))
	}
	lock, err := profile.Folder(news.Dir).Borrow()
	if err != nil {
		return outOfReach
	}
	defer lock.Unlock()
	go func() { _, _ = answer.next(request) }() // takes the empty lines; the lock holds even if the node goes
	return use(news.Dir)
}

// Reserve runs a command while nothing else has the profile. ctx bounds only the wait for that.
func (p Profile) Reserve(ctx context.Context, command []string) error {
	return p.whileReserved(ctx, func(dir string) error { return runIn(dir, command) })
}

func runIn(dir string, words []string) error {
	var args []string
	for _, arg := range words {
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
