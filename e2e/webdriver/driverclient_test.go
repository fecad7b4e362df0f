package webdriver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A rawSession speaks WebDriver with no library, so that every answer can be looked at. Bodies are JSON text.
type rawSession struct {
	t    *testing.T
	url  string // as far as the session's id
	bidi string // its webSocketUrl
}

// A rawAnswer is the value of a reply, or the parameters of an event.
type rawAnswer struct {
	Status int
	Value  json.RawMessage
}

// get returns the JSON under a path of keys and indexes, as in "0.context", or "" if there is none.
func (a rawAnswer) get(path string) string {
	value := a.Value
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		var members map[string]json.RawMessage
		var items []json.RawMessage
		if json.Unmarshal(value, &items) == nil {
			members = map[string]json.RawMessage{}
			for i, item := range items {
				members[fmt.Sprint(i)] = item
			}
		} else {
			_ = json.Unmarshal(value, &members) // anything else has no members
		}
		value = members[key]
	}
	return string(value)
}

// text is get for a string.
func (a rawAnswer) text(path string) (text string) {
	_ = json.Unmarshal([]byte(a.get(path)), &text)
	return text
}

func (a rawAnswer) String() string { return fmt.Sprintf("%d %s", a.Status, a.Value) }

// openRaw makes a session that lasts until the test ends, with the members of alwaysMatch given.
func openRaw(t *testing.T, server, capabilities string) *rawSession {
	t.Helper()
	s := &rawSession{t: t, url: server + "/session"}
	made := s.must("POST", `{"capabilities":{"alwaysMatch":{%s}}}`, capabilities)
	s.url, s.bidi = s.url+"/"+made.text("sessionId"), made.text("capabilities.webSocketUrl")
	t.Cleanup(func() {
		request, _ := http.NewRequest(http.MethodDelete, s.url, nil)
		if response, err := http.DefaultClient.Do(request); err == nil { // the test may have ended the server
			response.Body.Close()
		}
	})
	return s
}

// try sends a command, which is a method and a path, as in "POST /url". A POST's body is formatted.
func (s *rawSession) try(command, body string, args ...any) rawAnswer {
	s.t.Helper()
	method, path, _ := strings.Cut(command, " ")
	request, err := http.NewRequest(method, s.url+path, strings.NewReader(fmt.Sprintf(body, args...)))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response := harness.Do(s.t, request)
	answer := harness.Decode[rawAnswer](s.t, response.Body)
	answer.Status = response.Status
	return answer
}

func (s *rawSession) must(command, body string, args ...any) rawAnswer {
	s.t.Helper()
	answer := s.try(command, body, args...)
	if answer.Status != http.StatusOK {
		s.t.Fatalf("%s %s: %.600s", command, fmt.Sprintf(body, args...), answer)
	}
	return answer
}

// run has the page run a function's body.
func (s *rawSession) run(script string) rawAnswer {
	s.t.Helper()
	return s.try("POST /execute/sync", `{"script":%q,"args":[]}`, script)
}

const elementKey = "element-6066-11e4-a52e-4f735466cecf"

// find returns the path of an element.
func (s *rawSession) find(selector string) string {
	s.t.Helper()
	return "/element/" + s.must("POST /element", `{"using":"css selector","value":%q}`, selector).text(elementKey)
}

// A rawBiDi is a BiDi connection, for one goroutine.
type rawBiDi struct {
	t      *testing.T
	socket *websocket.Conn
	lastID int
	unread []rawAnswer // whole messages
}

func (s *rawSession) dialBiDi() *rawBiDi {
	s.t.Helper()
	socket, response, err := websocket.DefaultDialer.Dial(s.bidi, nil)
	if err != nil {
		s.t.Fatalf("connect to webSocketUrl: %v", err)
	}
	response.Body.Close()
	s.t.Cleanup(func() { socket.Close() })
	return &rawBiDi{t: s.t, socket: socket}
}

// send returns the wait for a command's whole reply, whose status is 200 if it succeeded.
func (b *rawBiDi) send(method, params string, args ...any) (reply func() rawAnswer) {
	b.t.Helper()
	b.lastID++
	id := fmt.Sprint(b.lastID)
	command := fmt.Sprintf(`{"id":%s,"method":%q,"params":%s}`, id, method, fmt.Sprintf(params, args...))
	if err := b.socket.WriteMessage(websocket.TextMessage, []byte(command)); err != nil {
		b.t.Fatalf("%s: %v", method, err)
	}
	return func() rawAnswer {
		b.t.Helper()
		message := b.await(command, func(m rawAnswer) bool { return m.get("id") == id })
		if message.text("type") == "success" {
			return rawAnswer{http.StatusOK, []byte(message.get("result"))}
		}
		return rawAnswer{Value: fmt.Appendf(nil, `{"error":%s,"message":%s}`, message.get("error"), message.get("message"))}
	}
}

func (b *rawBiDi) try(method, params string, args ...any) rawAnswer {
	b.t.Helper()
	return b.send(method, params, args...)()
}

func (b *rawBiDi) must(method, params string, args ...any) rawAnswer {
	b.t.Helper()
	answer := b.try(method, params, args...)
	if answer.Status != http.StatusOK {
		b.t.Fatalf("%s %s: %s", method, fmt.Sprintf(params, args...), answer)
	}
	return answer
}

// event returns the parameters of the first unread event that has this method and holds this text.
func (b *rawBiDi) event(method, holding string) rawAnswer {
	b.t.Helper()
	message := b.await(method+" with "+holding, func(m rawAnswer) bool {
		return m.text("method") == method && strings.Contains(string(m.Value), holding)
	})
	return rawAnswer{http.StatusOK, []byte(message.get("params"))}
}

func (b *rawBiDi) await(what string, is func(rawAnswer) bool) rawAnswer {
	b.t.Helper()
	_ = b.socket.SetReadDeadline(time.Now().Add(harness.Patience))
	for {
		if i := slices.IndexFunc(b.unread, is); i >= 0 {
			message := b.unread[i]
			b.unread = slices.Delete(b.unread, i, i+1)
			return message
		}
		_, data, err := b.socket.ReadMessage()
		if err != nil {
			b.t.Fatalf("wait for %s: %v", what, err)
		}
		b.unread = append(b.unread, rawAnswer{Value: data})
	}
}
