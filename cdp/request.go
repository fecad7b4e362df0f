package cdp

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// request is a client's message, parsed strictly: whatever Chrome could read in
// another way than we do (a repeated key, broken UTF-8) or could not read at all
// is refused.
type request struct {
	id      int64
	method  string
	session string
	params  jsontext.Value // an object or nil; part of the message
}

// requestParser keeps its buffers from one message to the next.
type requestParser struct {
	input   bytes.Buffer
	decoder jsontext.Decoder
}

func (p *requestParser) parse(message []byte) (request, error) {
	if len(message) > MaxCommandBytes {
		return request{}, errorf(codeInvalidRequest, "the message is larger than the limit of %d MiB", MaxCommandBytes>>20)
	}
	if !utf8.Valid(message) {
		return request{}, errorf(codeParse, "the message is not valid UTF-8")
	}
	p.input = *bytes.NewBuffer(message)
	p.decoder.Reset(&p.input, tolerant)
	r, err := p.object(message)
	p.input = bytes.Buffer{}
	p.decoder.Reset(&p.input) // lets go of the message
	if _, ours := errors.AsType[*protocolError](err); err != nil && !ours {
		err = errorf(codeParse, "the message is not valid JSON: %.200s", err)
	}
	return r, err
}

func (p *requestParser) object(message []byte) (r request, err error) {
	d := &p.decoder
	if token, err := d.ReadToken(); err != nil {
		return r, err
	} else if token.Kind() != '{' {
		return r, errorf(codeInvalidRequest, "Message must be an object")
	}
	hasID := false
	for d.PeekKind() != '}' {
		name, err := d.ReadToken()
		if err != nil {
			return r, err
		}
		switch name.String() {
		case "id":
			value, err := d.ReadValue()
			if err != nil {
				return r, err
			}
			r.id, err = strconv.ParseInt(string(value), 10, 32)
			hasID = err == nil
		case "method":
			r.method, err = p.text("Message must have string 'method' property")
		case "sessionId":
			r.session, err = p.text("Message may have string 'sessionId' property")
		case "params":
			r.params, err = p.params(message)
		default:
			err = errorf(codeInvalidRequest, "Message has property other than 'id', 'method', 'sessionId', 'params'")
		}
		if err != nil {
			return r, err
		}
	}
	if _, err := d.ReadToken(); err != nil {
		return r, err
	}
	switch _, err := d.ReadToken(); {
	case !errors.Is(err, io.EOF):
		return r, errorf(codeParse, "the message holds more than one JSON value")
	case !hasID:
		return r, errorf(codeInvalidRequest, "Message must have integer 'id' property")
	case r.method == "":
		return r, errorf(codeInvalidRequest, "Message must have string 'method' property")
	}
	return r, nil
}

func (p *requestParser) text(complaint string) (string, error) {
	token, err := p.decoder.ReadToken()
	if err != nil {
		return "", err
	}
	if token.Kind() != '"' {
		return "", errorf(codeInvalidRequest, "%s", complaint)
	}
	return token.String(), nil
}

// params walks the parameters and returns them as the client wrote them.
func (p *requestParser) params(message []byte) (jsontext.Value, error) {
	d := &p.decoder
	token, err := d.ReadToken()
	if err != nil || token.Kind() == 'n' {
		return nil, err
	}
	if token.Kind() != '{' {
		return nil, errorf(codeInvalidRequest, "Message may have object 'params' property")
	}
	start := d.InputOffset() - 1
	for d.StackDepth() > 1 {
		if d.StackDepth() > maxDepth {
			return nil, errorf(codeInvalidRequest, "the message is nested deeper than the limit of %d levels", maxDepth)
		}
		if d.PeekKind() != '0' {
			if _, err := d.ReadToken(); err != nil {
				return nil, err
			}
			continue
		}
		number, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		if _, err := strconv.ParseFloat(string(number), 64); err != nil {
			return nil, errorf(codeParse, "the number %.40s is out of range", string(number))
		}
	}
	return message[start:d.InputOffset()], nil
}

// ErrorReply returns the reply that refuses a client's command with a sentence.
func ErrorReply(command []byte, sentence string) []byte {
	return refuse(command, errors.New(sentence))
}

// refuse answers a message that may be malformed, under whatever ids can be read
// from it, so that the client's call fails instead of hanging.
func refuse(message []byte, why error) []byte {
	var reply struct {
		ID        jsontext.Value `json:"id,omitzero"`
		Error     *protocolError `json:"error"`
		SessionID string         `json:"sessionId,omitzero"`
	}
	_ = json.Unmarshal(message, &reply, tolerant, jsontext.AllowDuplicateNames(true)) // keeps what it read before a fault
	if _, err := strconv.ParseFloat(string(reply.ID), 64); err != nil {
		reply.ID = nil
	}
	reply.Error = asProtocolError(why)
	return encode(reply)
}
