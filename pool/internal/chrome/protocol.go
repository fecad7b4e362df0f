package chrome

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// maxAnswerBytes is some ten times the size of the description.
const maxAnswerBytes = 16 << 20

// Protocol returns Chrome's /json/protocol. The pipe doesn't serve it, and a
// browser with clients must have no debugging port, so it comes from a
// throwaway Chrome that never has a page.
func (l *Launcher) Protocol(ctx context.Context) (description []byte, err error) {
	p, err := l.Launch([]string{"--remote-debugging-port=0"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	description, status, err := p.get(ctx, "/json/protocol")
	if err == nil && (status != http.StatusOK || !json.Valid(description)) {
		return nil, fmt.Errorf("the browser answered %d, without a description", status)
	}
	return description, err
}

// get asks a Chrome that has a debugging port.
func (p *Process) get(ctx context.Context, route string) (body []byte, status int, err error) {
	port, err := p.debuggingPort(ctx)
	if err != nil {
		return nil, 0, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+port+route, nil)
	if err != nil {
		return nil, 0, err
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	return body, response.StatusCode, err
}

// debuggingPort waits for Chrome to write down the port that it chose.
func (p *Process) debuggingPort(ctx context.Context) (string, error) {
	for poll := time.Tick(10 * time.Millisecond); ; {
		text, _ := os.ReadFile(filepath.Join(p.dir, profileName, "DevToolsActivePort"))
		if port, _, complete := strings.Cut(string(text), "\n"); complete {
			return port, nil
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
