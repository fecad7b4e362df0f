package chromedriver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// MaxCommandBytes is the size of the largest body of a command.
const MaxCommandBytes = 64 << 20

// passed are the commands that a driver carries out by CDP alone, by the start of their paths.
// One that a later driver adds is refused until someone has read what it does.
var passed = []string{
	// W3C WebDriver.
	"actions", "alert", "back", "cookie", "element", "elements", "execute", "forward", "frame", "print", "refresh",
	"screenshot", "shadow", "source", "timeouts", "title", "url", "window",
	// Other standards' extensions.
	"custom-handlers", "deviceposture", "displayfeatures", "fedcm", "permissions", "pressuresource", "privacy",
	"protected_audience", "reporting", "secure-payment-confirmation", "sensor", "storage", "time_zone", "webauthn",
	// Chrome's and Selenium's.
	"chromium/heap_snapshot", "chromium/network_conditions", "chromium/send_command", "chromium/send_command_and_get_result",
	"goog/cast", "goog/cdp", "goog/page", "is_loading", "local_storage", "location", "log", "network_connection",
	"se/log", "session_storage",
}

// plainPath matches a path that the driver splits as we do. It trims white space from each part, and decodes only parameters.
var plainPath = regexp.MustCompile(`\A(?:/(?:[\w.~!$&'()*+,;=:@\[\]-]|%[[:xdigit:]]{2})+)+\z`)

// Do runs a command, whose escaped path is what follows /session/ID, as in /url. body may be nil. It waits for as long as
// the command takes, or until ctx or the driver ends. The caller closes the response, which may be a refusal of ours.
//
// It refuses what would write to the host (file, se/file), launch something there (chromium/launch_app) or end the session.
func (d *Driver) Do(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	if !isPassed(method, path) {
		message := fmt.Sprintf("unknown command: %.20s %.200s is not among the commands that are passed to chromedriver", method, path)
		return (&Error{http.StatusNotFound, "unknown command", message}).response(), nil
	}
	// The driver can't read a body in chunks.
	var content []byte
	if body != nil && method == http.MethodPost {
		var err error
		if content, err = io.ReadAll(io.LimitReader(body, MaxCommandBytes+1)); err != nil {
			return nil, fmt.Errorf("read the command: %w", err)
		}
	}
	if len(content) > MaxCommandBytes {
		return invalid("a command may have at most %d MiB", MaxCommandBytes>>20).response(), nil
	}
	if method == http.MethodPost && strings.HasPrefix(path, "/element/") && strings.HasSuffix(path, "/value") {
		return d.sendKeys(ctx, path, content)
	}
	return d.send(ctx, method, "/"+d.id+path, bytes.NewReader(content))
}

func isPassed(method, path string) bool {
	if !slices.Contains([]string{http.MethodGet, http.MethodPost, http.MethodDelete}, method) || !plainPath.MatchString(path) {
		return false
	}
	return slices.ContainsFunc(passed, func(start string) bool { return strings.HasPrefix(path+"/", "/"+start+"/") })
}

func invalid(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, "invalid argument", "invalid argument: " + fmt.Sprintf(format, args...)}
}

// sendKeys keeps a client from learning which files the host has. Keys for a file input are paths, which the driver
// looks for before the policy hears of them. So where a path is not the session's, each such failure gets one answer.
func (d *Driver) sendKeys(ctx context.Context, path string, content []byte) (*http.Response, error) {
	var keys struct {
		Text string `json:"text"`
	}
	if cdpclient.Unmarshal(content, &keys) != nil {
		return invalid("the body must be a JSON object with one string named text").response(), nil
	}
	response, err := d.send(ctx, http.MethodPost, "/"+d.id+path, bytes.NewReader(content))
	foreign := d.foreignPath(keys.Text)
	if err != nil || response.StatusCode == http.StatusOK || foreign == "" || d.hostFiles {
		return response, err
	}
	_, err = decode[struct{}](response)
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return nil, err
	}
	if failure.Code == "invalid argument" || failure.Code == "unknown error" {
		failure = invalid("File not found : %.500s is not one of this session's files. The browser is on another machine: upload the file first, as Selenium's LocalFileDetector and WebdriverIO's uploadFile do", foreign)
	}
	return failure.response(), nil
}

// foreignPath returns the first line of text that could name a file outside the session's folder, or "".
func (d *Driver) foreignPath(text string) string {
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if slices.Contains(strings.Split(line, "/"), "..") || filepath.IsAbs(line) && !strings.HasPrefix(line, d.files+"/") {
			return line
		}
	}
	return ""
}
