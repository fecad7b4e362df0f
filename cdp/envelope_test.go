package cdp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gorilla/websocket"
)

const someSession = "0123456789ABCDEF0123456789ABCDEF"

// FuzzEnvelope checks the scanner against a full decoder: readdressing any reply
// or event changes its two ids and nothing else.
func FuzzEnvelope(f *testing.F) {
	for _, seed := range []string{
		`{"id":1000000001,"result":{}}`,
		`{"id":7,"error":{"code":-32000,"message":"no"},"sessionId":"` + someSession + `"}`,
		`{"id":1000000001,"result":{"sessionId":"` + someSession + `"}}`,
		`{"id":1000000001,"result":{"value":"\ud800,\"sessionId\":\"` + someSession + `"}}`,
		`{"method":"Page.loadEventFired","params":{"timestamp":1},"sessionId":"` + someSession + `"}`,
		`{"method":"Target.detachedFromTarget","params":{"sessionId":"` + someSession + `"}}`,
		`{ "sessionId":"` + someSession + `", "result":{"a":[1]}, "id":3 }`,
		`{"params":{},"method":"A.b"}`,
	} {
		f.Add([]byte(seed), int32(-2147483648), true)
		f.Add([]byte(seed), int32(12), false)
	}
	f.Fuzz(func(t *testing.T, message []byte, id int32, withSession bool) {
		var want map[string]any
		valid := json.Unmarshal(message, &want, tolerant) == nil
		e, err := openEnvelope(bytes.Clone(message))
		var ids struct {
			ID uint32 `json:"id"` // refuses 1.0 and -0, which Chrome never writes
		}
		if !valid || json.Unmarshal(message, &ids, tolerant) != nil || !isMessage(want) {
			return // it must only not panic
		}
		if err != nil {
			t.Fatalf("a proper message was not read: %v", err)
		}
		wantID, _ := want["id"].(float64)
		wantMethod, _ := want["method"].(string)
		wantSession, _ := want["sessionId"].(string)
		if e.id != int64(wantID) || string(e.method) != wantMethod || string(e.session) != wantSession {
			t.Fatalf("read id %d, method %q, session %q from %s", e.id, e.method, e.session, message)
		}

		alias := ""
		delete(want, "sessionId")
		if withSession {
			alias = strings.Repeat("F", sessionIDSize)
			want["sessionId"] = alias
		}
		if wantMethod == "" {
			want["id"] = float64(id)
		}
		var got map[string]any
		out := e.readdress(int64(id), alias)
		if err := json.Unmarshal(out, &got, tolerant); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s (%v)", message, out, err)
		}
	})
}

// isMessage reports whether m is a reply or an event, with its members in any order.
func isMessage(m map[string]any) bool {
	members := 2
	if session, has := m["sessionId"]; has {
		if text, _ := session.(string); len(text) != sessionIDSize || !isName(text) {
			return false
		}
		members++
	}
	isObject := func(name string) bool { _, ok := m[name].(map[string]any); return ok }
	method, _ := m["method"].(string)
	id, hasID := m["id"].(float64)
	isReply := hasID && id < 1<<31 && (isObject("result") || isObject("error"))
	return len(m) == members && (isReply || method != "" && isName(method) && isObject("params"))
}

func TestChromesOwnMessagesAreReaddressedInPlace(t *testing.T) {
	original := []byte(`{"id":1000000001,"result":{"value":1},"sessionId":"` + someSession + `"}`)
	message := bytes.Clone(original)
	allocations := testing.AllocsPerRun(10, func() {
		copy(message, original)
		e, _ := scanEnvelope(message)
		e.readdress(42, someSession)
	})
	if allocations != 0 {
		t.Errorf("%v allocations, want none", allocations)
	}
}

func TestPipeSkipsAnOversizeMessageAndKeepsItsEnvelope(t *testing.T) {
	message := func(size int) string {
		return `{"id":5,"result":{"v":"` + strings.Repeat("x", size) + `"},"sessionId":"` + someSession + `"}`
	}
	const limit = 600 << 10
	// The sizes put the message's end on each side of the end of the read buffer.
	for _, size := range []int{limit, 3<<18 - 100, 3<<18 - 60, 3 << 18, 5 << 20} {
		large := message(limit - len(message(0)))
		input := message(size) + "\x00" + large + "\x00"
		p, _ := NewPipe(io.NopCloser(strings.NewReader(input)), nil).(*pipe)
		p.limit = limit

		_, err := p.Read()
		oversize, ok := errors.AsType[*oversizeError](err)
		if !ok {
			t.Fatalf("size %d: got %v", size, err)
		}
		if e, ok := scanEnvelope(oversize.ends); !ok || e.id != 5 || string(e.session) != someSession {
			t.Errorf("size %d: kept %s", size, oversize.ends)
		}
		if next, err := p.Read(); err != nil || string(next) != large || !jsontext.Value(next).IsValid() {
			t.Errorf("size %d: the next message, at the limit, came as %d bytes, %v", size, len(next), err)
		}
	}
}

func TestWebSocketSkipsAnOversizeMessageAndKeepsItsEnvelope(t *testing.T) {
	const limit, next = 10_000, `{"id":6,"result":{}}`
	for _, size := range []int{limit, limit + 4000, 100_000} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
			if err != nil {
				return
			}
			defer conn.Close()
			_ = conn.WriteMessage(websocket.TextMessage, []byte(`{"id":5,"result":{"v":"`+strings.Repeat("x", size)+`"},"sessionId":"`+someSession+`"}`))
			_ = conn.WriteMessage(websocket.TextMessage, []byte(next))
		}))
		defer server.Close()
		transport, err := Dial(t.Context(), "ws"+strings.TrimPrefix(server.URL, "http"))
		if err != nil {
			t.Fatal(err)
		}
		defer transport.Close()
		transport.(*webSocket).limit = limit

		_, err = transport.Read()
		oversize, ok := errors.AsType[*oversizeError](err)
		if !ok {
			t.Fatalf("size %d: got %v", size, err)
		}
		if e, ok := scanEnvelope(oversize.ends); !ok || e.id != 5 || string(e.session) != someSession {
			t.Errorf("size %d: kept %s", size, oversize.ends)
		}
		if got, err := transport.Read(); err != nil || string(got) != next {
			t.Errorf("size %d: the next message came as %q, %v", size, got, err)
		}
	}
}
