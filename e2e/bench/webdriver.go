package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/browserpool/browserpool/internal/chromedriver"
)

type chromeOptions struct {
	Binary string   `json:"binary,omitempty"`
	Args   []string `json:"args,omitempty"`
}

// webDriver measures WebDriver sessions on browserpool, and on a chromedriver that is
// already running and launches the pool's Chrome for each. That is the side new-chrome.
func (b *bench) webDriver(ctx context.Context, _ string) error {
	compared := *b
	compared.servers = []side{{name: poolSide, url: "http://" + b.node.address}}
	options := map[string]chromeOptions{}
	if slices.Contains(b.sides, freshSide) {
		address, stop, err := b.startChromedriver(ctx)
		if err != nil {
			return err
		}
		defer stop()
		compared.servers = append(compared.servers, side{name: freshSide, url: "http://" + address})
		// The driver waits for Chrome to open a page.
		options[freshSide] = chromeOptions{b.launcher.path, slices.DeleteFunc(slices.Clone(b.launcher.flags), func(flag string) bool { return flag == "--no-startup-window" })}
	}
	for _, kind := range []struct {
		name, title string
		bidi        bool
	}{{"webdriver", "WebDriver", false}, {"bidi", "WebDriver with BiDi", true}} {
		run := func(ctx context.Context, s side, atOnce int, length time.Duration) ([]session, error) {
			return repeat(atOnce, length, func(ready func()) error { return b.visitByWebDriver(ctx, s.url, options[s.name], kind.bidi, ready) })
		}
		for _, name := range []string{"ready", "rate"} {
			rows, err := compared.sessionRows(ctx, name, run)
			if err != nil {
				return fmt.Errorf("%s: %w", kind.title, err)
			}
			b.addRows(rows, kind.name, kind.title)
		}
	}
	return nil
}

func (b *bench) startChromedriver(ctx context.Context) (address string, stop func(), err error) {
	program, err := chromedriver.Find(ctx, "")
	if err != nil {
		return "", nil, err
	}
	free, err := freeAddress()
	if err != nil {
		return "", nil, err
	}
	cmd := exec.Command(program.Path, "--port="+strconv.Itoa(free.Port))
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "TMPDIR="+b.dir), &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}
	if err := poll(ctx, 20*time.Millisecond, func() error { return getJSON(free.String(), "/status", new(struct{})) }); err != nil {
		stop()
		return "", nil, fmt.Errorf("start chromedriver: %w", err)
	}
	return free.String(), stop, nil
}

// freeAddress returns a loopback port that nothing listens on.
func freeAddress() (*net.TCPAddr, error) {
	free, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	return free.Addr().(*net.TCPAddr), free.Close()
}

// visitByWebDriver is ready when its first command has been answered, since browserpool starts no driver before that.
func (b *bench) visitByWebDriver(ctx context.Context, server string, options chromeOptions, bidi bool, ready func()) (err error) {
	var request struct {
		Capabilities struct {
			AlwaysMatch struct {
				BiDi    bool          `json:"webSocketUrl,omitempty"`
				Options chromeOptions `json:"goog:chromeOptions"`
			} `json:"alwaysMatch"`
		} `json:"capabilities"`
	}
	request.Capabilities.AlwaysMatch.BiDi, request.Capabilities.AlwaysMatch.Options = bidi, options
	var made struct{ SessionID string }
	if err := command(ctx, http.MethodPost, server+"/session", request, &made); err != nil {
		return err
	}
	session := server + "/session/" + made.SessionID
	defer func() { err = cmp.Or(err, command(ctx, http.MethodDelete, session, nil, nil)) }()

	if err := command(ctx, http.MethodGet, session+"/title", nil, nil); err != nil {
		return err
	}
	ready()
	if err := command(ctx, http.MethodPost, session+"/url", map[string]string{"url": b.page}, nil); err != nil {
		return err
	}
	var title string
	if err := command(ctx, http.MethodGet, session+"/title", nil, &title); err != nil || title == pageTitle {
		return err
	}
	return fmt.Errorf("the page's title is %q", title)
}

// command sends one of WebDriver's. body and value may be nil.
func command(ctx context.Context, method, url string, body, value any) error {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, url, &content)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct{ Value json.RawMessage }
	switch err := json.NewDecoder(response.Body).Decode(&reply); {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s answered %s: %.300s", method, response.Status, reply.Value)
	case err != nil || value == nil:
		return err
	}
	return json.Unmarshal(reply.Value, value)
}
