package chromedriver

import (
	"context"

	"github.com/browserpool/browserpool/cdp"
)

// The driver launches a shell in place of Chrome. It copies the debugging pipe to and from the standard output that
// it inherits, which is a socket of ours. Nothing is executed from the data folder, and no port is opened for CDP.
//
// The socket closes with this process however that dies, and the shell then kills the driver's whole process group.
const (
	shell       = "/bin/sh"
	standInName = "-stand-in"
	standIn     = "cat <&3 &\ncat <&1 >&4\nkill -s KILL 0\n"
)

// standInArgs make the shell read its script from the working folder. The driver sorts its flags, and gives two dashes
// to any that has none. These come first and stay as they are, so that Chrome's flags are only the script's arguments.
var standInArgs = []string{"-", standInName, "--remote-debugging-pipe"}

// forwardCommands passes what the driver says to the session, until either ends.
func forwardCommands(ctx context.Context, from cdp.Transport, to Conn) error {
	for {
		command, err := from.Read()
		if err != nil {
			return err
		}
		if err := to.Send(ctx, command); err != nil {
			return err
		}
	}
}

// forwardReplies passes replies and events to the driver. What it leaves unread stays in the connection, under that one's bound.
func forwardReplies(ctx context.Context, from Conn, to cdp.Transport) error {
	for {
		messages, err := from.Receive(ctx)
		if err != nil {
			return err
		}
		if err := to.Write(messages); err != nil {
			return err
		}
	}
}
