package cdp

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json"
)

// client drives a connection inside a synctest bubble.
type client struct {
	t       *testing.T
	session *Session
	conn    *Conn
	lastID  int
}

// received is a reply or an event, with the members that tests look at.
type received struct {
	raw     string
	ID      int            `json:"id"`
	Method  string         `json:"method"`
	Session string         `json:"sessionId"`
	Params  body           `json:"params"`
	Result  body           `json:"result"`
	Error   *protocolError `json:"error"`
}

type body struct {
	Target     string       `json:"targetId"`
	Session    string       `json:"sessionId"`
	Context    string       `json:"browserContextId"`
	Expression string       `json:"expression"`
	Waiting    bool         `json:"waitingForDebugger"`
	Info       fakeTarget   `json:"targetInfo"`
	Infos      []fakeTarget `json:"targetInfos"`
}

func connect(t *testing.T, m *Mux, pages PageTokens) *client {
	t.Helper()
	session, err := m.NewSession(t.Context(), SessionConfig{Pages: pages})
	if err != nil {
		t.Fatal(err)
	}
	c := &client{t: t, session: session}
	c.reconnect()
	return c
}

func (c *client) reconnect() {
	c.t.Helper()
	var err error
	if c.conn, err = c.session.Connect(c.t.Context()); err != nil {
		c.t.Fatal(err)
	}
}

// send doesn't wait for the reply.
func (c *client) send(session, method string, params object) int {
	c.t.Helper()
	c.lastID++
	if err := c.conn.Send(c.t.Context(), encode(object{"id": c.lastID, "method": method, "params": params, "sessionId": session})); err != nil {
		c.t.Fatal(err)
	}
	return c.lastID
}

// take returns what has arrived, without waiting.
func (c *client) take() (all []received) {
	c.t.Helper()
	now, cancel := context.WithCancel(c.t.Context())
	cancel()
	messages, _ := c.conn.Receive(now)
	for _, message := range messages {
		r := received{raw: string(message)}
		if err := json.Unmarshal(message, &r); err != nil {
			c.t.Fatalf("%s: %v", message, err)
		}
		all = append(all, r)
	}
	return all
}

// call returns a command's reply and the events that came before it.
func (c *client) call(session, method string, params object) (received, []received) {
	c.t.Helper()
	id := c.send(session, method, params)
	synctest.Wait()
	all := c.take()
	for i, r := range all {
		if r.ID == id {
			return r, all[:i]
		}
	}
	c.t.Fatalf("%s got no reply", method)
	return received{}, nil
}

// openPage returns the ids of a new page and of a target session on it.
func (c *client) openPage(url string) (target, session string) {
	c.t.Helper()
	page, _ := c.call("", "Target.createTarget", object{"url": url})
	attachment, _ := c.call("", "Target.attachToTarget", object{"targetId": page.Result.Target, "flatten": true})
	if page.Error != nil || attachment.Error != nil {
		c.t.Fatalf("open a page: %s, %s", page.raw, attachment.raw)
	}
	return page.Result.Target, attachment.Result.Session
}

func autoAttachParams(targetType string) object {
	return object{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []object{{"type": targetType}}}
}
