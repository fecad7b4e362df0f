package webdriver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/chromedriver"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// A driver gives its session up when the last window has closed, and tells of that by answers that begin like this.
const (
	noWindows      = `{"value":[]}`
	sessionDropped = `{"value":{"error":"invalid session id"`
)

// serveCommand runs on the host, and serves all that follows /session/ID.
func (d *door) serveCommand(w http.ResponseWriter, r *http.Request, caller string) error {
	v, why, err := d.visits.find(r.PathValue("id"), caller)
	command := r.PathValue("command")
	switch quits := command == "" && r.Method == http.MethodDelete; {
	case err != nil:
		return err
	case v == nil && quits && (why.Is(fault.EndPageClosed) || why.Is(fault.EndBrowserClosed) || why == fault.EndClientLeft):
		return answer(w, nil) // suites often close their window, or Playwright its socket, and then quit
	case v == nil:
		return ended(why)
	case quits:
		v.end(endQuit)
		return answer(w, nil)
	case command == "":
		return wrongMethod(w, r, http.MethodDelete)
	case command == "se/cdp":
		return v.serveSocket(w, r, v.pumpCDP)
	case command == "se/bidi":
		return v.serveSocket(w, r, v.pumpBiDi)
	}

	defer v.hosted.Busy()()
	select {
	case v.commands <- struct{}{}:
		defer func() { <-v.commands }()
		err = v.carryOut(w, r)
	case <-v.session.Context().Done():
		err = v.session.Context().Err()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	if errors.Is(err, chromedriver.ErrEnded) {
		<-v.session.Context().Done() // the visit is about to see that too
	}
	if why := v.session.Ending(); err != nil && why != nil {
		return ended(why)
	}
	return err
}

// carryOut returns an error only if it has not answered.
func (v *visit) carryOut(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(w, r, chromedriver.MaxCommandBytes)
	if err != nil {
		return err
	}
	command := r.PathValue("command")
	if name, isFiles := strings.CutPrefix(command+"/", "se/files/"); isFiles {
		return v.serveDownloads(w, r, strings.TrimSuffix(name, "/"), body)
	}
	if command == "se/file" || command == "file" {
		return v.upload(w, r, body)
	}
	driver, err := v.awaitDriver(r.Context())
	if err != nil {
		return err
	}
	_, path, _ := strings.Cut(r.URL.EscapedPath(), "/"+v.id)
	if h := v.hosted; h.WindowWidth > 0 && r.Method == http.MethodPost && (command == "window/maximize" || command == "window/fullscreen") {
		// Chrome's one screen is 800 by 600 for all its sessions, so the window would shrink.
		path, body = "/window/rect", fmt.Appendf(nil, `{"x":0,"y":0,"width":%d,"height":%d}`, h.WindowWidth, h.WindowHeight)
	}
	response, err := driver.Do(r.Context(), r.Method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content := bufio.NewReaderSize(response.Body, len(sessionDropped))
	switch start, _ := content.Peek(len(sessionDropped)); { // a failure comes again in the copying
	case response.StatusCode != http.StatusOK && v.hosted.Lease.Session().Err() != nil:
		return chromedriver.ErrEnded // it would only say that it is disconnected
	case response.StatusCode == http.StatusNotFound && string(start) == sessionDropped: // a script may return as much
		v.end(endLastWindow)
		return chromedriver.ErrEnded
	case string(start) == noWindows && command == "window" && r.Method == http.MethodDelete:
		v.end(endLastWindow)
		return answer(w, []string{})
	}
	beginAnswer(w, web.JSON, response.StatusCode)
	_, err = io.Copy(w, content)
	return cutOffIf(err)
}

// endIfDropped ends the session if its driver has given it up.
func (v *visit) endIfDropped(ctx context.Context) {
	if response, err := v.driver.Do(ctx, http.MethodGet, "/timeouts", nil); err == nil {
		if response.Body.Close(); response.StatusCode == http.StatusNotFound {
			v.session.End(endLastWindow)
		}
	}
}

// beginAnswer is for an answer that may be long. A client that stops reading it must not keep its session from being idle.
func beginAnswer(w http.ResponseWriter, contentType string, status int) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) // or else the write fails
	web.WriteHead(w, status, contentType)
}

// cutOffIf drops the connection after a failure in the middle of an answer, so that it can't pass for whole.
func cutOffIf(err error) error {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}
