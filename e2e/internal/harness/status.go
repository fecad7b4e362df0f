package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Response is an HTTP response that has been read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// userAgent keeps the harness from being taken for chromedp, whose handshake is answered before its turn.
const userAgent = "browserpool-e2e"

var httpClient = &http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// Do makes an HTTP request.
func Do(t testing.TB, request *http.Request) Response {
	t.Helper()
	response, err := httpClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusSwitchingProtocols {
		return Response{Status: response.StatusCode, Header: response.Header}
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return Response{Status: response.StatusCode, Header: response.Header, Body: string(body)}
}

// Request makes a request for one of the node's routes, with the access token, for the caller to adjust and Do.
func (n *Node) Request(method, path string, body io.Reader) *http.Request {
	n.t.Helper()
	request, err := http.NewRequest(method, "http://"+n.Addr+path, body)
	if err != nil {
		n.t.Fatal(err)
	}
	request.Header.Set("User-Agent", userAgent)
	if n.Token != "" {
		request.Header.Set("Authorization", "Bearer "+n.Token)
	}
	return request
}

// Handshake is Request for a websocket upgrade.
func (n *Node) Handshake(path string) *http.Request {
	n.t.Helper()
	request := n.Request(http.MethodGet, path, nil)
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", "websocket")
	request.Header.Set("Sec-WebSocket-Version", "13")
	request.Header.Set("Sec-WebSocket-Key", "YnJvd3NlcnBvb2wgdGVzdA==")
	return request
}

// Get returns the body of a route that must answer 200.
func (n *Node) Get(path string) string {
	n.t.Helper()
	response := Do(n.t, n.Request(http.MethodGet, path, nil))
	if response.Status != http.StatusOK {
		n.t.Fatalf("GET %s: %d %s", path, response.Status, response.Body)
	}
	return response.Body
}

// Status is the answer of /status.
type Status struct {
	Sessions, Pages struct{ Active, Limit int }
	Queue           struct{ Waiting, Limit int }
	Browsers        []BrowserStatus
}

// BrowserStatus is one of a node's browsers.
type BrowserStatus struct {
	ID                   string
	PID, Sessions, Pages int
}

// Status reads /status.
func (n *Node) Status() Status {
	n.t.Helper()
	var status Status
	if err := json.Unmarshal([]byte(n.Get("/status")), &status); err != nil {
		n.t.Fatalf("read /status: %v", err)
	}
	return status
}

// OnlyBrowser returns the node's browser, and fails the test unless there is exactly one.
func (n *Node) OnlyBrowser() BrowserStatus {
	n.t.Helper()
	browsers := n.Status().Browsers
	if len(browsers) != 1 {
		n.t.Fatalf("browsers = %+v, want one", browsers)
	}
	return browsers[0]
}

// Counts are the fleet's sessions, page tokens and waiters.
type Counts struct{ Sessions, Pages, Waiting int }

// WaitCounts waits until the fleet's counts are want. With no session left, the node's browsers must be empty too.
func (n *Node) WaitCounts(want Counts) {
	n.t.Helper()
	Eventually(n.t, func() error { return n.checkCounts(want) })
}

func (n *Node) checkCounts(want Counts) error {
	status := n.Status()
	if got := (Counts{status.Sessions.Active, status.Pages.Active, status.Queue.Waiting}); got != want {
		return fmt.Errorf("counts = %+v, want %+v", got, want)
	}
	for _, browser := range status.Browsers {
		if want.Sessions == 0 && browser.Sessions+browser.Pages > 0 {
			return fmt.Errorf("the fleet has no session, but a browser has %+v", browser)
		}
	}
	return nil
}

// Metric is the sum of a metric's samples that have all the labels given, each
// written as name="value". It fails the test if /metrics has no sample of that name.
func (n *Node) Metric(name string, labels ...string) float64 {
	n.t.Helper()
	sum, known := 0.0, false
	for line := range strings.Lines(n.Get("/metrics")) {
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") {
			continue
		}
		known = true
		if slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			n.t.Fatalf("read /metrics: %v", err)
		}
		sum += value
	}
	if !known {
		n.t.Fatalf("/metrics has no %s", name)
	}
	return sum
}
