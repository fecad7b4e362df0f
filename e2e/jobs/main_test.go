// Package jobs tests jobs and watches on the built binary, with real Chrome, Redis, SMTP and S3 servers.
package jobs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

type object = map[string]any

// answer has the fields of a job, a watch, a run and a refusal.
type answer struct {
	ID, State, Outcome, WebhookSecret, Next string
	Error                                   failure
	Partial                                 int
	Progress                                struct{ Total, Done, Failed int }
	LastRun                                 struct{ ID string }
	Jobs, Watches, Runs                     []answer
	Notifications                           []struct {
		State, Error string
		Attempts     int
	}
	Pages []struct {
		State, Outcome, Result, Archive, Diff, Excerpt string
		NoDiff, Earlier                                string
		Attempts, Status                               int
		Error                                          failure
		Unmatched                                      []string
	}
}

type failure struct{ Code, Message string }

// client calls a node with some headers.
type client struct {
	t       testing.TB
	node    *harness.Node
	headers []string
}

// start keeps no page warm: most of these nodes stop before they would use it.
func start(t testing.TB, flags ...string) client {
	t.Helper()
	return client{t: t, node: harness.StartNode(t, append([]string{"--warm-pages=0"}, flags...)...)}
}

func (c client) with(name, value string) client {
	c.headers = append([]string{name, value}, c.headers...)
	return c
}

// send takes a body as a string of JSON, or as a value.
func (c client) send(status int, method, path string, body any) harness.Response {
	c.t.Helper()
	text, written := body.(string)
	if !written && body != nil {
		encoded, _ := json.Marshal(body)
		text = string(encoded)
	}
	request := c.node.Request(method, path, strings.NewReader(text))
	for i := 0; i < len(c.headers); i += 2 {
		request.Header.Set(c.headers[i], c.headers[i+1])
	}
	response := harness.Do(c.t, request)
	if response.Status != status {
		c.t.Fatalf("%s %s %.200s: %d %.500s, want %d", method, path, text, response.Status, response.Body, status)
	}
	return response
}

func (c client) call(status int, method, path string, body any) answer {
	c.t.Helper()
	return decode(c.t, c.send(status, method, path, body).Body)
}

func decode(t testing.TB, body string) (a answer) {
	t.Helper()
	if err := json.Unmarshal([]byte(body), &a); err != nil {
		t.Fatalf("%v in %.200s", err, body)
	}
	return a
}

func (c client) file(path string) harness.Response {
	c.t.Helper()
	return c.send(http.StatusOK, http.MethodGet, path, nil)
}

func (c client) get(path string) answer {
	c.t.Helper()
	return decode(c.t, c.file(path).Body)
}

// submit returns the job's path.
func (c client) submit(body any) string {
	c.t.Helper()
	return "/jobs/" + c.call(http.StatusAccepted, http.MethodPost, "/jobs", body).ID
}

// watch returns the watch's path.
func (c client) watch(body any) string {
	c.t.Helper()
	return "/watches/" + c.call(http.StatusCreated, http.MethodPost, "/watches", body).ID
}

func (c client) until(path string, ready func(answer) bool) (a answer) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if a = c.get(path); !ready(a) {
			return fmt.Errorf("%s is still %+v", path, a)
		}
		return nil
	})
	return a
}

// ends waits for a job's end, which must be in this state.
func (c client) ends(path, state string) answer {
	c.t.Helper()
	job := c.until(path, func(a answer) bool { return a.State != "queued" && a.State != "running" })
	if job.State != state {
		c.t.Fatalf("the job is %+v, want it %s", job, state)
	}
	return job
}

// run runs a watch now, and returns the run's path. It must have this outcome and this many notifications.
func (c client) run(watch, outcome string, notifications int) string {
	c.t.Helper()
	path := watch + "/runs/" + c.call(http.StatusAccepted, http.MethodPost, watch+"/run", nil).ID
	if run := c.until(path, func(a answer) bool { return a.Outcome != "pending" }); run.Outcome != outcome || len(run.Notifications) != notifications {
		c.t.Fatalf("the run is %+v, want it %s with %d notifications", run, outcome, notifications)
	}
	return path
}

// notified waits until no notification about a job or run is pending.
func (c client) notified(path string) answer {
	c.t.Helper()
	return c.until(path, func(a answer) bool {
		for _, n := range a.Notifications {
			if n.State == "pending" {
				return false
			}
		}
		return len(a.Notifications) > 0
	})
}

func expectIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}
