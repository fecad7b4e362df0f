package cdpclient

import (
	"cmp"
	"strconv"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	// anyText lets through the lone surrogates that JavaScript strings can hold. Each becomes U+FFFD.
	anyText = jsontext.AllowInvalidUTF8(true)
	// anyKeys lets through the keys that then seem to repeat.
	anyKeys = json.JoinOptions(anyText, jsontext.AllowDuplicateNames(true))
)

// A Message is a command, a reply or an event. Its body is kept byte for byte.
type Message struct {
	ID        *int64           `json:"id"`
	Method    string           `json:"method"`
	Params    jsontext.Value   `json:"params"`
	Result    jsontext.Value   `json:"result"`
	Error     jsontext.Value   `json:"error"`
	SessionID target.SessionID `json:"sessionId"`
}

// Parse reads a message, and keeps no reference to data. After an error it returns the members that came before the fault.
func Parse(data []byte) (m Message, err error) {
	err = json.Unmarshal(data, &m, anyKeys)
	return m, err
}

// Bytes writes the members in Chrome's order, on which some clients rely.
func (m Message) Bytes() []byte {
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
	add("method", quote(m.Method))
	add("params", m.Params)
	add("result", m.Result)
	add("error", m.Error)
	add("sessionId", quote(string(m.SessionID)))
	return append(out, '}')
}

func quote(text string) (quoted []byte) {
	if text != "" {
		quoted, _ = jsontext.AppendQuote(nil, text) // its error says only that it has mended the text
	}
	return quoted
}

// Into decodes a reply's result, unless result is nil, or returns its [*cdproto.Error].
func (m Message) Into(result any) error {
	switch {
	case m.Error != nil:
		refusal := new(cdproto.Error)
		return cmp.Or(json.Unmarshal(m.Error, refusal, anyKeys), error(refusal))
	case result == nil:
		return nil
	}
	return Unmarshal(m.Result, result)
}

// ParamsInto decodes an event's parameters. Of keys that seem to repeat, the last counts.
func (m Message) ParamsInto(params any) error { return json.Unmarshal(m.Params, params, anyKeys) }

// Event returns a pointer to cdproto's type for an event, or nil if it has none that fits.
func (m Message) Event() any {
	event, err := cdproto.UnmarshalMessage(&cdproto.Message{Method: cdproto.MethodType(m.Method), Params: m.Params}, anyKeys)
	if err != nil {
		return nil
	}
	return event
}

// Marshal encodes a value for a command.
func Marshal(value any) ([]byte, error) { return json.Marshal(value, anyText) }

// Unmarshal decodes a result, or a value in one. Sooner than lose one of two
// keys that differ only in a lone surrogate, it fails with [jsontext.ErrDuplicateName].
func Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into, anyText) }
