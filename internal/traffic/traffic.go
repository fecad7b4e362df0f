// Package traffic is what the multiplexer tells the shared cache of a session's requests, and how the cache answers.
package traffic

import "context"

// A Hook has a session's requests pause on attachments of our own, its keepers. Chrome puts a target's earlier
// attachment nearer the network, so what pauses there has passed the clients' interception already.
type Hook struct {
	// Fetch is the parameters of Fetch.enable.
	Fetch string
	// Commands are those of the clients' that Hear is told of.
	Commands []string
	// Hear is called under the multiplexer's lock, so it must neither block nor call a [Keeper].
	Hear func(Message)
}

// Gone is the Method of the message that an attachment has ended.
const Gone = "gone"

// A Message is an event of Network or Fetch on a keeper, a client's command, a client's Fetch.authRequired, or [Gone].
type Message struct {
	Method string
	// JSON is a whole event, or a command's parameters. It must not be changed.
	JSON []byte

	// Attachment is the id of the one that it came on, and Keeper is nil unless that is one.
	Attachment string
	Keeper     Keeper
	// Ahead is set for a client's attachment that is nearer the network than the keeper.
	Ahead bool

	// Target and Type are the attachment's target's, and Page is the id of the page that this is a part of, or else its own.
	Target, Type, Page string
	// Proxy is empty unless the client gave the target's context a proxyServer. It then has that, and the bypass list.
	Proxy string
}

// A Keeper takes commands.
type Keeper interface {
	// Call sends a command whose parameters are the parts joined, even if ctx has ended, and returns the whole reply.
	Call(ctx context.Context, method string, parts ...[]byte) ([]byte, error)
	// Forget has Network start afresh if it can, which alone stops it from passing on a body. The hook then hears [Gone].
	Forget()
}
