// Package tap is how the multiplexer tells a session's record what goes on.
//
// The invariant: nothing that a tap asks for or hears changes what a client or a page can observe.
package tap

import (
	"context"
	"time"
)

// A Tap listens to one session. Its functions are called under the multiplexer's lock, so they must not block.
type Tap struct {
	// Note takes an event for the timeline. Its URL and text are as Chrome gave them.
	Note func(Note)
	// Flush is set by the multiplexer, and takes its lock. It notes the navigations that still have no answer.
	Flush func()
	// Camera, unless nil, is given pictures of each page that is used.
	Camera Camera

	// Setup is sent to each page, frame and worker before it runs, on an attachment of ours.
	Setup []Command
	// Hear, unless nil, takes the events of those attachments. Where a client has enabled Runtime or Page,
	// it takes what that client is told of the console, errors and loading too, and then no events of Console.
	Hear func(Message)
	// Recall is set by the multiplexer, and may block. It cuts the pages of a session that has ended off from the network,
	// and has them replay their consoles to Hear. It fails unless all did so before ctx ended. On a profile none does.
	Recall func(ctx context.Context) error
}

// A Command is a CDP command, with its parameters as a JSON object.
type Command struct{ Method, Params string }

// A Message is a CDP event.
type Message struct {
	Page   int    // as in a Note
	Target string // the id of the page, frame or worker that sent it
	Top    bool   // that is the page itself
	// Replayed is set for an event of Runtime that tells of the past. It may have been heard before.
	Replayed bool
	Method   string
	JSON     []byte // the whole event, which is good only until Hear returns
}

// A Note is one event of a timeline.
type Note struct {
	At   time.Time `json:"at"`
	Kind Kind      `json:"kind"`
	// Page counts the session's pages from 1. It is 0 for an event that is about none.
	Page   int    `json:"page,omitzero"`
	URL    string `json:"url,omitzero"`
	Method string `json:"method,omitzero"` // of a command
	Text   string `json:"text,omitzero"`
	// Repeats is how many more of the same came straight after it.
	Repeats int `json:"repeats,omitzero"`
}

// A Kind says what a note is of.
type Kind string

// The multiplexer's kinds, and then the session's.
const (
	Navigation     Kind = "navigation"
	Dialog         Kind = "dialog"
	Crash          Kind = "crash"
	Download       Kind = "download"
	PageClosed     Kind = "page_closed"
	PopupClosed    Kind = "popup_closed"
	CommandFailed  Kind = "command_failed"
	CommandRefused Kind = "command_refused"

	Kept         Kind = "kept"
	Resumed      Kind = "resumed"
	Joined       Kind = "joined"
	MarkedFailed Kind = "marked_failed"
)
