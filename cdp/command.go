package cdp

import (
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// command is a client's request on its way to its one reply.
type command struct {
	request
	conn *Conn
	from *targetSession // where the client sent it
	size int

	// members are the params of a command that the policy looks into. Chrome is
	// sent these, encoded again, so that it reads exactly what was checked.
	members map[string]jsontext.Value
	// uploadErr is why the files that it names can't be given to Chrome.
	uploadErr error
	// refused is set if its error is the policy's.
	refused bool
	// errand is set for a navigation that the tap has yet to hear the end of.
	errand *errand
	// replied, if set, runs once the reply is on its way.
	replied func()
	// holdsUp, if its handler sets it, keeps back all the connection's later commands until it is closed.
	holdsUp <-chan struct{}
}

// open decodes the params into members.
func (c *command) open() error {
	c.members = map[string]jsontext.Value{}
	if c.params == nil {
		return nil
	}
	defer func() { c.params = nil }()
	return json.Unmarshal(c.params, &c.members, tolerant)
}

// param returns one member of an opened command, or the zero value if it is
// absent, and pins it to the value returned.
func param[T any](c *command, name string) (T, error) {
	var value T
	raw, ok := c.members[name]
	if !ok || raw.Kind() == 'n' {
		delete(c.members, name)
		return value, nil
	}
	if err := json.Unmarshal(raw, &value, tolerant); err != nil {
		return value, errBadParam(name)
	}
	c.set(name, value)
	return value, nil
}

// allParams decodes an opened command that is answered here into its cdproto type.
func allParams[P any](c *command) (P, error) {
	var params P
	if err := json.Unmarshal(encode(c.members), &params, tolerant); err != nil {
		return params, &protocolError{Code: codeInvalidParams, Message: "Invalid parameters", Data: err.Error()}
	}
	return params, nil
}

func (c *command) set(name string, value any) { c.members[name] = encode(value) }

// forward sends the command to Chrome on a target session, usually the one that
// it came on. The reply goes back without being decoded.
func (c *command) forward(on *targetSession) {
	params := c.params
	if c.members != nil {
		params = encode(c.members)
	}
	c.params, c.members = nil, nil
	c.conn.mux.send(&call{on: on, command: c}, c.method, params)
}

// ask sends an opened command to Chrome and leaves the reply to then.
func (c *command) ask(on *targetSession, then func(reply)) {
	c.conn.mux.call(on, c.method, c.members, then)
}

// answer replies with a result of ours.
func (c *command) answer(result any) { c.relay(reply{Result: encode(result)}) }

// done replies with an empty result.
func (c *command) done() { c.answer(struct{}{}) }

func (c *command) fail(err error) { c.relay(reply{Error: asProtocolError(err)}) }

func (c *command) relay(r reply) {
	message := strconv.AppendInt([]byte(idPrefix), c.id, 10)
	if r.Error != nil {
		message = append(append(message, `,"error":`...), encode(r.Error)...)
	} else {
		message = append(append(message, `,"result":`...), r.Result...)
	}
	c.finish(appendTail(message, c.replySession()))
}

// replySession is the session id that the reply carries. Like Chrome, we leave
// it out once the client has been told that the target session is gone.
func (c *command) replySession() string {
	if c.from.detached {
		return ""
	}
	return c.from.alias
}

func (c *command) finish(message []byte) {
	c.conn.session.activity.finished(c)
	c.noteReply(message)
	c.from.target.film.answered(c)
	c.conn.inFlight--
	c.conn.inFlightBytes -= c.size
	c.conn.push(message)
	if c.replied != nil {
		c.replied()
	}
}
