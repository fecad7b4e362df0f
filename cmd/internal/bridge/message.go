package bridge

import (
	"errors"

	"github.com/chromedp/cdproto"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

type message = cdpclient.Message

// members are a message's parameters, opened so that some can be changed.
type members map[string]jsontext.Value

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

// refusal is the reply that fails a command.
func refusal(command message, code int64, err error) message {
	return message{ID: command.ID, SessionID: command.SessionID, Error: encode(cdproto.Error{Code: code, Message: err.Error()})}
}

// plainly leaves out the code of a refusal, as Chrome's own HTTP routes do.
func plainly(err error) error {
	if refused, ok := errors.AsType[*cdproto.Error](err); ok {
		return errors.New(refused.Message)
	}
	return err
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
