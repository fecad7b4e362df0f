// Package script_test sends scripts and MCP calls to the built binary.
package script_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.MainWithRaceDetector(m) }

// startSite adds the pages in testdata/site under /s/.
func startSite(t *testing.T) *harness.Site {
	site := harness.StartSite(t)
	site.Handle("GET /s/", http.StripPrefix("/s/", http.FileServer(http.Dir("testdata/site"))))
	return site
}

// A caller sends requests to one route of a node. SITE in a body stands for the site's URL.
type caller struct {
	t     *testing.T
	node  *harness.Node
	site  *harness.Site
	route string
}

func (c caller) request(body string) *http.Request {
	return c.node.Request(http.MethodPost, c.route, strings.NewReader(strings.ReplaceAll(body, "SITE", c.site.URL)))
}

func (c caller) send(body string) reply {
	c.t.Helper()
	return reply{c.t, harness.Do(c.t, c.request(body))}
}

// must sends a script or an action that has to succeed.
func (c caller) must(body string) reply {
	c.t.Helper()
	got := c.send(body)
	if got.at("success") != "true" || got.at("data.success") == "false" {
		c.t.Fatalf("the script failed: %.1000s", got.Body)
	}
	return got
}

// inSession returns a caller of POST / in a sticky session that ends with the test.
func (c caller) inSession(name string) caller {
	c.route = "/?session=" + name
	c.t.Cleanup(func() { harness.Do(c.t, c.node.Request(http.MethodDelete, "/sessions/"+name, nil)) })
	return c
}

func (c caller) via(node *harness.Node) caller {
	c.node = node
	return c
}

// sendLater sends in the background. The result waits for the reply.
func (c caller) sendLater(body string) func() reply {
	return doLater(c.t, c.request(body))
}

func doLater(t *testing.T, request *http.Request) func() reply {
	done := make(chan harness.Response, 1)
	go func() {
		var got harness.Response
		response, err := http.DefaultClient.Do(request)
		if err == nil {
			defer response.Body.Close()
			var body json.RawMessage
			err = json.NewDecoder(response.Body).Decode(&body)
			got = harness.Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
		}
		if err != nil {
			got.Body = err.Error()
		}
		done <- got
	}()
	return func() reply { return reply{t, <-done} }
}

func awaitHit(t *testing.T, site *harness.Site, path string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if site.Hits(path) == 0 {
			return fmt.Errorf("%s has had no request", path)
		}
		return nil
	})
}

type reply struct {
	t *testing.T
	harness.Response
}

const absent = "(absent)"

// at returns the value at a dotted path: a string as it is, and anything else as JSON. A path that begins with $ is an output's.
func (r reply) at(path string) string {
	value := json.RawMessage(r.Body)
	for key := range strings.SplitSeq(strings.Replace(path, "$", "data.outputs.", 1), ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(value, &list) == nil && i < len(list) {
			value = list[i]
		} else if json.Unmarshal(value, &object) == nil && object[key] != nil {
			value = object[key]
		} else {
			return absent
		}
	}
	text := string(value)
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal(value, &text)
	}
	return text
}

// expect takes paths and their values in turn. A value that begins with ~ need only be a part.
func (r reply) expect(pairs ...string) reply {
	r.t.Helper()
	failed := false
	for i := 0; i < len(pairs); i += 2 {
		got := r.at(pairs[i])
		if part, loose := strings.CutPrefix(pairs[i+1], "~"); loose && !strings.Contains(got, part) || !loose && got != part {
			r.t.Errorf("%s is %.500q, want %q", pairs[i], got, pairs[i+1])
			failed = true
		}
	}
	if failed {
		r.t.Logf("the reply was %d %.1500s", r.Status, r.Body)
	}
	return r
}

func (r reply) expectStatus(want int) reply {
	r.t.Helper()
	if r.Status != want {
		r.t.Errorf("the status is %d, want %d: %.500s", r.Status, want, r.Body)
	}
	return r
}

// file decodes the data: URL at a path.
func (r reply) file(path, mediaType string) []byte {
	r.t.Helper()
	encoded, ok := strings.CutPrefix(r.at(path), "data:"+mediaType+";base64,")
	content, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		r.t.Fatalf("%s is not a data: URL of %s: %.100s", path, mediaType, r.at(path))
	}
	return content
}
