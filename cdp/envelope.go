package cdp

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// envelope is a message from Chrome with the parts that route it picked out. The
// body, which may be hundreds of megabytes, is neither decoded nor copied.
type envelope struct {
	message []byte
	id      int64  // of a reply
	method  []byte // of an event; nil for a reply
	session []byte // empty for the root

	// message[start:end] is what lies between the id and the session id:
	// `,"result":{...}` in a reply, and all from the first brace in an event.
	start, end int
}

const (
	idPrefix      = `{"id":`
	methodPrefix  = `{"method":"`
	sessionPrefix = `,"sessionId":"`
	sessionIDSize = 32
)

// tolerant lets through the lone surrogates that JavaScript strings can hold.
var tolerant = jsontext.AllowInvalidUTF8(true)

// openEnvelope reads the envelope of any reply or event.
func openEnvelope(message []byte) (envelope, error) {
	if e, ok := scanEnvelope(message); ok {
		return e, nil
	}
	var m struct {
		ID        *int64         `json:"id,omitzero"`
		Method    string         `json:"method,omitzero"`
		Params    jsontext.Value `json:"params,omitzero"`
		Result    jsontext.Value `json:"result,omitzero"`
		Error     jsontext.Value `json:"error,omitzero"`
		SessionID string         `json:"sessionId,omitzero"`
	}
	if err := json.Unmarshal(message, &m, tolerant); err != nil {
		return envelope{}, err
	}
	ordered, err := json.Marshal(m, tolerant)
	if e, ok := scanEnvelope(ordered); ok && err == nil {
		return e, nil
	}
	return envelope{}, errors.New("neither a reply nor an event")
}

// scanEnvelope looks only at the two ends of a message in the order that Chrome
// writes: the id or the method first, then an object, and any session id last.
func scanEnvelope(message []byte) (envelope, bool) {
	e := envelope{message: message, end: len(message) - 1}
	var body []byte
	if rest, ok := bytes.CutPrefix(message, []byte(idPrefix)); ok {
		n := 0
		for ; n < len(rest) && n < 10 && '0' <= rest[n] && rest[n] <= '9'; n++ {
			e.id = e.id*10 + int64(rest[n]-'0')
		}
		e.start, body = len(idPrefix)+n, rest[n:]
		if n == 0 || !bytes.HasPrefix(body, []byte(`,"result":{`)) && !bytes.HasPrefix(body, []byte(`,"error":{`)) {
			return e, false
		}
	} else if rest, ok := bytes.CutPrefix(message, []byte(methodPrefix)); ok {
		n := bytes.IndexByte(rest, '"')
		if n <= 0 || !isName(rest[:n]) || !bytes.HasPrefix(rest[n:], []byte(`","params":{`)) {
			return e, false
		}
		e.method, body = rest[:n], rest[n:]
	} else {
		return e, false
	}

	// In valid JSON, a string member just before the last brace is at the top level.
	const tailSize = len(sessionPrefix) + sessionIDSize + len(`"}`)
	if len(body) > tailSize && bytes.HasSuffix(body, []byte(`"}`)) {
		e.end = len(message) - tailSize
		id, ok := bytes.CutPrefix(message[e.end:len(message)-2], []byte(sessionPrefix))
		e.session = id
		return e, ok && isName(id) && message[e.end-1] == '}'
	}
	return e, bytes.HasSuffix(body, []byte(`}}`))
}

// isName reports whether text is a method or an id that needs no escaping.
func isName[T string | []byte](text T) bool {
	for i := range len(text) {
		c := text[i]
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '_' {
			return false
		}
	}
	return true
}

// readdress returns the message under a client's command id (for a reply) and
// session id. It works in place when they fit, as they nearly always do, so the
// envelope is spent afterwards.
func (e envelope) readdress(id int64, session string) []byte {
	var headSpace [32]byte
	var tailSpace [64]byte
	head := headSpace[:0]
	if e.method == nil {
		head = strconv.AppendInt(append(head, idPrefix...), id, 10)
	}
	tail := appendTail(tailSpace[:0], session)
	if len(head) > e.start || e.end+len(tail) > len(e.message) {
		out := make([]byte, 0, len(head)+e.end-e.start+len(tail))
		return append(append(append(out, head...), e.message[e.start:e.end]...), tail...)
	}
	copy(e.message[e.start-len(head):], head)
	copy(e.message[e.end:], tail)
	return e.message[e.start-len(head) : e.end+len(tail)]
}

// appendTail ends a message with its session id, if it has one.
func appendTail(message []byte, session string) []byte {
	if session != "" {
		message = append(append(append(message, sessionPrefix...), session...), '"')
	}
	return append(message, '}')
}

// eventParams decodes the parameters of an event.
func eventParams[P any](e envelope) (P, error) {
	var event struct {
		Params P `json:"params"`
	}
	err := json.Unmarshal(e.message, &event, tolerant)
	return event.Params, err
}

// encode marshals a value of ours, or one that the same rules have decoded, which cannot fail.
func encode(v any) jsontext.Value {
	out, err := json.Marshal(v, tolerant)
	if err != nil {
		panic("cdp: encode: " + err.Error())
	}
	return out
}
