package bridge

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A message is a command, a reply or an event. Its body passes through byte for byte.
type message struct {
	ID        *int64         `json:"id"`
	Method    string         `json:"method"`
	Params    jsontext.Value `json:"params"`
	Result    jsontext.Value `json:"result"`
	Error     jsontext.Value `json:"error"`
	SessionID string         `json:"sessionId"`
}

// members are a message's parameters, opened so that some can be changed.
type members map[string]jsontext.Value

type protocolError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e protocolError) Error() string { return e.Message }

const (
	codeParse     = -32700
	codeServer    = -32000
	codeNoSession = -32001
)

// tolerant lets through the lone surrogates that JavaScript strings can hold.
var tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

func decode(data []byte, into any) error { return json.Unmarshal(data, into, tolerant) }

// encode marshals a value of ours, which cannot fail.
func encode(value any) jsontext.Value {
	out, err := json.Marshal(value, tolerant)
	if err != nil {
		panic("bridge: encode: " + err.Error())
	}
	return out
}

// bytes writes the members in Chrome's order, on which some clients rely.
func (m message) bytes() []byte {
	out := append(make([]byte, 0, len(m.Params)+len(m.Result)+len(m.Error)+160), '{')
	add := func(name string, value []byte) {
		if len(value) == 0 {
			return
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(out, `"`+name+`":`...), value...)
	}
	if m.ID != nil {
		add("id", strconv.AppendInt(nil, *m.ID, 10))
	}
	if m.Method != "" {
		add("method", encode(m.Method))
	}
	add("params", m.Params)
	add("result", m.Result)
	add("error", m.Error)
	if m.SessionID != "" {
		add("sessionId", encode(m.SessionID))
	}
	return append(out, '}')
}

// refusal is the reply that fails a command.
func (m message) refusal(code int, err error) message {
	return message{ID: m.ID, SessionID: m.SessionID, Error: encode(protocolError{code, err.Error()})}
}

// into decodes a reply's result, unless result is nil, or returns its error.
func (m message) into(result any) error {
	if m.Error != nil {
		var failure protocolError
		if err := decode(m.Error, &failure); err != nil {
			return err
		}
		return failure
	}
	if result == nil {
		return nil
	}
	return decode(m.Result, result)
}

// changed returns an object after change has had its members. Anything else comes back as it is.
func changed(object jsontext.Value, change func(members) error) (jsontext.Value, error) {
	var opened members
	if readable := decode(object, &opened) == nil; !readable || opened == nil {
		return object, nil
	}
	err := change(opened)
	return encode(opened), err
}
