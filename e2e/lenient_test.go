package e2e

import (
	"image/png"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// send makes a request whose query and body go as they are written.
func send(t *testing.T, node *harness.Node, route, body string, status int, want string) harness.Response {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := node.Request(method, path, strings.NewReader(body))
	if strings.Contains(path, "token=") {
		request.Header.Del("Authorization")
	}
	got := harness.Do(t, request)
	if got.Status != status || !strings.Contains(got.Body, want) {
		t.Fatalf("%s: got %d %.500s, want %d with %s", route, got.Status, got.Body, status, want)
	}
	return got
}

// resultOf waits for the result of a job that has been accepted.
func resultOf(t *testing.T, node *harness.Node, accepted harness.Response) (result harness.Response) {
	t.Helper()
	id := harness.Decode[struct{ ID string }](t, accepted.Body).ID
	harness.Eventually(t, func() error {
		if result = harness.Do(t, node.Request(http.MethodGet, "/jobs/"+id+"/result", nil)); result.Status != http.StatusOK {
			return &harness.Error{Message: result.Body}
		}
		return nil
	})
	return result
}

func TestRequestsAreReadAsBrowserlessReadsThem(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome, "--token=se;cret")

		t.Run("quoted numbers and booleans", func(t *testing.T) {
			const tall = `"html":"<body style='margin:0;height:900px'>","viewport":{"width":"320","height":"200","deviceScaleFactor":"2.0"},` +
				`"options":{"fullPage":"true"},"waitForFunction":{"fn":"() => true","polling":"10"},"gotoOptions":"{\"timeout\":\"60000\"}"`
			for _, picture := range []harness.Response{
				send(t, node, "POST /screenshot", "{"+tall+"}", http.StatusOK, ""),
				resultOf(t, node, send(t, node, "POST /jobs", `{"format":"screenshot","attempts":"1",`+tall+"}", http.StatusAccepted, "")),
			} {
				if size, err := png.DecodeConfig(strings.NewReader(picture.Body)); err != nil || size.Width != 640 || size.Height != 1800 {
					t.Errorf("the picture is %d by %d, want 640 by 1800: %v", size.Width, size.Height, err)
				}
			}
			send(t, node, "POST /scrape", `{"html":"800","elements":[{"selector":"body","timeout":"60000"}]}`, http.StatusOK, `"text":"800"`)
			send(t, node, "POST /screenshot", `{"html":"x","viewport":{"width":"wide","height":"200"}}`, http.StatusBadRequest, `viewport.width\": expected integer`)
			// A node of an earlier release must be able to run what is stored.
			send(t, node, "POST /watches", `{"url":"http://127.0.0.1:1/","paused":"true","request":{"options":{"fullPage":"false"}}}`, http.StatusCreated, `"fullPage":false`)
		})

		t.Run("semicolons in the query", func(t *testing.T) {
			const agent, page = "Bot/1 (X11; Linux; rv=1)", `{"html":"<script>document.write(navigator.userAgent)</script>"}`
			bare := strings.ReplaceAll(agent, " ", "%20")
			for _, query := range []string{"userAgent=" + bare, "--user-agent=" + bare, `launch={"args":["--user-agent=` + bare + `"]}`} {
				send(t, node, "POST /content?token=se;cret&"+query, page, http.StatusOK, agent)
			}
			send(t, node, "POST /script?token=se;cret&userAgent="+bare, `{"steps":[{"action":"eval","expression":"navigator.userAgent"}]}`, http.StatusOK, agent)
			if got := resultOf(t, node, send(t, node, "POST /jobs?token=se;cret&userAgent="+bare, page, http.StatusAccepted, "")); !strings.Contains(got.Body, agent) {
				t.Errorf("a job's page saw %s", got.Body)
			}
			send(t, node, "GET /jobs?token=se;cret&limit=1;2", "", http.StatusBadRequest, "limit")
			send(t, node, "POST /content?pages=1;token=hunter2&token=se;cret", page, http.StatusBadRequest, "join options with &")
			send(t, node, "PUT /json/new?token=se;cret&http://127.0.0.1:1/a;b", "", http.StatusOK, `"http://127.0.0.1:1/a;b"`)
			if got := harness.Connect(t, "ws://"+node.Addr+"/?token=se;cret&userAgent="+bare).NewPage("about:blank").Eval("navigator.userAgent"); got != agent {
				t.Errorf("a client's page saw %s", got)
			}
		})
	})
}
