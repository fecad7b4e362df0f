package webdriver

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/chromedriver"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// serveCommand runs on the host, and serves all that follows /session/ID.
func (d *door) serveCommand(w http.ResponseWriter, r *http.Request, caller string) error {
	v, err := d.visits.find(r.PathValue("id"), caller)
	if err != nil {
		return err
	}
	switch command := r.PathValue("command"); {
	case command == "" && r.Method == http.MethodDelete:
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
	if command == "window" && r.Method == http.MethodDelete && hasLastWindow(r.Context(), driver) {
		v.end(endLastWindow) // as the driver would, but it would be killed before it had answered
		return answer(w, []string{})
	}
	_, path, _ := strings.Cut(r.URL.EscapedPath(), "/"+v.id)
	response, err := driver.Do(r.Context(), r.Method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && v.hosted.Lease.Session().Err() != nil {
		return chromedriver.ErrEnded // it would only say that it is disconnected
	}
	beginAnswer(w, web.JSON, response.StatusCode)
	_, err = io.Copy(w, response.Body)
	return cutOffIf(err)
}

// hasLastWindow reports whether the current window is the only one.
func hasLastWindow(ctx context.Context, driver *chromedriver.Driver) bool {
	all := get[[]string](ctx, driver, "/window/handles")
	return len(all) == 1 && all[0] == get[string](ctx, driver, "/window")
}

// get returns the zero value after any failure, which the client's own command will meet too.
func get[T any](ctx context.Context, driver *chromedriver.Driver, path string) T {
	var reply envelope[T]
	if response, err := driver.Do(ctx, http.MethodGet, path, nil); err == nil {
		defer response.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(response.Body, web.MaxHeaderBytes))
		_ = cdpclient.Unmarshal(body, &reply)
	}
	return reply.Value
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
