// Package mcpclient drives MCP servers with the TypeScript SDK, as agents do.
package mcpclient

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A Server is a URL, or else a program to start.
type Server struct {
	URL     string            `json:"url,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"cwd,omitempty"`
}

// A Client makes one call at a time.
type Client struct {
	*harness.Process
	t *testing.T
}

// Connect returns a client that has been initialized, and that closes when the test ends.
func Connect(t *testing.T, server Server) *Client {
	t.Helper()
	c := &Client{harness.Start(t, harness.Script("mcp-client.mjs", encode(t, server))), t}
	c.Await()
	t.Cleanup(func() {
		if code := c.Wait(); code != 0 {
			t.Errorf("the MCP client exited with %d", code)
		}
	})
	return c
}

// A Call is of a tool, with JSON for its input.
type Call struct {
	Tool  string
	Input string
	// Progress asks for it, and has it reset the timeout.
	Progress bool
	// Timeout is in milliseconds. Zero is the SDK's minute.
	Timeout int
}

// An Event is progress, or if Done the end of a call.
type Event struct {
	Progress, Total float64
	Message         string

	Done, IsError bool
	Texts         []string
}

// Text joins the texts of a result.
func (e Event) Text() string { return strings.Join(e.Texts, "\n") }

// Begin makes a call and does not wait for it.
func (c *Client) Begin(call Call) {
	c.t.Helper()
	c.SendLine(encode(c.t, struct {
		Tool     string          `json:"tool"`
		Input    json.RawMessage `json:"input"`
		Progress bool            `json:"progress"`
		Timeout  int             `json:"timeout,omitempty"`
	}{call.Tool, json.RawMessage(call.Input), call.Progress, call.Timeout}))
}

// Next waits for an event.
func (c *Client) Next() Event {
	c.t.Helper()
	return harness.Decode[Event](c.t, c.ReadLine())
}

// Await waits for the end of the call.
func (c *Client) Await() Event {
	c.t.Helper()
	for {
		if event := c.Next(); event.Done {
			return event
		}
	}
}

// Expect waits for the call to succeed, with each of parts in its text.
func (c *Client) Expect(parts ...string) Event {
	c.t.Helper()
	return c.check(c.Await(), parts)
}

func (c *Client) check(result Event, parts []string) Event {
	c.t.Helper()
	if result.IsError {
		c.t.Fatalf("the call failed: %.2000s", result.Text())
	}
	for _, part := range parts {
		if !strings.Contains(result.Text(), part) {
			c.t.Fatalf("there is no %q in %.2000s", part, result.Text())
		}
	}
	return result
}

// ExpectFailure waits for the call to fail, with part in its text.
func (c *Client) ExpectFailure(part string) {
	c.t.Helper()
	if result := c.Await(); !result.IsError || !strings.Contains(result.Text(), part) {
		c.t.Fatalf("want a failure with %q, got %.2000s", part, result.Text())
	}
}

// Must is Begin and then Expect.
func (c *Client) Must(tool, input string, parts ...string) Event {
	c.t.Helper()
	c.Begin(Call{Tool: tool, Input: input})
	return c.Expect(parts...)
}

// Cancel aborts the call. The server may not have heard of that when it returns.
func (c *Client) Cancel() {
	c.t.Helper()
	c.SendLine("cancel")
	c.ExpectFailure("told to")
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
